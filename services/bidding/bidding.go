// Package bidding finds an agent for each posted task. It keeps the pool of open
// postings and agents' reputation as views, serves agents' feeds, and proposes
// winners to execution. It writes nothing to the ledger.
package bidding

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/workers"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/bidding/internal/pool"
	"github.com/remit/remit/services/bidding/internal/reputation"
)

// tickEvery is how late a window may close.
const tickEvery = 200 * time.Millisecond

type server struct {
	*service.Deps
	replica string
	// announcing keeps this replica's broadcasts in the order of what they describe.
	announcing sync.Mutex
	awarding   singleflight.Group
	workers    workers.Pool

	mu   sync.Mutex
	pool *pool.Pool
	book *reputation.Book
	// orders wait for dispatch, which ordered wakes.
	orders  []*pool.Order
	ordered chan struct{}
}

// Run serves one replica until ctx ends.
func Run(ctx context.Context, deps *service.Deps) error {
	book := reputation.NewBook()
	s := &server{Deps: deps, replica: ids.New("rep"), pool: pool.New(deps.Grants, book), book: book, ordered: make(chan struct{}, 1)}
	snapshot.Keep(deps.Snapshot, "reputation", book)
	if err := deps.Follow(ctx, s.apply); err != nil {
		return err
	}
	stop, err := mesh.Listen(deps.Mesh, func(heard *meshv1.Presence) { s.onPresence(ctx, heard) })
	if err != nil {
		return err
	}
	defer stop()
	s.broadcast(&meshv1.Presence{Hello: true})
	s.update(s.pool.Start)

	defer s.workers.Close()
	s.register()
	return deps.Serve(ctx, s.dispatch, every(tickEvery, func() { s.update(s.pool.Tick) }), every(announceEvery, s.announceAll))
}

func (s *server) register() {
	service.Stream(s.Deps, remitv1.AgentService_StreamFeed_FullMethodName, s.streamFeed)
	service.Handle(s.Deps, remitv1.AgentService_PlaceBid_FullMethodName, mesh.Quick, s.placeBid)
	service.Handle(s.Deps, remitv1.AgentService_ListAgents_FullMethodName, mesh.Quick, s.listAgents)

	mesh.Handle(s.Server, mesh.Quick, s.propose)
	mesh.HandleKeyed(s.Server, s.replica, mesh.Quick, s.propose)
}

func (s *server) apply(commit *ledger.Commit) {
	s.update(func(now time.Time) { s.pool.Apply(commit, now) })
}

// update is the only way to the pool. It hands on any orders that result.
func (s *server) update(change func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(time.Now())
	if orders := s.pool.Orders(); len(orders) > 0 {
		s.orders = append(s.orders, orders...)
		signal(s.ordered)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func every(interval time.Duration, do func()) func(context.Context) error {
	return func(ctx context.Context) error {
		for ticks := time.Tick(interval); ; do() {
			select {
			case <-ctx.Done():
				return nil
			case <-ticks:
			}
		}
	}
}
