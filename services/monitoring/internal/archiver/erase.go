package archiver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/store/ledger"
)

const (
	// settleAfter is the time between an erasure's two passes. The second undoes any write that was under way during
	// the first, unless that took longer than lateAfter, and then its own writer looks at everything again.
	settleAfter = 2 * lateAfter
	// rest is how many times as long as a comparison took that the next one waits, so that they take little of NATS's time.
	rest = 19
	// notesEvery spaces the listings of what is owed.
	notesEvery = 2 * time.Second
)

type eraser struct {
	// owed is by the sequence of the commit that records the erasure.
	owed   map[uint64]*debt
	listed time.Time
	// These are the payload store's, as of the last comparison: how far it was copied, and how many messages it had removed and lost.
	compared, gone uint64
	lost           int
	// again is set while everything is to be looked at again.
	again     bool
	restUntil time.Time
}

type debt struct {
	commits []uint64
	passed  time.Time
}

func (a *Archiver) erase(ctx context.Context) error {
	if !a.own.Load() {
		return errNotYet
	}
	var inline, stored error
	if now := time.Now(); now.Sub(a.listed) >= notesEvery {
		a.listed, inline = now, a.eraseInline(ctx, now)
	}
	if began := time.Now(); began.After(a.restUntil) {
		if stored = a.compare(ctx); stored == nil {
			a.restUntil = time.Now().Add(rest * time.Since(began))
		}
	}
	return errors.Join(inline, stored)
}

// eraseInline takes each erasure on request through its next pass.
func (a *Archiver) eraseInline(ctx context.Context, now time.Time) error {
	notes, err := a.Archive.Owed(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(a.owed, func(sequence uint64, _ *debt) bool { return !slices.Contains(notes, sequence) })
	var commits, due []uint64
	var unread error
	for _, sequence := range notes {
		if sequence > a.Ledger.Sequence() { // the view does not hide it yet
			break
		}
		d := a.owed[sequence]
		if d == nil {
			found, err := a.erasedBy(ctx, sequence)
			if err != nil {
				unread = err // which must not hold up the others
				continue
			}
			d = &debt{commits: found}
			a.owed[sequence] = d
		}
		if now.Sub(d.passed) >= settleAfter {
			commits, due = append(commits, d.commits...), append(due, sequence)
		}
	}
	if len(due) == 0 {
		return unread
	}
	if err := a.timed(func() error { return a.Archive.Erase(ctx, commits, a.hide) }); err != nil {
		return a.mend(ctx, err)
	}
	for _, sequence := range due {
		if d := a.owed[sequence]; d.passed.IsZero() {
			d.passed = time.Now()
		} else if err := a.Archive.Settle(ctx, sequence); err != nil {
			return err
		}
	}
	return unread
}

// erasedBy gives the commits whose payloads a commit erases. Any that come after it are never archived with them.
func (a *Archiver) erasedBy(ctx context.Context, sequence uint64) (sequences []uint64, _ error) {
	deletion, err := a.Ledger.At(ctx, sequence)
	if deletion == nil || err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for _, e := range deletion.Events {
		if isRequest(e) {
			ids[e.GetPayloadDeleted().Id] = true
		}
	}
	topic := deletion.Topic
	if _, inRun := deletion.Run(); !inRun {
		topic = ledger.ToolKind + ".*" // no index has calls' ids
	}
	for commit, err := range a.Ledger.ReadTo(ctx, deletion.Namespace, topic, 0, sequence) {
		if err != nil {
			return nil, err
		}
		for i := range commit.Events {
			if ids[commit.Owner(i)] {
				sequences = append(sequences, commit.Sequence)
				break
			}
		}
	}
	return sequences, nil
}
