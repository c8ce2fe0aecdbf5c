// Package tools is the bridge between callers and the upstream MCP servers. pipeline.go has the steps of a call.
//
//   - A tool can be called only while its definition is the one that was pinned.
//   - What is sent is exactly what was checked.
//   - A call is recorded, and its grant checked again, before it is sent.
//   - Every refusal is recorded. A grant's looks like a tool that does not exist, and the policy's names its rule.
package tools

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/connections"
	"github.com/remit/remit/services/execution/internal/enforce"
	"github.com/remit/remit/services/execution/internal/upstream"
	"github.com/remit/remit/services/execution/internal/vouch"
)

// startWithin is how long start-up waits for servers. A slower one joins when it answers.
const startWithin = 5 * time.Second

// Bridge governs the tools of one replica's connections.
type Bridge struct {
	// PolicyWarnings, if it is set, lists what a policy names that the namespace lacks.
	PolicyWarnings func(caller *grant.Grant, namespace string, p *policy.Policy) []*remitv1.Warning

	deps    *service.Deps
	runs    Runs
	catalog *catalog
	room    *room
	fold    *enforce.State
	vouches *vouch.Store
	// connections are people's own accounts at the servers that take them.
	connections *connections.Keeper
	// keys has the namespaces' keys that have been read, by their digests.
	keys sync.Map
	// waiters are this replica's callers of held calls, and holding has a lock for each entity that has had one.
	waiters waiters
	holding locks
	// stopping ends when the replica begins to stop.
	stopping context.Context

	// lasting ends when the connections must, and stopPinning ends the waits for servers that have yet to answer.
	lasting           context.Context
	stop, stopPinning context.CancelFunc
	// spawning keeps a reload from adding to running once the bridge has stopped.
	spawning sync.Mutex
	running  sync.WaitGroup
}

// New prepares the servers that the config names. It comes before Follow.
func New(deps *service.Deps, runs Runs) (*Bridge, error) {
	b, err := newBridge(deps, runs)
	if err == nil {
		err = b.bindAccounts(b.catalog.own())
	}
	if err == nil {
		snapshot.Keep(deps.Snapshot, "enforce", b.fold)
		snapshot.Keep(deps.Snapshot, "vouch", b.vouches)
	}
	return b, err
}

func newBridge(deps *service.Deps, runs Runs) (*Bridge, error) {
	servers, err := configure(deps.Config, nil, deps.Log)
	if err != nil {
		return nil, err
	}
	return &Bridge{
		deps: deps, runs: runs, catalog: newCatalog(servers), fold: enforce.New(), vouches: vouch.New(deps.Grants), connections: connections.New(deps),
		room: newRoom(deps.Config.Limits),
	}, nil
}

// configure gives a config's servers in order of name. Each keeps its connection in current if that suits it, and else has one that is not yet running.
func configure(cfg *config.Config, current []*server, log *slog.Logger) (servers []*server, err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.MCPServers)) {
		settings, old := cfg.MCPServers[name], named(current, name).link()
		s := &server{connection: old, Name: name, prefix: settings.Prefix}
		if old == nil || !old.suits(settings) {
			fresh := &link{Server: upstream.New(name, settings, log), settings: settings}
			if s.connection = fresh; old != nil {
				fresh.AlsoMask(old.Server)
			}
		}
		for _, listed := range settings.Namespaces {
			namespace, err := grant.ParseNamespace(listed)
			if err != nil {
				return nil, fmt.Errorf("mcpServers.%s: %w", name, err)
			}
			s.namespaces = append(s.namespaces, namespace)
		}
		servers = append(servers, s)
	}
	return servers, nil
}

// Apply is the view of pins and connections, and wakes the callers of held calls.
func (b *Bridge) Apply(commit *ledger.Commit) {
	b.catalog.apply(commit)
	b.connections.Apply(commit)
	b.waiters.apply(commit)
}

// Start connects the servers, and pins the tools of those seen for the first time.
// It comes after Follow. Unless it fails, Run must follow.
func (b *Bridge) Start(ctx context.Context) error {
	b.stopping = ctx
	b.lasting, b.stop = context.WithCancel(context.WithoutCancel(ctx)) // calls being drained outlast ctx
	for _, s := range b.catalog.own() {
		b.connect(s.link())
	}
	if err := b.awaitServers(ctx); err != nil {
		b.shutDown()
		return err
	}
	b.startPinning()
	b.deps.OnReload(b.prepare)
	return nil
}

func (b *Bridge) awaitServers(ctx context.Context) error {
	b.loadPinned(ctx)
	servers := b.catalog.own()
	for _, s := range awaitTried(ctx, servers, startWithin) {
		b.deps.Log.WarnContext(ctx, "starting without a tool server that has not answered yet", "server", s.Name)
	}
	for _, s := range servers {
		if err := b.catalog.nameClash(s); err != nil {
			return err
		}
	}
	for _, s := range servers {
		if err := b.pinFirstSeen(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// awaitTried waits for each server's first attempt to connect, and gives those for which it did not end in time.
func awaitTried(ctx context.Context, servers []*server, within time.Duration) (late []*server) {
	waiting, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for _, s := range servers {
		if status, changed := s.Status(); !status.Tried {
			select {
			case <-changed:
			case <-waiting.Done():
				late = append(late, s)
			}
		}
	}
	return late
}

// Run follows other replicas' servers. When ctx ends, it stops this replica's own.
func (b *Bridge) Run(ctx context.Context) error {
	b.spawn(func() { b.connections.Run(b.lasting) })
	b.followReplicas(ctx)
	b.shutDown()
	return nil
}

func (b *Bridge) connect(l *link) {
	connected, stop := context.WithCancel(b.lasting)
	l.stop = stop
	b.spawn(func() { l.Run(connected) })
}

func (b *Bridge) spawn(run func()) {
	b.spawning.Lock()
	defer b.spawning.Unlock()
	if b.lasting.Err() == nil {
		b.running.Go(run)
	}
}

func (b *Bridge) shutDown() {
	b.spawning.Lock()
	b.stop()
	b.spawning.Unlock()
	b.running.Wait()
}

// startPinning pins the tools of servers that answer late.
func (b *Bridge) startPinning() {
	pinning, stop := context.WithCancel(b.lasting)
	b.stopPinning = stop
	for _, s := range b.catalog.own() {
		b.spawn(func() { b.pinWhenUp(pinning, s) })
	}
}

func (b *Bridge) pinWhenUp(ctx context.Context, s *server) {
	var pause backoff.Backoff
	for ctx.Err() == nil && !b.catalog.hasSeen(s) {
		_, changed := s.Status()
		if err := b.catalog.nameClash(s); err != nil {
			b.deps.Log.ErrorContext(ctx, "a tool server is refused", "error", err)
		} else if b.pinFirstSeen(ctx, s) != nil {
			_ = pause.Wait(ctx)
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
