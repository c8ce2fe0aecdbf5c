package service

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// Host is what a process provides to the services that it runs.
type Host struct {
	Config *config.Config
	Log    *slog.Logger
	// Dial opens a NATS connection with a name.
	Dial func(name string) (*nats.Conn, error)
	// DialCallers, if set, opens the edge's connection to the account of outside callers.
	DialCallers func() (*nats.Conn, error)
	// DialTrimmer, if set, connects as the NATS user that may purge the ledger. Otherwise Dial does.
	DialTrimmer func() (*nats.Conn, error)
	// CalloutKey, if set, lets authority authenticate those callers.
	CalloutKey nkeys.KeyPair
	// Metrics, if set, collects the process's metrics. Use a new set for each Run.
	Metrics *metrics.Set
	// OnStart, if set, is given a function that says why the process is not ready.
	OnStart func(ready func() error)
	// OnReady, if set, is called once all the services serve, with their addresses by listener.
	OnReady func(addresses map[string]string)
	// Reloads, if set, has a signal each time that the config is to be read again.
	Reloads <-chan os.Signal
	// OnReload has the host's own parts of a reload.
	OnReload []Prepare
	// DigestKey is a secret that the replicas of a service share, for config.Digest. It may be empty.
	DigestKey []byte
	// SnapshotKey is a secret that they share and that outlives them, to sign snapshots. It may be empty.
	SnapshotKey []byte
	// Alone is set if the process has no other replica.
	Alone bool
	// QuickBatches, if set, reports whether NATS collects atomic batches in memory.
	QuickBatches func() bool
	// BorrowsFrom, if set, names the service whose shared snapshots the process may start from. It then shares none of its own.
	BorrowsFrom string
}

// process is what the services in one process share.
type process struct {
	host Host
	// nats carries the mesh and all writes. feed follows the ledger and reads reads it, so that none of the three blocks another.
	nats, feed, reads *nats.Conn
	checkpointer      *checkpointer
	caughtUp          chan struct{}
	// joined is closed when the last service has added its views.
	joined   chan struct{}
	stopping func() bool
	probing  singleflight.Group
	reloader *reloader

	mu        sync.Mutex
	probes    []func(context.Context) error
	toJoin    int
	toServe   int
	addresses map[string]string
}

// CreateStreams prepares NATS for a new deployment. It leaves existing streams as they are.
func CreateStreams(ctx context.Context, nc *nats.Conn, replicas int, purgeable bool) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	if err := snapshot.CreateStream(ctx, js, replicas); err != nil {
		return err
	}
	for _, stream := range []jetstream.StreamConfig{payloadstore.Config(replicas), ledgerstore.Config(replicas, purgeable)} {
		if _, err := js.CreateStream(ctx, stream); err != nil {
			return fmt.Errorf("create the stream %s: %w", stream.Name, err)
		}
	}
	return nil
}

// Run runs services in this process until ctx ends or one of them fails.
func Run(ctx context.Context, host Host, services ...Service) error {
	name := "all"
	if len(services) == 1 {
		name = services[0].Name
	}
	if host.Metrics == nil {
		host.Metrics = metrics.New()
	}
	host.Log = telemetry.Correlate(host.Log)
	nc, err := host.Dial(name)
	if err != nil {
		return fmt.Errorf("connect to NATS: %w", err)
	}
	defer nc.Close()
	conn, err := mesh.Join(nc, name, host.Log)
	if err != nil {
		return err
	}
	p := &process{
		host: host, nats: nc, caughtUp: make(chan struct{}), joined: make(chan struct{}), addresses: map[string]string{},
		toServe: len(services), toJoin: len(slices.DeleteFunc(slices.Clone(services), isEdge)),
	}
	p.reloader = newReloader(host)
	p.watch()

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p.stopping = func() bool { return running.Err() != nil }
	if host.OnStart != nil {
		host.OnStart(p.ready)
	}
	stateful := Deps{}
	if p.toJoin > 0 {
		for _, own := range []**nats.Conn{&p.feed, &p.reads} {
			if *own, err = host.Dial(name); err != nil {
				return fmt.Errorf("connect to NATS: %w", err)
			}
			defer (*own).Close()
		}
		stop, err := p.openLedger(running, name, &stateful, fail)
		if err != nil {
			return err
		}
		defer stop() // after the services, which need their views while they drain
	}
	go p.reloader.reloadOn(running, host.Reloads)
	var group errgroup.Group
	for _, s := range services {
		deps := stateful
		if isEdge(s) {
			deps = Deps{}
		}
		deps.Config, deps.Log, deps.Mesh = host.Config, host.Log.With("service", s.Name), conn
		deps.Metrics = host.Metrics
		deps.Server, deps.name, deps.process = mesh.NewServer(conn, s.Name), s.Name, p
		deps.Server.MaxStopDelay = time.Duration(host.Config.Limits.DrainSecs * float64(time.Second))
		if !isEdge(s) {
			deps.Server.Holder, deps.Server.Replies = deps.holder, turns.NewPool(host.Config.Limits.RepliesMiB<<20)
		}
		deps.Server.Metadata = func() map[string]string { return p.reloader.state.Load().metadata() }
		deps.Server.Reload = func(ctx context.Context, request string) { _ = p.reloader.reload(ctx, request) } // the metadata has its error
		group.Go(func() error {
			if err := s.Run(running, &deps); err != nil {
				fail(fmt.Errorf("%s: %w", s.Name, err))
			}
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		return nil //nolint:nilerr // asked to stop
	}
	return context.Cause(running)
}

func isEdge(s Service) bool { return s.Name == mesh.Edge }

func (p *process) serving() {
	p.mu.Lock()
	p.toServe--
	all, addresses := p.toServe == 0, maps.Clone(p.addresses)
	p.mu.Unlock()
	if all {
		close(p.reloader.serving)
	}
	if all && p.host.OnReady != nil {
		p.host.OnReady(addresses)
	}
}
