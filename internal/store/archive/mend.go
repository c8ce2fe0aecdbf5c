package archive

import (
	"context"
	"errors"
	"math"
	"time"
)

// abandonedAfter is the age at which a draft is taken to be a crashed writer's.
const abandonedAfter = time.Hour

// Ledger gives the ledger's own commits after a sequence and through another.
type Ledger func(after, through uint64) Messages

// Tidy finishes what a writer that stopped has left.
func (a *Archive) Tidy(ctx context.Context) error {
	drafts, err := a.list(ctx, draftsPrefix)
	for _, draft := range drafts {
		if time.Since(draft.ModTime) > abandonedAfter {
			err = errors.Join(err, a.remove(ctx, draft.Key))
		}
	}
	if err == nil {
		_, err = a.join(ctx)
	}
	return err
}

// Mend writes the span that has a sequence again. The caller must know that the ledger is the archive's own.
func (a *Archive) Mend(ctx context.Context, sequence uint64, ledger Ledger) error {
	b := a.segmentOf(sequence)
	firsts, end, err := a.tails(ctx)
	if err != nil {
		return err
	}
	if b.Last <= end {
		if err := a.putPack(ctx, b.key(inlineExt), replace, b, inlineOf(ledger(b.First-1, b.Last))); err != nil {
			return err
		}
		if err := a.putPack(ctx, b.key(commitsExt), replace, b, bodiesOf(ledger(b.First-1, b.Last))); err != nil {
			return err
		}
		return a.Tidy(ctx)
	}
	// Each tail keeps its first sequence and reaches the next that is left, so the chain stays whole for readers and writers.
	for _, next := range append(firsts, end+1) {
		if next > b.First && err == nil {
			tail := bounds{b.First, next - 1}
			err = a.putPack(ctx, numbered(tailsPrefix, tail.First), replace, tail, ledger(tail.First-1, tail.Last))
			b.First = next
		}
	}
	return err
}

// MendEnd takes an error from reading the archive's end, and gives it back unless it is damage to the newest tail, none of which
// has been trimmed. It then cuts that tail back to the ledger's first commit there, and Append goes on from that. Every writer
// stores the same, so one that was paused takes nothing away.
func (a *Archive) MendEnd(ctx context.Context, failure error, trim Trim, ledger Ledger) error {
	damage, ok := errors.AsType[*Damage](failure)
	if !ok {
		return failure
	}
	firsts, err := a.numbers(ctx, tailsPrefix)
	if err != nil || len(firsts) == 0 {
		return failure
	}
	first := firsts[len(firsts)-1]
	if damage.Object != numbered(tailsPrefix, first) || first <= trim.GetThrough() {
		return failure
	}
	if err := ignore(a.Agrees(ctx, first-1, ledger), ErrNoCommit); err != nil {
		return err
	}
	for m, err := range ledger(first-1, math.MaxUint64) {
		if err != nil {
			return err
		}
		if last := a.segmentOf(first).Last; m.Sequence > last {
			return a.putPack(ctx, damage.Object, replace, bounds{first, last}, listed(nil))
		}
		return a.putPack(ctx, damage.Object, replace, bounds{first, m.Sequence}, listed([]Message{m}))
	}
	return failure
}
