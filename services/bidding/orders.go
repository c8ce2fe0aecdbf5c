package bidding

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/services/bidding/internal/pool"
)

// A namespace's calls to execution are bounded: those for bids and awards, and apart from them, those that close windows.
const matchingAtOnce, closingAtOnce, namespacesAtOnce = 256, 64, 4

// dispatch performs the pool's orders.
func (s *server) dispatch(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	matching := &turns.Gate{Each: matchingAtOnce, All: namespacesAtOnce * matchingAtOnce}
	closing := &turns.Gate{Each: closingAtOnce, All: namespacesAtOnce * closingAtOnce}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.ordered:
		}
		s.mu.Lock()
		orders := s.orders
		s.orders = nil
		s.mu.Unlock()
		reasons := map[*pool.Terms]string{}
		for _, order := range orders {
			gate := matching
			if request, ok := order.Request.(*meshv1.CloseWindowRequest); ok {
				if reasons[order.Terms] == "" && !request.Busy {
					reasons[order.Terms] = order.Terms.Explain(s.Grants.Entities(order.Terms.Namespace, time.Now()))
				}
				gate, request.Reason = closing, reasons[order.Terms]
			}
			begin := func() { // an order has no goroutine while it waits
				running.Go(func() {
					s.perform(ctx, order)
					gate.Leave(order.Terms.Namespace)
					s.update(func(now time.Time) { s.pool.Settle(order, now) })
				})
			}
			if gate.Enter(order.Terms.Namespace, begin) {
				begin()
			}
		}
	}
}

// perform returns once the views show what came of an order.
func (s *server) perform(ctx context.Context, order *pool.Order) {
	ctx, span := telemetry.Join(telemetry.Continue(ctx, order.Traceparent), "bidding order")
	defer span.End()
	err := backoff.Persist(ctx, fault.IsUnavailable, func() error {
		if order.Stale() {
			return nil
		}
		committed, err := mesh.Call[meshv1.Committed](ctx, s.Mesh, order.Request)
		if err == nil {
			return s.Ledger.Await(ctx, committed.Sequence)
		}
		if overtaken(err) { // by another replica, or by an earlier try whose reply was lost
			_, err = s.Ledger.Sync(ctx)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.Log.WarnContext(ctx, "execution refused an order", "order", order.Request.ProtoReflect().Descriptor().Name(), "error", err)
	}
}

// overtaken reports whether a call failed because its task, envelope or grant has moved on.
func overtaken(err error) bool {
	code := fault.Code(err)
	return code == codes.Aborted || code == codes.NotFound || code == codes.Unauthenticated
}
