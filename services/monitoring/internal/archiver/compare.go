package archiver

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/remit/remit/internal/store/archive"
)

// compare has the archive lose what the payload store has erased. It looks at all of the store only if that has removed something.
func (a *Archiver) compare(ctx context.Context) error {
	a.again = a.late.Swap(false) || a.again
	copied := a.copied.Load()
	_, gone, err := a.Payloads.Extent(ctx)
	if err != nil {
		return err
	}
	var inline error
	if a.again {
		inline = a.eraseAgain(ctx)
	}
	c := a.comparison()
	if !a.again && gone == a.gone && a.lost == 0 { // what is lost may yet be erased
		if c.After = a.compared; copied == a.compared {
			return nil
		}
	}
	// If this write is late, the store has removed something since gone was read, so the next comparison is of everything.
	lost, err := a.Archive.MirrorPayloads(ctx, store{a.Deps}, c)
	if err != nil {
		if errors.Is(err, archive.ErrOvertaken) {
			return inline
		}
		return errors.Join(inline, err)
	}
	if c.After == 0 {
		if lost > a.lost {
			a.Metrics.Damaged("payloads")
			a.Log.ErrorContext(ctx, "the payload store lacks messages that were never erased; the archive keeps them for `remit restore`", "messages", lost)
		}
		a.lost = lost
	}
	a.compared, a.gone, a.again = copied, gone, inline != nil
	return inline
}

// eraseAgain is repeated if it rewrote anything, since that write may have been late too.
func (a *Archiver) eraseAgain(ctx context.Context) error {
	if _, err := a.Ledger.Sync(ctx); err != nil {
		return err
	}
	var found atomic.Bool
	err := a.Archive.EraseAgain(ctx, func(m archive.Message) (archive.Message, error) {
		shown, err := a.hide(m)
		if len(shown.Data) < len(m.Data) {
			found.Store(true)
		}
		return shown, err
	})
	if found.Load() {
		a.late.Store(true)
	}
	return a.mend(ctx, err)
}

func (a *Archiver) comparison() archive.Comparison {
	return archive.Comparison{Copied: a.copied.Load(), Last: func(ctx context.Context) (uint64, error) {
		last, _, err := a.Payloads.Extent(ctx)
		return last, err
	}}
}
