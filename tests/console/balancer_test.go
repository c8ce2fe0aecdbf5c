//go:build browser

package console

import (
	"bytes"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/testkit/hosttest"
	"github.com/remit/remit/internal/testkit/servicetest"
	"github.com/remit/remit/services/edge"
)

// quiet drops what a proxy says of the connections that a browser abandons.
var quiet = log.New(io.Discard, "", 0)

// balancer ends HTTPS, and sends each request to the next of two edges.
type balancer struct {
	*httptest.Server
	t         *testing.T
	transport http.Transport

	mu    sync.Mutex
	dev   string // the edge of `remit dev`, which alone can redeem its links
	edges []*servicetest.Replica
	turn  int
	// streaming was given the latest event stream.
	streaming *servicetest.Replica
}

// newBalancer has its URL before it has edges, since a gateway's settings may need that.
func newBalancer(t *testing.T) *balancer {
	p := &balancer{t: t}
	p.Server = httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: p.route, Transport: &p.transport, ErrorLog: quiet})
	p.EnableHTTP2, p.Config.ErrorLog = true, quiet
	p.StartTLS()
	t.Cleanup(func() {
		p.CloseClientConnections()
		p.Close()
	})
	return p
}

func (p *balancer) route(r *httputil.ProxyRequest) {
	var body []byte
	if r.In.URL.Path == "/ui/session" && r.Out.Body != nil {
		body, _ = io.ReadAll(r.Out.Body)
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
	}
	r.SetXForwarded()
	p.mu.Lock()
	defer p.mu.Unlock()
	r.Out.URL.Scheme = "http"
	if bytes.HasPrefix(body, []byte(`{"link"`)) {
		r.Out.URL.Host = p.dev
	} else if len(p.edges) > 0 { // with no host, the reply is a 502
		p.turn++
		next := p.edges[p.turn%len(p.edges)]
		if r.Out.URL.Host = next.Addresses["http"]; strings.HasSuffix(r.In.URL.Path, "/stream") {
			p.streaming = next
		}
	}
}

// serve starts two edges for a gateway, which share nothing but its NATS server and settings.
func (p *balancer) serve(g *hosttest.Gateway) *balancer {
	settings, log := *g.Config, slog.New(slog.NewTextHandler(p.t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	settings.Listen = host.OnFreePorts("").Listen
	dial, release, err := host.Attach(p.t.Context(), g.Config, log)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(release)
	for range 2 {
		started := servicetest.Run(p.t, service.Host{Config: &settings, Log: log, Dial: dial}, service.Service{Name: mesh.Edge, Run: edge.Run})
		p.mu.Lock()
		p.dev, p.edges = g.Addresses["http"], append(p.edges, &started)
		p.mu.Unlock()
	}
	p.t.Cleanup(p.stopAll)
	return p
}

// stop takes edges out of turn, and returns once they have stopped.
func (p *balancer) stop(which func(*servicetest.Replica) bool) {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transport.CloseIdleConnections() // an edge would wait for them
	p.edges = slices.DeleteFunc(p.edges, func(each *servicetest.Replica) bool {
		if which(each) {
			stopping.Go(each.Stop)
		}
		return which(each)
	})
}

func (p *balancer) stopAll() { p.stop(func(*servicetest.Replica) bool { return true }) }

func (p *balancer) stopStreamingEdge() {
	p.stop(func(each *servicetest.Replica) bool { return each == p.streaming })
}
