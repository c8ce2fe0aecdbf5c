package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const (
	probes = 20
	// revokeWithin is how long a revocation may take before it counts as failed.
	revokeWithin = time.Second
	// widest is the most that the search for the peak multiplies the concurrency by.
	widest = 4
)

func overloadCommand(flags *flag.FlagSet) func(*bench) error {
	loop := load.Flags(flags, 10*time.Second)
	factor := flags.Int("factor", 10, "how many times the peak to offer")
	return func(b *bench) error {
		g, err := b.start(shape{})
		if err != nil {
			return err
		}
		w, err := g.workload(market{agents: bidders, concurrency: widest * loop.Concurrency})
		if err != nil {
			return err
		}
		peak, atPeak, err := g.peak(w, *loop)
		if err != nil {
			return err
		}
		calm, err := usageOf(g.services...)
		if err != nil {
			return err
		}
		if w.submitters, err = g.impatient(w.token); err != nil {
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
		spent := meter(*loop, g.services...)
		f.pour(b.ctx, w, float64(*factor)*peak.Rate, *loop)
		if prober.Wait(); probeErr != nil {
			return probeErr
		}

		seconds, flooded := loop.Duration.Seconds(), spent()
		report(fmt.Sprintf("the peak, at %d in flight", peak.Concurrency), "flows/s", peak.Rate, target{})
		compare("load offered, against the peak", "flows/s", float64(f.sent)/seconds, peak.Rate, atLeast(0.9*float64(*factor)))
		compare("throughput under overload, against the peak", "flows/s", float64(f.completed)/seconds, peak.Rate, atLeast(0.85))
		compare("flows for each second of the gateway's own CPU, against the peak", "flows", 1000*float64(f.completed)/flooded.all, 1000*float64(peak.Count)/atPeak.all, target{})
		compare("the load generator's CPU, against the peak", "cores", flooded.driver/1000/seconds, atPeak.driver/1000/seconds, target{})
		report("refusals", "a second", float64(len(f.refusals))/seconds, atLeast(1))
		if len(f.refusals) > 0 {
			report("the time of a refusal, at p99", "ms", load.Percentile(f.refusals, 99), atMost(250))
		}
		report("flows neither done nor refused", "requests", float64(f.failed), atMost(0))
		report("requests still unanswered at the end", "requests", float64(f.abandoned), target{})
		compare("memory at the end of the overload, against the peak's", "MiB", probed.mib[probes-1], calm.mib, target{})
		compare("memory at the end of the overload, against halfway", "MiB", probed.mib[probes-1], probed.mib[probes/2-1], atMost(1.2))
		report(fmt.Sprint("revocations that failed or took over ", revokeWithin), "requests", float64(probed.failed), atMost(0))
		report("the slowest revocation", "ms", load.Percentile(probed.times, 100), target{})
		if f.firstFailure != nil {
			return fmt.Errorf("the first flow that was neither done nor refused: %w", f.firstFailure)
		}
		return nil
	}
}

// peak is the best of a few concurrencies, since too low a peak flatters all that is held against it.
func (g *gateway) peak(w *workload, loop load.Loop) (best load.Result, cost spending, err error) {
	for most := widest * loop.Concurrency; loop.Concurrency <= most; loop.Concurrency *= 2 {
		spent := meter(loop, g.services...)
		result, err := loop.Run(g.ctx, w.run)
		if err != nil {
			return best, cost, err
		}
		if result.Rate > best.Rate {
			best, cost = result, spent()
		}
	}
	return best, cost, nil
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
			ctx, cancel := context.WithTimeout(g.ctx, revokeWithin)
			defer cancel()
			took, err := timed(func() error { return g.revoke(ctx, victim) })()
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
