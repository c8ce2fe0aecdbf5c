package main

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const (
	// floodConnections spreads the flood, as each connection has one reader and one writer to queue behind.
	floodConnections = 64
	// mostUnanswered bounds the driver's own memory.
	mostUnanswered = 50_000
)

// impatient gives submitters on bare connections, because package client waits out a rate limit and would hide it.
func (g *gateway) impatient(token string) (clients []*client.Client, err error) {
	sign := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		return invoke(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), method, request, reply, conn, options...)
	}
	for range floodConnections {
		conn, err := grpc.NewClient(g.edges[0]["grpc"], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(sign),
			grpc.WithStaticStreamWindowSize(4<<20), grpc.WithStaticConnWindowSize(16<<20)) // as package client sets them
		if err != nil {
			return nil, err
		}
		g.later(func() { _ = conn.Close() })
		clients = append(clients, &client.Client{TaskServiceClient: remitv1.NewTaskServiceClient(conn)})
	}
	return clients, nil
}

// refused reports whether the gateway shed a request on purpose. A timeout or
// a lost service has the same code and reason, so only the words tell them apart.
func refused(err error) bool {
	switch client.Reason(err) {
	case fault.ReasonRateLimited:
		return true
	case fault.ReasonTooLarge:
		return strings.Contains(client.Message(err), "the patterns")
	case fault.ReasonUnavailable:
		text := client.Message(err)
		return strings.Contains(text, "is overloaded") || strings.Contains(text, "limits.")
	}
	return false
}

// flood counts what happens after the warm-up, and failures at any time.
type flood struct {
	mu                                             sync.Mutex
	unanswered, sent, completed, abandoned, failed int
	refusals                                       []float64
	firstFailure                                   error
}

// pour starts flows at a rate, however slowly they are answered.
func (f *flood) pour(ctx context.Context, w *workload, rate float64, loop load.Loop) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(loop.Warmup+loop.Duration, cancel).Stop()
	counts := func() bool { return time.Since(began) > loop.Warmup }
	var calls sync.WaitGroup
	defer calls.Wait()
	for n := 0; backoff.Sleep(ctx, time.Millisecond) == nil; {
		for due := int(time.Since(began).Seconds() * rate); n < due && ctx.Err() == nil; n++ {
			if worker := n; f.admit(counts()) {
				calls.Go(func() {
					took, err := timed(func() error { return w.run(ctx, worker) })()
					f.note(took, err, counts(), ctx.Err() != nil)
				})
			}
		}
	}
}

func (f *flood) admit(counts bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unanswered == mostUnanswered {
		return false
	}
	if f.unanswered++; counts {
		f.sent++
	}
	return true
}

func (f *flood) note(took float64, err error, counts, over bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch f.unanswered--; {
	case err != nil && !refused(err) && (!over || status.Code(err) != codes.Canceled):
		f.failed++
		f.firstFailure = cmp.Or(f.firstFailure, err)
	case over:
		f.abandoned++
	case !counts:
	case err != nil:
		f.refusals = append(f.refusals, took)
	default:
		f.completed++
	}
}
