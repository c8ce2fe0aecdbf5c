package eraser

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

const (
	// batch bounds the folders that one round takes up.
	batch = 64
	// lookEvery is the longest that a cursor rests at the end of the store.
	lookEvery = 15 * time.Second
	// strayAfter is well past the time that a stored payload's commit has to arrive.
	strayAfter = time.Minute
)

// cursor walks the payload store, in which the folders of one period fall due in order. What is erased
// leaves the store, so a replica starts from its beginning, and has no position to save or to agree on.
type cursor struct {
	after uint64
	// resume is when the next folder can be due.
	resume time.Time
}

// sweep is one round. It reports whether more may be due already.
func (e *Eraser) sweep(ctx context.Context) (more bool, err error) {
	for _, period := range append(e.Erasures.Periods(), e.Config.Retention.Payloads()) {
		if period > 0 && e.cursors[period] == nil {
			e.cursors[period] = &cursor{}
		}
	}
	due := e.due()
	for period, c := range e.cursors {
		if len(due) < batch { // or else a backlog would pile up in memory
			err = errors.Join(err, e.advance(ctx, period, c))
		}
		more = more || !time.Now().Before(c.resume)
	}
	due = e.due()
	return more || len(due) == batch, errors.Join(err, e.expire(ctx, due))
}

func (e *Eraser) due() (due []payload.Retained) {
	now := time.Now()
	for r, at := range e.found {
		if !now.Before(at) && len(due) < batch {
			due = append(due, r)
		}
	}
	return due
}

// advance finds up to a batch of folders. It passes one that is not due only if that has been stored
// for the whole period, as a held call's may have, so that it holds up none of those behind it.
func (e *Eraser) advance(ctx context.Context, period time.Duration, c *cursor) error {
	for known := len(e.found); len(e.found) < known+batch && !time.Now().Before(c.resume); {
		next, err := e.Payloads.NextRetained(ctx, period, c.after)
		if errors.Is(err, fault.ErrNotFound) {
			c.resume = time.Now().Add(min(period, lookEvery))
			return nil
		} else if err != nil {
			return err
		}
		if c.resume = next.At.Add(period); next.Due.Before(c.resume) {
			c.resume = next.Due
		}
		if !time.Now().Before(c.resume) {
			if c.after = next.Sequence; e.found[next.Retained].IsZero() {
				e.found[next.Retained] = next.Due
			}
		}
	}
	return nil
}

// expire deals with folders whose time may have come. One that it fails on stays due.
func (e *Eraser) expire(ctx context.Context, due []payload.Retained) error {
	var mu sync.Mutex
	note := func(r payload.Retained, again time.Time) {
		mu.Lock()
		defer mu.Unlock()
		if e.found[r] = again; again.IsZero() {
			delete(e.found, r)
		}
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	calls := map[string][]payload.Retained{}
	for _, r := range due {
		if !isRun(r.ID) {
			calls[r.Namespace] = append(calls[r.Namespace], r)
			continue
		}
		group.Go(func() error {
			again, err := e.expireRun(ctx, r)
			if err == nil {
				note(r, again)
			}
			return err
		})
	}
	for namespace, folders := range calls {
		group.Go(func() error {
			err := e.expireCalls(ctx, namespace, folders)
			if errors.Is(err, errOvertaken) {
				return nil
			}
			for i := 0; i < len(folders) && err == nil; i++ {
				note(folders[i], time.Time{})
			}
			return err
		})
	}
	return group.Wait()
}

// expireRun gives when to look at the folder again, or zero for never.
func (e *Eraser) expireRun(ctx context.Context, r payload.Retained) (again time.Time, err error) {
	if e.Erasures.Running(r.ID) {
		return time.Now().Add(r.Period), nil
	}
	var named, recorded bool
	sequence, err := e.runs.Do(ctx, runner.Ref{Namespace: r.Namespace, ID: r.ID}, func(tx *run.Tx) (err error) {
		again, recorded = time.Time{}, false
		switch named = tx.Folder() == r.Folder(); {
		case !named:
		case !tx.Ended():
			again = tx.Now.Add(r.Period)
		case tx.Now.Before(tx.RetainedUntil()):
			again = tx.RetainedUntil()
		default:
			recorded, err = tx.Delete(nil, erasure.CauseRetention)
		}
		return err
	})
	switch {
	case err != nil && !errors.Is(err, fault.ErrNotFound), !again.IsZero():
		return again, err
	case recorded:
		return again, e.finishRun(ctx, erasure.Deletion{Namespace: r.Namespace, ID: r.ID, Folder: r.Folder()})
	case named:
		if err := e.Ledger.Await(ctx, sequence); err != nil {
			return again, err
		}
		if e.Erasures.Deleting(r.Folder()) { // another replica is at it, and may miss a late payload
			return time.Now().Add(takeOverAfter), nil
		}
	default: // no run names it: its commit lost a race, or has not come
		if until := r.Due.Add(strayAfter - r.Period); time.Now().Before(until) {
			return until, nil
		}
	}
	return again, e.Payloads.Erase(ctx, r.Folder())
}

var errOvertaken = errors.New("another replica has recorded deletions meanwhile")

// expireCalls records the deletion of those folders that still hold something, and are not being erased. That
// stands only if nothing was recorded since it looked, so no two replicas record the same one. Calls have no subjects
// to look them up by, so a folder whose commit never came is recorded like any other.
func (e *Eraser) expireCalls(ctx context.Context, namespace string, folders []payload.Retained) error {
	seen := e.Erasures.Recorded(namespace)
	var entry ledger.Entry
	var deletions []erasure.Deletion
	for _, r := range folders {
		d := erasure.Deletion{Namespace: namespace, ID: r.ID, Folder: r.Folder()}
		if e.Erasures.Deleting(d.Folder) {
			continue
		}
		if holds, err := e.Payloads.Holds(ctx, d.Folder); err != nil {
			return err
		} else if holds {
			deletions, entry.Events = append(deletions, d), append(entry.Events, deleted(e.Actor(""), erasure.CauseRetention, d))
		}
	}
	_, err := e.Ledger.Write(ctx, namespace, callsTopic, func() (ledger.Entry, error) {
		if e.Erasures.Recorded(namespace) != seen {
			return ledger.Entry{}, errOvertaken
		}
		return entry, nil
	})
	if err != nil {
		return err
	}
	return e.finish(ctx, deletions...)
}
