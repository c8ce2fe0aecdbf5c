//go:build browser

package console

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/tests/internal/must"
)

// A mishap stands between the browser and the gateway for one request.
type mishap func(w http.ResponseWriter, r *http.Request, gateway http.Handler)

func loseRequest(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusBadGateway)
}

func loseReply(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
	gateway.ServeHTTP(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusBadGateway)
}

func hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

func delayUntil(released <-chan struct{}) mishap {
	return func(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
		select {
		case <-released:
			gateway.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// link is a proxy in front of a balancer, which notes each request and can mishandle some.
type link struct {
	URL string

	mu     sync.Mutex
	seen   []string
	part   string
	mishap mishap
}

func newLink(t *testing.T, gateway string) *link {
	l, proxy := &link{}, httputil.NewSingleHostReverseProxy(must.Get(url.Parse(gateway)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		l.seen = append(l.seen, r.URL.Path)
		part, mishap := l.part, l.mishap
		l.mu.Unlock()
		if mishap != nil && strings.Contains(r.URL.Path, part) {
			mishap(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() } // frees what a failed test left waiting
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	proxy.Transport, proxy.ErrorLog = server.Client().Transport, quiet // httptest's servers share a certificate
	t.Cleanup(server.Close)
	l.URL = server.URL
	return l
}

// set applies a mishap to the paths that contain part, in place of the last. nil mends the link.
func (l *link) set(part string, m mishap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.part, l.mishap = part, m
}

// requests counts those whose path ends so.
func (l *link) requests(suffix string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, path := range l.seen {
		if strings.HasSuffix(path, suffix) {
			n++
		}
	}
	return n
}
