// Package servicetest runs services on a real NATS server, for their tests.
package servicetest

import (
	"context"
	"log/slog"
	"path"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// Mesh is a NATS server with empty streams, and a probe that follows the ledger.
type Mesh struct {
	// Deps belongs to the probe. Tests write and read the ledger, and call services, through it.
	*service.Deps
	NATS *natsd.Server
	t    testing.TB
}

// New starts a mesh that lasts as long as the test. Set its Config before starting services.
func New(t testing.TB) *Mesh {
	t.Helper()
	options := natsd.Options(t.TempDir())
	options.SyncAlways = false // no test can cut the power
	server, err := natsd.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	nc, err := server.Dial("init")
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	if err := service.CreateStreams(t.Context(), nc, 1, false); err != nil {
		t.Fatal(err)
	}

	cfg := config.Default()
	cfg.Data = t.TempDir()
	if _, err := audit.CreateKey(cfg.Data); err != nil {
		t.Fatal(err)
	}
	const anyPort = "127.0.0.1:0"
	cfg.Listen = config.Listen{HTTP: anyPort, WS: anyPort, MCP: anyPort, GRPC: anyPort, NATS: anyPort}
	m := &Mesh{Deps: &service.Deps{Config: cfg}, NATS: server, t: t}
	m.Start("probe", func(ctx context.Context, deps *service.Deps) error {
		m.Deps = deps
		if err := deps.Follow(ctx); err != nil {
			return err
		}
		return deps.Serve(ctx)
	})
	return m
}

// Replica is a running service.
type Replica struct {
	Addresses map[string]string
	// Stop returns once it has stopped. The end of the test stops it too.
	Stop func()
}

// Start runs one replica of a service, as if in a process of its own, and returns once it serves.
func (m *Mesh) Start(name string, run func(context.Context, *service.Deps) error) Replica {
	m.t.Helper()
	log := slog.New(slog.NewTextHandler(m.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return Run(m.t, service.Host{Config: m.Config, Dial: m.NATS.Dial, Log: log}, service.Service{Name: name, Run: run})
}

// Run is Start for any host.
func Run(t testing.TB, host service.Host, s service.Service) Replica {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan map[string]string, 1), make(chan error, 1)
	host.OnReady = func(addresses map[string]string) { ready <- addresses }
	go func() { done <- service.Run(ctx, host, s) }()
	replica := Replica{Stop: sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("%s: %v", s.Name, err)
		}
	})}
	select {
	case replica.Addresses = <-ready:
		t.Cleanup(replica.Stop)
	case err := <-done:
		t.Fatalf("%s did not start: %v", s.Name, err)
	}
	return replica
}

// Entity registers an entity straight in the ledger, and gives its grant.
func (m *Mesh) Entity(namespace, name, kind string, scope *remitv1.Scope) *grant.Grant {
	m.t.Helper()
	registered := &ledgerv1.EntityRegistered{
		Entity: &ledgerv1.Entity{Id: ids.New("ent"), Name: name, Kind: kind}, GrantId: ids.New("grt"), Scope: scope,
	}
	m.record(namespace, &ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{EntityRegistered: registered}})
	return m.Grants.Resolve(registered.GrantId, time.Now())
}

// Revoke revokes a grant straight in the ledger.
func (m *Mesh) Revoke(g *grant.Grant) {
	m.t.Helper()
	m.record(g.Namespace, &ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: g.ID}}})
}

func (m *Mesh) record(namespace string, event *ledgerv1.Event) {
	m.t.Helper()
	event.Actor = m.Actor("")
	if _, err := m.Ledger.Record(m.t.Context(), namespace, ledger.AuthorityTopic, ledger.Entry{Events: []*ledgerv1.Event{event}}); err != nil {
		m.t.Fatal(err)
	}
}

// Invoke calls a service's public method as the edge would, once caller's token had resolved.
func (m *Mesh) Invoke(ctx context.Context, name, fullMethod string, caller *grant.Grant, request, reply proto.Message) error {
	resolved, err := m.resolve(ctx, caller)
	if err != nil {
		return err
	}
	return m.Mesh.Invoke(ctx, mesh.PublicSubject(name, path.Base(fullMethod)), resolved, request, reply)
}

// Open is Invoke for a streaming method.
func (m *Mesh) Open(ctx context.Context, name, fullMethod string, caller *grant.Grant, request proto.Message) (*mesh.Stream, error) {
	resolved, err := m.resolve(ctx, caller)
	if err != nil {
		return nil, err
	}
	return m.Mesh.Open(ctx, mesh.PublicSubject(name, path.Base(fullMethod)), resolved, request)
}

func (m *Mesh) resolve(ctx context.Context, caller *grant.Grant) (*meshv1.Caller, error) {
	sequence, err := m.Ledger.Sync(ctx)
	return &meshv1.Caller{GrantId: caller.ID, Generation: caller.Generation(), Sequence: sequence}, err
}
