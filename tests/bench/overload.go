package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/internal/backoff"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const (
	// floodConnections keeps one connection's limit on streams from doing the gateway's refusing.
	floodConnections = 64
	// mostUnanswered bounds the driver's own memory.
	mostUnanswered = 50_000
	probes         = 20
)

func overloadCommand(flags *flag.FlagSet) func(*bench) error {
	loop := load.Flags(flags, 10*time.Second)
	factor := flags.Int("factor", 10, "how many times the peak to offer")
	return func(b *bench) error {
		g, err := b.start(shape{})
		if err != nil {
			return err
		}
		w, err := g.workload(market{agents: bidders, concurrency: loop.Concurrency})
		if err != nil {
			return err
		}
		peak, err := loop.Run(b.ctx, w.run)
		if err != nil {
			return err
		}
		calm, err := usageOf(g.services...)
		if err != nil {
			return err
		}
		if w.submitters, err = g.spread(w.token); err != nil {
			return err
		}

		f := &flood{}
		var probed probing
		var probeErr error
		var prober sync.WaitGroup
		victims, err := g.deriveMany(probes)
		if err != nil {
			return err
		}
		prober.Go(func() { probed, probeErr = g.probe(victims, *loop) })
		f.pour(b.ctx, w, float64(*factor)*peak.Rate, *loop)
		if prober.Wait(); probeErr != nil || f.err != nil {
			return errors.Join(probeErr, f.err)
		}

		seconds := loop.Duration.Seconds()
		compare("load offered, against the peak", "flows/s", float64(f.sent)/seconds, peak.Rate, atLeast(0.9*float64(*factor)))
		compare("throughput under overload, against the peak", "flows/s", float64(f.completed)/seconds, peak.Rate, atLeast(0.8))
		report("refusals", "a second", float64(len(f.refusals))/seconds, atLeast(1))
		report("the time of a refusal, at p99", "ms", load.Percentile(f.refusals, 99), target{})
		report("requests still unanswered at the end", "requests", float64(f.abandoned), target{})
		compare("memory at the end of the overload, against the peak's", "MiB", probed.mib[probes-1], calm.mib, target{})
		compare("memory at the end of the overload, against halfway", "MiB", probed.mib[probes-1], probed.mib[probes/2-1], target{})
		report("revocations that failed", "requests", float64(probed.failed), atMost(0))
		report("the slowest revocation", "ms", load.Percentile(probed.times, 100), target{})
		return nil
	}
}

func (g *gateway) spread(token string) (clients []*client.Client, err error) {
	for i := range floodConnections {
		c, err := g.connect(i)
		if err != nil {
			return nil, err
		}
		clients = append(clients, c.WithToken(token))
	}
	return clients, nil
}

// flood counts what happens after the warm-up.
type flood struct {
	mu                                     sync.Mutex
	unanswered, sent, completed, abandoned int
	refusals                               []float64
	err                                    error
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
	case over:
		f.abandoned++
	case err != nil && !client.Temporary(err):
		f.err = fmt.Errorf("a flow was neither done nor refused: %w", err)
	case !counts:
	case err != nil:
		f.refusals = append(f.refusals, took)
	default:
		f.completed++
	}
}

type probing struct {
	mib, times []float64
	failed     int
}

// probe reads the gateway's memory and revokes a token, at even intervals after the warm-up.
func (g *gateway) probe(victims []*remitv1.Credential, loop load.Loop) (p probing, err error) {
	var mu sync.Mutex
	var revoking sync.WaitGroup
	from := time.Now().Add(loop.Warmup)
	for i, victim := range victims {
		_ = backoff.Sleep(g.ctx, time.Until(from.Add(loop.Duration*time.Duration(i)/probes)))
		now, failed := usageOf(g.services...)
		p.mib, err = append(p.mib, now.mib), errors.Join(err, failed)
		revoking.Go(func() {
			took, err := timed(func() error { return g.revoke(victim) })()
			mu.Lock()
			defer mu.Unlock()
			if p.times = append(p.times, took); err != nil {
				p.failed++
			}
		})
	}
	revoking.Wait()
	return p, err
}
