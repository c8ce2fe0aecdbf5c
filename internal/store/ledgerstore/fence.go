package ledgerstore

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/remit/remit/internal/store/ledger"
)

// lookUpFor leaves a caller time to be told that the archive is away.
const lookUpFor = 3 * time.Second

// expectation is what NATS must find for a commit to be stored: where its own subject ends, and perhaps authority's and the trims'.
type expectation struct {
	own          uint64
	guard, fence *ledger.Guard
}

// expect works that out from the last trim that the views have seen.
//
// A purged subject ends at 0 again, whatever it held. So 0 is expected only if the subject gained nothing up to that
// trim, and behind a fence: NATS must find that trim still the last, however long this process has paused.
func (l *Ledger) expect(ctx context.Context, trim *ledger.Commit, draft ledger.Draft) (e expectation, err error) {
	if !l.Purgeable() || draft.Topic == ledger.TrimTopic {
		return expectation{own: draft.After.Sequence, guard: draft.Guard}, nil
	}
	end := func(topic string, sequence, unused uint64) (uint64, error) {
		if held, err := l.inNATS(ctx, trim, sequence); held || err != nil {
			return sequence, err
		}
		e.fence = fence(trim)
		return 0, l.unmoved(ctx, trim, draft.Namespace, topic, max(sequence, unused))
	}
	if e.own, err = end(draft.Topic, draft.After.Sequence, draft.Unused); err == nil && draft.Guard != nil {
		e.guard = &ledger.Guard{Subject: draft.Guard.Subject}
		e.guard.Sequence, err = end(ledger.AuthorityTopic, draft.Guard.Sequence, 0)
	}
	return e, err
}

// inNATS is false for 0, and for a sequence that has been purged.
func (l *Ledger) inNATS(ctx context.Context, trim *ledger.Commit, sequence uint64) (bool, error) {
	if sequence > through(trim) || sequence <= l.purged.Load() {
		return sequence > through(trim), nil
	}
	purged, err := l.Purged(ctx)
	if err != nil {
		return false, errUnavailable
	}
	l.purged.Store(purged)
	return sequence > purged, nil
}

// unmoved gives ErrConflict if a subject has a commit after a sequence that a trim covers. NATS itself finds any later one.
func (l *Ledger) unmoved(ctx context.Context, trim *ledger.Commit, namespace, topic string, after uint64) error {
	if after >= through(trim) {
		return nil
	}
	if head, _ := l.headOf(namespace, topic); head.Number > 0 {
		if after < head.Sequence && head.Sequence <= through(trim) {
			return ErrConflict
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpFor)
	defer cancel()
	for _, err := range l.history(ctx, trim, selection{namespace, topic, through(trim)}, after) {
		if err != nil {
			return err
		}
		return ErrConflict
	}
	return nil
}

// fence expects a trim, or none, to be the last. A cluster lets one expectation at a time be in flight for each
// spelling of a subject, so it spells the trims' in one of many ways, and runs need not start one after another.
func fence(trim *ledger.Commit) *ledger.Guard {
	tokens := strings.Split(ledger.TrimSubject, ".")
	for i, token := range tokens {
		if token == "x" && rand.IntN(2) == 0 { //nolint:gosec // it only spreads load
			tokens[i] = "*"
		}
	}
	guard := &ledger.Guard{Subject: strings.Join(tokens, ".")}
	if trim != nil {
		guard.Sequence = trim.Sequence
	}
	return guard
}

// awaitTrim lets the views reach a trim that may be why a commit was refused.
func (l *Ledger) awaitTrim(ctx context.Context) error {
	trim, _ := l.newestTrim(ctx) // if NATS is away, so is the next try's answer
	if trim == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, appendFor)
	defer cancel()
	return l.Await(ctx, trim.Sequence)
}
