//go:build linux && chaos

package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/process"
	"github.com/remit/remit/tests/internal/program"

	"github.com/remit/remit/internal/store/ledgerstore"
)

// cluster is three NATS servers. All that reaches one goes through a proxy.
type cluster struct {
	t       *testing.T
	program string
	nodes   []*node
	js      jetstream.JetStream
}

type node struct {
	*process.Process
	name, dir, url   string
	clients, cluster target
	// links are the routes to and from it.
	links []*proxy
}

// Discovery would find a way round the proxies, so a node advertises an address that leads nowhere.
const nodeConfig = `
server_name: %s
listen: "127.0.0.1:-1"
ports_file_dir: %[2]q
jetstream { store_dir: %[2]q, sync_interval: always }
cluster { name: remit, listen: "127.0.0.1:-1", no_advertise: true, advertise: %q, routes: %s, ping_interval: "1s", ping_max: 3 }
`

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, program: program.Build(t, "github.com/nats-io/nats-server/v2")}
	for i := range 3 {
		n := &node{name: fmt.Sprint("nats", i), dir: t.TempDir()}
		n.url = "nats://" + newProxy(t, &n.clients).address
		c.nodes = append(c.nodes, n)
	}
	nowhere := must.Get(net.Listen("tcp", process.FreePort)) // it never accepts; a refusal would be retried many times a second
	t.Cleanup(func() { _ = nowhere.Close() })
	for _, from := range c.nodes {
		var routes []string
		for _, to := range c.nodes {
			if from != to {
				link := newProxy(t, &to.cluster)
				routes = append(routes, "nats://"+link.address)
				from.links, to.links = append(from.links, link), append(to.links, link)
			}
		}
		config := fmt.Appendf(nil, nodeConfig, from.name, from.dir, nowhere.Addr().String(), must.Get(json.Marshal(routes)))
		must.Get(0, os.WriteFile(filepath.Join(from.dir, "nats.conf"), config, 0o600))
		c.start(from)
	}
	nc := must.Get(nats.Connect(c.urls(), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond)))
	t.Cleanup(nc.Close)
	c.js = must.Get(jetstream.New(nc))
	return c
}

func (c *cluster) urls() string {
	var urls []string
	for _, n := range c.nodes {
		urls = append(urls, n.url)
	}
	return strings.Join(urls, ",")
}

func (c *cluster) start(n *node) {
	n.Process = process.Start(c.t, n.name, exec.Command(c.program, "-c", filepath.Join(n.dir, "nats.conf")))
	var ports struct{ NATS, Cluster []string }
	await(c.t, n.name+" to listen", func() bool {
		text, err := os.ReadFile(filepath.Join(n.dir, fmt.Sprintf("nats-server_%d.ports", n.PID())))
		return err == nil && json.Unmarshal(text, &ports) == nil
	})
	n.clients.Store(new(strings.TrimPrefix(ports.NATS[0], "nats://")))
	n.cluster.Store(new(strings.TrimPrefix(ports.Cluster[0], "nats://")))
}

func (n *node) kill() {
	n.clients.Store(nil)
	n.cluster.Store(nil)
	n.Kill()
}

// cutOff parts a node from the others. Its clients stay with it.
func (n *node) cutOff() (heal func()) {
	for _, link := range n.links {
		link.cut.Lock()
	}
	return func() {
		for _, link := range n.links {
			link.cut.Unlock()
		}
	}
}

// leader waits until all three nodes keep up with the ledger, and gives the one that leads it.
func (c *cluster) leader() (leader *node) {
	await(c.t, "the cluster to be whole", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		stream, err := c.js.Stream(ctx, ledgerstore.Stream)
		if err != nil {
			return false
		}
		state := stream.CachedInfo().Cluster
		i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == state.Leader })
		if i < 0 || slices.ContainsFunc(state.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current }) {
			return false
		}
		leader = c.nodes[i]
		return true
	})
	return leader
}

// state gives the ledger's, once the cluster answers.
func (c *cluster) state() (state jetstream.StreamState) {
	await(c.t, "the ledger's state", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		stream, err := c.js.Stream(ctx, ledgerstore.Stream)
		if err == nil {
			state = stream.CachedInfo().State
		}
		return err == nil
	})
	return state
}
