package upstream

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/pkg/remitv1"
)

// stateless connects to a server of the stateless revision, whose tool echo has one argument, and whose calls go to a handler.
func stateless(t *testing.T, argument map[string]any, call http.HandlerFunc) *Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "new"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]any{"type": "object", "properties": map[string]any{"a": argument}}}, nil)
	rest := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	s, _, _ := tried(t, site(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/call" {
			call(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	}), io.Discard)
	return s
}

func TestAPlainCallIsTheRequestThatTheSDKWouldSend(t *testing.T) {
	sent := func(argument map[string]any, arguments string) (header http.Header, id, body string) {
		s := stateless(t, argument, func(w http.ResponseWriter, r *http.Request) {
			text, _ := io.ReadAll(r.Body)
			request := parse(bytes.NewReader(text))
			text, _ = sorted(regexp.MustCompile(`"id":("call"|\d+)`).ReplaceAll(text, []byte(`"id":0`)))
			header, id, body = r.Header, string(request.ID), string(text)
			send(w, request.answer())
		})
		if reply := echo(t, s, arguments, func(*remitv1.ToolProgress) {}); reply.Err != nil {
			t.Fatal(reply.Err)
		}
		header.Del("Content-Length")
		return header, id, body
	}
	for _, arguments := range []string{`{}`, `{"a":"x","n":12345678901234567890}`} {
		header, id, body := sent(map[string]any{"type": "string"}, arguments)
		sdkHeader, sdkID, sdkBody := sent(map[string]any{"type": "string", "x-mcp-header": "A"}, arguments)
		if id == sdkID || (sdkHeader.Get("Mcp-Param-A") == "x") == (arguments == `{}`) {
			t.Errorf("only a call with an argument to repeat should go through the SDK: ids %s and %s, %v", id, sdkID, sdkHeader)
		}
		if sdkHeader.Del("Mcp-Param-A"); !reflect.DeepEqual(header, sdkHeader) || body != sdkBody {
			t.Errorf("got  %v %s\nwant %v %s", header, body, sdkHeader, sdkBody)
		}
	}
}

func TestAPlainCallEndsAtItsReply(t *testing.T) {
	s := stateless(t, map[string]any{}, func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		send(w, parse(bytes.NewReader(text)).answer())
		<-r.Context().Done()
	})
	reports := 0
	if reply := echo(t, s, `{}`, func(*remitv1.ToolProgress) { reports++ }); reply.Outcome != OK || reports != 1 {
		t.Errorf("got %+v, after %d reports", reply, reports)
	}
}

func TestAPlainCallThatIsNotUnderstoodEndsTheSession(t *testing.T) {
	for status, ends := range map[int]bool{http.StatusBadRequest: true, http.StatusNotFound: true, http.StatusBadGateway: false} {
		s := stateless(t, map[string]any{}, answering(status))
		session, _, _ := s.connected(t.Context())
		if reply := echo(t, s, `{}`, nil); reply.Outcome != Unknown || (session.usable.Err() != nil) != ends {
			t.Errorf("HTTP %d gave %+v, and left the session with %v", status, reply, session.usable.Err())
		}
	}
}

func TestAPlainCallOutlastsItsSession(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	s := stateless(t, map[string]any{}, func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		if bytes.Contains(text, []byte(`"refused"`)) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if bytes.Contains(text, []byte(`"slow"`)) {
			close(began)
			<-finish
		}
		send(w, parse(bytes.NewReader(text)).answer())
	})
	slow := make(chan Reply)
	go func() { slow <- echo(t, s, `{"a":"slow"}`, nil) }()
	<-began
	refused := echo(t, s, `{"a":"refused"}`, nil) // it ends the session, and is tried again on the next
	close(finish)
	if reply := <-slow; reply.Outcome != OK || refused.Outcome != NotSent {
		t.Errorf("got %+v, beside %+v", reply, refused)
	}
}
