package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const (
	// week is a retention.ledger_secs that trims nothing while the benchmark lasts.
	week = 7 * 24 * 60 * 60
	// oldReads is how many trimmed runs are read back at each start.
	oldReads = 30
)

// past is a stopped gateway with a history, and what has been measured of it.
type past struct {
	*gateway
	*model
	// The first old runs are trimmed, and the window of runs after them is not.
	old, window int
	figures     map[string][]float64
}

func (p *past) note(measure string, value float64) {
	p.figures[measure] = append(p.figures[measure], value)
}

func (p *past) time(measure string, do func() error) error {
	took, err := timed(do)()
	p.note(measure, took)
	return err
}

func (p *past) noteMemory(measure string, of []*child) error {
	used, err := usageOf(of...)
	p.note(measure, used.mib)
	return err
}

func (p *past) noteDisk(measure, dir string, unit float64) error {
	size, err := bytesIn(dir)
	p.note(measure, size/unit)
	return err
}

// serving runs the services for as long as do takes.
func (p *past) serving(ledgerSecs int, do func(ledgerStream) error) error {
	return p.scoped(func() error {
		p.ledgerSecs = ledgerSecs
		if err := p.startServices(); err != nil {
			return err
		}
		l, err := p.ledgerStream()
		if err != nil {
			return err
		}
		return do(l)
	})
}

// inTurn starts NATS, takes steps up to the first that fails, and stops all that they started.
func (p *past) inTurn(steps ...func() error) error {
	return p.scoped(func() error {
		for _, step := range slices.Insert(steps, 0, p.startNATS) {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) makePast(runs, window, trimAfter int) (*past, error) {
	g, err := b.prepare(shape{nodes: 1, replicas: 1, unsynced: true})
	if err != nil {
		return nil, err
	}
	p := &past{gateway: g, old: runs - window, window: window, figures: map[string][]float64{}}
	makeModel := func(ledgerStream) (err error) { p.model, err = g.makeModel(); return err }
	err = p.inTurn(
		func() error { return p.serving(week, makeModel) },
		func() error { return p.serving(trimAfter, p.fillOld) },
		func() error { return p.serving(week, p.fillWindow) },
	)
	if err != nil {
		return nil, err
	}
	g.unsynced = false
	return p, errors.Join(g.syncFiles(),
		p.noteDisk(natsDisk, filepath.Join(g.home, "nats0"), 1<<20),
		p.noteDisk(servicesDisk, filepath.Join(g.data(), snapshot.Folder), float64(runs)),
		p.noteDisk(indexDisk, filepath.Join(g.archive(), "index"), float64(runs)))
}

// startEmpty times new replicas, which have only the keys, until they have served a run.
func (p *past) startEmpty(measure string, concurrency int) (w *workload, err error) {
	for _, folder := range []string{snapshot.Folder, audit.Folder} {
		if err := os.RemoveAll(filepath.Join(p.data(), folder)); err != nil {
			return nil, err
		}
	}
	p.ledgerSecs = week
	err = p.time(measure, func() error {
		if err := p.startServices(); err != nil {
			return err
		}
		if w, err = p.workload(market{agents: bidders, concurrency: concurrency}); err != nil {
			return err
		}
		return w.run(p.ctx, 0)
	})
	return w, err
}

// visit starts new replicas, reads old runs, and then loads them.
func (p *past) visit(loop load.Loop) error {
	var w *workload
	return p.inTurn(
		func() (err error) { w, err = p.startEmpty(newStart, loop.Concurrency); return err },
		func() error { return p.noteMemory(freshMemory, p.services) },
		p.readOld, p.timeRunLists,
		func() error {
			result, err := loop.Run(p.ctx, func(ctx context.Context, worker int) error {
				if worker == 0 {
					lag, err := p.archiveLag()
					if p.note(archiveLag, lag); err != nil {
						return err
					}
				}
				return w.run(ctx, worker)
			})
			p.note(throughput, result.Rate)
			return errors.Join(err, p.noteMemory(busyMemory, p.services), p.noteMemory(natsMemory, p.nats))
		})
}

// trimWindow trims all that NATS holds, under one flow after another. No pause of writes is longer than the slowest of them.
func (p *past) trimWindow(l ledgerStream) error {
	state, err := l.state()
	if err != nil {
		return err
	}
	w, err := p.workload(market{agents: bidders, concurrency: 1})
	if err != nil {
		return err
	}
	flow := func() error { return p.time(flowInTrim, func() error { return w.run(p.ctx, 0) }) }
	return errors.Join(flow(), l.awaitTrim(state.LastSeq, flow))
}

// rebuild starts with no snapshot, as after a change to every view's format.
func (p *past) rebuild() error {
	return p.inTurn(
		func() error {
			l, err := p.ledgerStream()
			if err != nil {
				return err
			}
			shared, err := l.Stream(p.ctx, snapshot.Stream)
			if err != nil {
				return err
			}
			return shared.Purge(p.ctx)
		},
		func() error { _, err := p.startEmpty(rebuilding, 1); return err },
		p.readOld)
}

// readOld reads trimmed runs at random, with their last artifacts.
func (p *past) readOld() error {
	for range oldReads {
		var run *remitv1.Run
		id := renamed(p.run.RunId, 1+rand.N(p.old-1))
		if err := p.time(oldRead, func() (err error) {
			run, err = p.operator().GetRun(p.ctx, &remitv1.GetRunRequest{Id: id})
			return err
		}); err != nil {
			return fmt.Errorf("read the old run %s: %w", id, err)
		}
		if run.RunId != id || run.State != "completed" || len(run.Tasks) != stages {
			return fmt.Errorf("the old run %s was read as %v", id, run)
		}
		artifact, err := p.operator().GetArtifact(p.ctx, &remitv1.GetArtifactRequest{Id: run.Tasks[stages-1].TaskId})
		if err != nil {
			return fmt.Errorf("read an artifact of the old run %s: %w", id, err)
		}
		if artifact.Output.GetText() != p.input {
			return fmt.Errorf("the old run %s gave another payload", id)
		}
	}
	return nil
}

// checkNewest fails unless the list of runs begins with the nth copy.
func (p *past) checkNewest(n int) error {
	list, err := p.operator().ListRuns(p.ctx, &remitv1.ListRunsRequest{PageSize: 1})
	if err == nil && (len(list.Runs) == 0 || list.Runs[0].RunId != renamed(p.run.RunId, n) || list.Runs[0].State != "completed") {
		err = fmt.Errorf("the gateway lists %v as the last run of the history", list.Runs)
	}
	return err
}
