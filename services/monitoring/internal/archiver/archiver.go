// Package archiver copies the ledger and the payload store to the archive, and erases there what is erased here.
// Every replica of monitoring runs one. They share nothing but the archive, whose writes are safe to repeat.
package archiver

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/archive"
)

const (
	tick = time.Second
	// lastRound is how long a replica that is stopping goes on copying.
	lastRound = 2 * time.Second
	// stuckAfter ends a round of copying that hangs. The next goes on from where it got.
	stuckAfter = 2 * time.Minute
	// lateAfter is the time past which a write may have undone an erasure that has been settled. See settleAfter.
	lateAfter = 2 * time.Second
	// logEvery spaces the warnings about a failure that goes on.
	logEvery = time.Minute
)

// Archiver's loops each have their own state, and share only what is atomic.
type Archiver struct {
	*service.Deps
	copier
	eraser
	failed func()
	// queues are the positions that were last saved.
	queues map[string]uint64

	// own is set while the archive is known to be this ledger's. Nothing is written or removed otherwise.
	own, forked atomic.Bool
	// late is set by a write that may have landed after an erasure that it did not know of.
	late atomic.Bool
	// copied is how far the payload store has been copied.
	copied atomic.Uint64
	// current is a time at which the archive had all that this replica had seen.
	current atomic.Pointer[time.Time]
}

// New adds the archive's metrics, which stay at 0 if there is no archive.
func New(deps *service.Deps) *Archiver {
	a := &Archiver{Deps: deps, eraser: eraser{owed: map[uint64]*debt{}}}
	a.current.Store(new(time.Now()))
	a.late.Store(true) // the process before this one may have died in such a write
	a.failed = deps.Metrics.WatchArchive(metrics.Archive{Forked: a.forked.Load, Lag: func() time.Duration {
		if deps.Archive == nil {
			return 0
		}
		return time.Since(*a.current.Load())
	}})
	return a
}

// Run works until ctx ends. No failure of the archive stops it.
func (a *Archiver) Run(ctx context.Context) error {
	if a.Archive == nil {
		return nil
	}
	var loops sync.WaitGroup
	loops.Go(func() { a.repeat(ctx, tick, "erasure has yet to reach the archive", a.erase) })
	loops.Go(func() { a.repeat(ctx, patrolEvery, "the archive could not be checked", a.patrol) })
	loops.Go(func() { a.repeat(ctx, queuesEvery, "webhooks' places have yet to reach the archive", a.saveQueues) })
	a.repeat(ctx, tick, "the archive is falling behind", a.copy)
	loops.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRound)
	defer cancel()
	err := a.copy(last)
	if err == nil {
		err = a.saveQueues(last)
	}
	if err != nil {
		a.Log.WarnContext(ctx, "stopping with the archive behind", "error", err)
	}
	return nil
}

// errNotYet has a step tried again soon, and is no failure.
var errNotYet = errors.New("the archive is not ready for this step")

func (a *Archiver) repeat(ctx context.Context, every time.Duration, trouble string, step func(context.Context) error) {
	var logged time.Time
	for failures := 0; ; {
		pause := every
		switch err := step(ctx); {
		case ctx.Err() != nil:
			return
		case err == nil:
			failures = 0
		case errors.Is(err, errNotYet):
			pause = tick
		default:
			pause = min(every, tick<<min(failures, 12))
			if failures++; failures == 1 || time.Since(logged) > logEvery {
				a.report(ctx, trouble, err)
				logged = time.Now()
			}
			a.failed()
		}
		if backoff.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (a *Archiver) report(ctx context.Context, trouble string, err error) {
	level := slog.LevelWarn
	if errors.Is(err, archive.ErrDamaged) {
		a.Metrics.Damaged("archive")
	}
	if errors.Is(err, archive.ErrDamaged) || errors.Is(err, archive.ErrForked) {
		level = slog.LevelError
	}
	a.Log.Log(ctx, level, trouble, "error", err)
}

// timed does a step that reads users' bytes and then writes them.
func (a *Archiver) timed(step func() error) error {
	began := time.Now().Round(0) // the monotonic clock stands still while a machine is suspended
	err := step()
	if err != nil || time.Since(began) > lateAfter {
		a.late.Store(true)
	}
	return err
}
