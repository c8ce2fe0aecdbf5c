package archiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
)

// A batch is closed at either of these.
const batchCommits, batchBytes = 4096, 8 << 20

type copier struct {
	// end is where the archive ended when it was last found to agree with the ledger.
	end uint64
	// idleAt is a sequence of the ledger up to which every commit is archived.
	idleAt uint64
	// resumed is set once copied has been read from the archive.
	resumed bool
}

// copy brings the archive up to what the views have seen. So each commit that it copies is on NATS's disk, and any erasure before it is known.
func (a *Archiver) copy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	began, head := time.Now(), a.Ledger.Sequence()
	for {
		done, err := a.copyBatch(ctx, head)
		if errors.Is(err, archive.ErrForked) {
			a.forked.Store(true)
			a.own.Store(false)
		}
		if done || err != nil {
			if err == nil {
				a.idleAt = head
				a.current.Store(&began)
			}
			return err
		}
		if time.Since(began) > stuckAfter/2 { // it is catching up, and not stuck
			return nil
		}
	}
}

func (a *Archiver) copyBatch(ctx context.Context, head uint64) (done bool, _ error) {
	if head != a.idleAt || !a.own.Load() {
		if err := a.agreeOrMend(ctx); err != nil {
			return false, err
		}
	}
	// A payload is stored before the commit that names it, and is archived before it too. Only the ledger's first commit
	// goes ahead of them: of two gateways that find one empty archive, the one that loses must have written nothing.
	most := 1
	if a.end > 0 {
		if err := a.timed(func() error { return a.copyPayloads(ctx) }); err != nil {
			return false, err
		}
		most = batchCommits
	}
	if head == a.idleAt || head <= a.end {
		return true, nil
	}
	err := a.timed(func() error {
		batch, erasures, full, err := a.batch(ctx, head, most)
		if done = !full; len(batch) == 0 || err != nil {
			return err
		}
		for _, sequence := range erasures {
			if err := a.Archive.Owe(ctx, sequence); err != nil {
				return err
			}
		}
		last := batch[len(batch)-1].Sequence
		if err := a.Archive.Append(ctx, a.end+1, last, batch); err != nil {
			return cmp.Or(a.mend(ctx, err), errNotYet)
		}
		a.end = last
		a.own.Store(true)
		return nil
	})
	return done, err
}

// batch gives the next commits, and the sequences of those that record an erasure on request.
func (a *Archiver) batch(ctx context.Context, head uint64, most int) (batch []archive.Message, erasures []uint64, full bool, _ error) {
	size := 0
	for commit, err := range a.Ledger.ReadTo(ctx, ledger.AnyNamespace, ledger.AnyTopic, a.end, head) {
		if err != nil {
			return nil, nil, false, err
		}
		m, err := messageOf(commit)
		if err != nil {
			return nil, nil, false, err
		}
		if slices.ContainsFunc(commit.Events, isRequest) {
			erasures = append(erasures, commit.Sequence)
		}
		if batch, size = append(batch, m), size+len(m.Data); len(batch) == most || size >= batchBytes {
			return batch, erasures, true, nil
		}
	}
	return batch, erasures, false, nil
}

// agreeOrMend is agree, which nothing else can follow while the archive's end is damaged.
func (a *Archiver) agreeOrMend(ctx context.Context) error {
	damage := a.agree(ctx)
	if !errors.Is(damage, archive.ErrDamaged) {
		return damage
	}
	if _, err := a.Ledger.Sync(ctx); err != nil { // to know of every trim and erasure
		return err
	}
	if err := a.timed(func() error { return a.Archive.MendEnd(ctx, damage, a.Ledger.Trimmed().Trim(), a.messages(ctx)) }); err != nil {
		return err
	}
	a.report(ctx, "writing a part of the archive again", damage)
	return a.agree(ctx)
}

// agree finds the archive's end, and makes sure that the ledger is the same up to there.
func (a *Archiver) agree(ctx context.Context) error {
	end, err := a.Archive.End(ctx)
	if err != nil || end == a.end && a.own.Load() {
		return err
	}
	if end > a.Ledger.Sequence() { // another replica may be ahead
		if head, err := a.Ledger.Sync(ctx); err != nil {
			return err
		} else if end > head {
			return fmt.Errorf("the archive reaches message %d, and the ledger only %d: %w", end, head, archive.ErrForked)
		}
	}
	if end < a.end { // it has lost objects, or is another
		a.resumed = false
	}
	if end > 0 {
		if err := a.Archive.Agrees(ctx, end, a.messages(ctx)); err != nil {
			return err
		}
	}
	a.end, a.idleAt = end, 0
	a.own.Store(end > 0)
	a.forked.Store(false)
	return nil
}

func (a *Archiver) copyPayloads(ctx context.Context) error {
	last, _, err := a.Payloads.Extent(ctx)
	after := a.copied.Load()
	if err == nil && !a.resumed {
		after, err = a.Archive.PayloadsEnd(ctx)
	}
	if err != nil {
		return err
	}
	if after > last { // a restore has renumbered the store, or it has lost its end
		after = last
		a.late.Store(true)
	}
	after, err = a.Archive.CopyPayloads(ctx, store{a.Deps}, after, last)
	a.copied.Store(after)
	a.resumed = true
	return err
}
