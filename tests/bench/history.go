package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/remit/remit/tests/bench/load"
)

func historyCommand(flags *flag.FlagSet) func(*bench) error {
	few, many := flags.Int("few", 50_000, "finished runs"), flags.Int("many", 500_000, "finished runs")
	loop := load.Flags(flags, 4*time.Second)
	rounds := flags.Int("rounds", 3, "starts of each gateway")
	return func(b *bench) error {
		var pasts [2]*past
		for i, runs := range []int{*many, *few} {
			var err error
			if pasts[i], err = b.makePast(runs); err != nil {
				return err
			}
		}
		visit := func(p *past) trial {
			return func() (float64, error) { return 0, b.scoped(func() error { return p.visit(*loop) }) }
		}
		if _, err := interleave(*rounds, visit(pasts[0]), visit(pasts[1])); err != nil {
			return err
		}
		large, small := pasts[0], pasts[1]
		compare("finished runs at the end, with those that the measuring added", "runs", float64(large.runs.Load()), float64(small.runs.Load()), target{})
		for _, row := range []struct {
			measure, unit string
			target
		}{
			{throughput, "flows/s", atLeast(0.9)}, {startUp, "ms", atMost(2)},
			{freshMemory, "MiB", atMost(1.5)}, {busyMemory, "MiB", atMost(1.5)},
			{runsOfAFlow, "ms", atMost(1.5)}, {failedRuns, "ms", atMost(1.5)}, {oldRuns, "ms", atMost(1.5)}, {ownRuns, "ms", atMost(1.5)},
			{replay, "ms", target{}}, {natsStartUp, "ms", target{}}, {natsMemory, "MiB", target{}},
		} {
			compare(fmt.Sprintf("%s, after %.0f finished runs against %.0f", row.measure, median(large.after[row.measure]), median(small.after[row.measure])),
				row.unit, median(large.figures[row.measure]), median(small.figures[row.measure]), row.target)
		}
		return nil
	}
}

const (
	throughput  = "throughput"
	startUp     = "the services' start-up"
	freshMemory = "the services' memory at the start"
	busyMemory  = "the services' memory under load"
	replay      = "the services' start-up with no snapshot"
	natsStartUp = "NATS's start-up"
	natsMemory  = "NATS's memory"
)

// past is a stopped gateway with a history, and what has been measured of it.
type past struct {
	*gateway
	// runs counts the finished runs, which each visit adds to.
	runs atomic.Int64
	// after has, for each figure, how many runs had finished when it was taken.
	figures, after map[string][]float64
}

func (p *past) note(measure string, value float64) {
	p.figures[measure] = append(p.figures[measure], value)
	p.after[measure] = append(p.after[measure], float64(p.runs.Load()))
}

func (p *past) time(measure string, do func() error) error {
	took, err := timed(do)()
	p.note(measure, took)
	return err
}

// makePast leaves the runs in the ledger, and the snapshots of services that have read them.
func (b *bench) makePast(runs int) (*past, error) {
	g, err := b.prepare(shape{nodes: 1, replicas: 1, unsynced: true})
	if err != nil {
		return nil, err
	}
	p := &past{gateway: g, figures: map[string][]float64{}, after: map[string][]float64{}}
	p.runs.Store(int64(runs))
	err = b.scoped(func() error {
		if err := g.startNATS(); err != nil {
			return err
		}
		if err := g.fill(runs); err != nil {
			return err
		}
		if err := p.time(replay, g.startServices); err != nil {
			return err
		}
		return g.checkFilled(runs)
	})
	if err != nil {
		return nil, err
	}
	g.unsynced = false
	return p, g.syncFiles()
}

func (p *past) visit(loop load.Loop) error {
	if err := p.time(natsStartUp, p.startNATS); err != nil {
		return err
	}
	if err := p.time(startUp, p.startServices); err != nil {
		return err
	}
	fresh, freshErr := usageOf(p.services...)
	p.note(freshMemory, fresh.mib)
	if err := p.timeRunLists(); err != nil {
		return err
	}
	w, err := p.workload(market{agents: bidders, concurrency: loop.Concurrency})
	if err != nil {
		return err
	}
	result, err := loop.Run(p.ctx, func(ctx context.Context, worker int) error {
		defer p.runs.Add(1) // one that fails ends the benchmark
		return w.run(ctx, worker)
	})
	busy, busyErr := usageOf(p.services...)
	nats, natsErr := usageOf(p.nats...)
	p.note(throughput, result.Rate)
	p.note(busyMemory, busy.mib)
	p.note(natsMemory, nats.mib)
	return errors.Join(freshErr, err, busyErr, natsErr)
}
