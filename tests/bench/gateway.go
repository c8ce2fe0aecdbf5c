package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/porttest"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

const freePort = "127.0.0.1:0"

// shape says how a gateway is deployed. With no nodes it is `remit dev`.
type shape struct {
	nodes, replicas int
	unsynced        bool
	// upstream is the URL of a tool server.
	upstream string
	// servers are more entries for mcpServers.
	servers map[string]any
	// defaultRates leaves the rate limits as they are.
	defaultRates bool
	// ledgerSecs turns on an archive in a folder, and trimming.
	ledgerSecs int
}

// gateway has the default settings, but for its rate limits and its ports.
type gateway struct {
	*bench
	shape
	home           string
	natsURLs       []string
	nats, services []*child
	// edges holds each edge's addresses, and clients an operator's gRPC client of each.
	edges   []map[string]string
	clients []*client.Client
	token   string
	// monitoring is the address of its metrics.
	monitoring string
	// spawned, if set, is told of each service's process as it starts.
	spawned func(*child)
}

// start gives a new gateway, which lasts to the end of the scope.
func (b *bench) start(s shape) (*gateway, error) {
	g, err := b.prepare(s)
	if err != nil {
		return nil, err
	}
	return g, g.boot()
}

func (b *bench) prepare(s shape) (*gateway, error) {
	home, err := os.MkdirTemp(b.dir, "")
	return &gateway{bench: b, shape: s, home: home}, err
}

func (g *gateway) data() string { return filepath.Join(g.home, "data") }

func (g *gateway) archive() string { return filepath.Join(g.home, "archive") }

func (g *gateway) boot() error {
	if err := g.startNATS(); err != nil {
		return err
	}
	return g.startServices()
}

func (g *gateway) startNATS() error {
	g.nats, g.natsURLs = nil, nil
	nodes, routes := make([]node, g.nodes), []string{}
	for i := range nodes {
		nodes[i] = node{Dir: filepath.Join(g.home, fmt.Sprint("nats", i)), Unsynced: g.unsynced}
		if g.nodes > 1 {
			address, release, err := porttest.Reserve()
			if err != nil {
				return err
			}
			g.later(release)
			nodes[i].RoutePort, routes = int(netip.MustParseAddrPort(address).Port()), append(routes, "nats://"+address)
		}
	}
	for _, n := range nodes {
		n.Routes = strings.Join(routes, ",")
		settings, _ := json.Marshal(n) // strings and numbers always encode
		c, err := g.spawn("nats", natsRole, string(settings))
		if err != nil {
			return err
		}
		addresses, err := c.ready()
		if err != nil {
			return err
		}
		g.nats, g.natsURLs = append(g.nats, c), append(g.natsURLs, addresses["url"])
	}
	return nil
}

// dial reaches the gateway's NATS, as a service would.
func (g *gateway) dial() (*nats.Conn, error) {
	cfg := config.Default()
	cfg.Data, cfg.NATS.URL = g.data(), strings.Join(g.natsURLs, ",")
	dial, release, err := host.Attach(g.ctx, cfg, slog.Default())
	if err != nil {
		return nil, err
	}
	g.later(release)
	nc, err := dial("bench")
	if err == nil {
		g.later(nc.Close)
	}
	return nc, err
}

// connect opens another connection to an edge, as the operator.
func (g *gateway) connect(edge int) (*client.Client, error) {
	c, err := client.New("grpc://"+g.edges[edge%len(g.edges)]["grpc"], g.token)
	if err == nil {
		g.later(func() { _ = c.Close() })
	}
	return c, err
}

func (g *gateway) operator() *client.Client { return g.clients[0] }

// register makes an entity whose name begins with its kind.
func (g *gateway) register(kind string, scope *remitv1.Scope) (*remitv1.Credential, error) {
	name := kind + "-" + strings.ToLower(rand.Text()[:8])
	return g.operator().CreateEntity(g.ctx, &remitv1.CreateEntityRequest{Name: name, Kind: kind, Scope: scope})
}
