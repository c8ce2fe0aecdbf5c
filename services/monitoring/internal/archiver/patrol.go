package archiver

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/store/archive"
)

const (
	patrolEvery = 6 * time.Hour
	// patrolStep is how many messages are read between rests.
	patrolStep = 16 << 10
)

// patrol reads all of the archive that NATS still has, and writes again what is damaged or missing.
func (a *Archiver) patrol(ctx context.Context) error {
	if !a.own.Load() {
		return errNotYet
	}
	a.late.Store(true) // another replica may have died after a late write
	if err := a.mend(ctx, a.Archive.Tidy(ctx)); err != nil {
		return err
	}
	var after uint64
	if trim := a.Ledger.Trimmed(); trim != nil {
		after = trim.Trim().Through
	}
	end, err := a.Archive.End(ctx)
	for err == nil && after < end {
		began, through := time.Now(), min(end, after+patrolStep)
		for _, err = range a.Archive.Messages(ctx, after, through) { //nolint:revive // reading is the check
		}
		if damage, ok := errors.AsType[*archive.Damage](err); ok {
			through, err = damage.Last, a.mend(ctx, err)
		}
		if after = through; err == nil && after < end {
			err = backoff.Sleep(ctx, rest*time.Since(began))
		}
	}
	if err != nil {
		return err
	}
	c := a.comparison()
	c.Damaged = func(err error) { a.report(ctx, "writing a part of the archive again", err) }
	_, err = a.Archive.MirrorPayloads(ctx, store{a.Deps}, c)
	if a.late.Store(true); errors.Is(err, archive.ErrOvertaken) {
		return errNotYet
	}
	return err
}

// mend writes again the span that an error names as damaged, and gives any other error back.
func (a *Archiver) mend(ctx context.Context, err error) error {
	damage, ok := errors.AsType[*archive.Damage](err)
	if !ok || damage.First == 0 || !a.own.Load() {
		return err
	}
	a.report(ctx, "writing a part of the archive again", err)
	if _, err := a.Ledger.Sync(ctx); err != nil {
		return err
	}
	return a.timed(func() error { return a.Archive.Mend(ctx, damage.First, a.messages(ctx)) })
}
