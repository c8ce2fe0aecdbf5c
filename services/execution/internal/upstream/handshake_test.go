package upstream

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/internal/platform/config"
)

func TestAnOlderChildWorksHoweverItTakesDiscover(t *testing.T) {
	for _, habit := range []string{"errs", "exits", "ignores", "hangs", "errs, then hangs", "errs, then exits", "errs with no id", "says nothing useful"} {
		t.Run(habit, func(t *testing.T) { t.Parallel(); works(t, childThat(habit)) })
	}
}

func TestAChildThatIsSlowToStartIsNotTakenForAnOlderOne(t *testing.T) {
	t.Parallel()
	s, status, stop := tried(t, childThat("is slow to start"), io.Discard)
	if stop(); status.Down != nil || s.handshake != byDiscover {
		t.Errorf("it connected by handshake %d: %v", s.handshake, status.Down)
	}
}

func site(t *testing.T, handler http.HandlerFunc) config.MCPServer {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return config.MCPServer{URL: s.URL + "/sse", Headers: map[string]secret.Text{"Authorization": "Bearer " + key}}
}

// streamable is an older server that gives server/discover to a handler of its own.
func streamable(discover http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch request := parse(r.Body); {
		case request.Method == "server/discover":
			discover(w, r)
		case request.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		default:
			send(w, request.answer())
		}
	}
}

func send(w http.ResponseWriter, messages string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for message := range strings.Lines(messages) {
		fmt.Fprintf(w, "event: message\r\ndata: %s\r\n\r\n", strings.TrimSpace(message))
	}
	w.(http.Flusher).Flush()
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) }
}

func TestAnOlderHTTPServerWorksHoweverItTakesDiscover(t *testing.T) {
	habits := map[string]http.HandlerFunc{
		"hangs":           func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"hangs up":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"streams nothing": func(w http.ResponseWriter, r *http.Request) { send(w, ""); <-r.Context().Done() },
	}
	for _, status := range []int{200, 202, 400, 401, 403, 404, 500} {
		habits[fmt.Sprint(status)] = answering(status)
	}
	for habit, discover := range habits {
		t.Run(habit, func(t *testing.T) { t.Parallel(); works(t, site(t, streamable(discover))) })
	}
}

// overSSE is a server of the older transport. It gives a POST to its stream's URL to posted, or if that is nil opens a stream.
func overSSE(endpoint string, posted http.HandlerFunc) http.HandlerFunc {
	var streams sync.Map // each has its own replies, or one session could take another's
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/messages":
			replies, _ := streams.Load(r.URL.Query().Get("session"))
			replies.(chan string) <- parse(r.Body).answer()
			_, _ = io.WriteString(w, "Accepted")
		case r.Method == http.MethodPost && posted != nil:
			posted(w, r)
		default:
			_, _ = io.Copy(io.Discard, r.Body)
			session, replies := rand.Text(), make(chan string, 8)
			streams.Store(session, replies)
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, ": hello\n\nevent: endpoint\ndata: %s?session=%s\n\nevent: ping\ndata: alive\n\n", endpoint, session)
			if send(w, ""); r.Method == http.MethodPost {
				<-r.Context().Done()
				return
			}
			for {
				select {
				case reply := <-replies:
					send(w, reply)
				case <-r.Context().Done():
					return
				}
			}
		}
	}
}

func TestAServerOfTheOlderTransportWorks(t *testing.T) {
	for habit, posted := range map[string]http.HandlerFunc{"405": answering(405), "404": answering(404), "403": answering(403), "streams": nil} {
		t.Run(habit, func(t *testing.T) { t.Parallel(); works(t, site(t, overSSE("/messages", posted))) })
	}
}

func TestTypeDoesNotKeepStreamableHTTPFromBeingTried(t *testing.T) {
	cfg := site(t, streamable(answering(400)))
	cfg.Type = "sse"
	works(t, cfg)
}

func TestAnSSEEndpointCannotTakeTheCredentialsElsewhere(t *testing.T) {
	var reached atomic.Bool
	stranger := site(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) })
	cfg := site(t, overSSE(stranger.URL, answering(405)))
	cfg.TimeoutSecs = 1
	if _, status, _ := tried(t, cfg, io.Discard); reached.Load() || !strings.Contains(fmt.Sprint(status.Down), "another origin") {
		t.Errorf("reached: %v; %v", reached.Load(), status.Down)
	}
}

func TestRefusedCredentialsAreNamed(t *testing.T) {
	for name, serve := range map[string]http.HandlerFunc{"streamable": streamable(answering(400)), "sse": overSSE("/messages", answering(405))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var expired atomic.Bool
			cfg := site(t, func(w http.ResponseWriter, r *http.Request) {
				if expired.Load() {
					w.WriteHeader(http.StatusUnauthorized)
				} else {
					serve(w, r)
				}
			})
			s := works(t, cfg)
			expired.Store(true)
			for range 2 { // the call that meets it, and one while the server is down
				if reply := echo(t, s, `{}`, nil); reply.Outcome != NotSent || !errors.Is(reply.Err, ErrCredentials) || !strings.Contains(reply.Err.Error(), "401") {
					t.Errorf("got %s: %v", reply.Outcome, reply.Err)
				}
			}
			if _, status, _ := tried(t, cfg, io.Discard); !errors.Is(status.Down, ErrCredentials) {
				t.Errorf("at start: %v", status.Down)
			}
			expired.Store(false)
			if reply := echo(t, s, `{}`, nil); reply.Outcome != OK {
				t.Errorf("once they are accepted again: %v", reply.Err)
			}
		})
	}
}

func TestOnlyTheChosenToolsAreOffered(t *testing.T) {
	included, excluded := childThat("errs"), childThat("errs")
	included.IncludeTools, excluded.ExcludeTools = []string{"echo"}, []string{"pay"}
	for _, cfg := range []config.MCPServer{included, excluded} {
		if _, status, _ := tried(t, cfg, io.Discard); len(status.Tools) != 1 || status.Tools["echo"] == nil {
			t.Errorf("got %v", status)
		}
	}
}
