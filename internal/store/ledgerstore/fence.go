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

// expect gives the sequence at which NATS must find a draft's subject, and what it must find of others.
//
// A purged subject ends at 0 again, whatever it held. So 0 is expected only if the subject gained nothing up to the
// last trim, and behind a fence: NATS must find that trim still the last, however long this process has paused.
func (l *Ledger) expect(ctx context.Context, draft ledger.Draft) (own uint64, guards []ledger.Guard, err error) {
	subject := ledger.Subject(draft.Namespace, draft.Topic)
	if own = draft.After.Sequence; draft.Guard != nil {
		guards = append(guards, *draft.Guard)
	}
	if !l.Purgeable() || subject == ledger.TrimSubject {
		return own, guards, nil
	}
	trim, fenced := l.Trimmed(), false
	if own, err = l.inNATS(ctx, trim, own); err != nil {
		return 0, nil, err
	}
	if fenced = own == 0; fenced {
		if err := l.unmoved(ctx, trim, draft.Namespace, draft.Topic, max(draft.After.Sequence, draft.Unused)); err != nil {
			return 0, nil, err
		}
	}
	if draft.Guard != nil {
		if guards[0].Sequence, err = l.inNATS(ctx, trim, draft.Guard.Sequence); err != nil {
			return 0, nil, err
		}
		if guards[0].Sequence == 0 {
			fenced, err = true, l.unmoved(ctx, trim, draft.Namespace, ledger.AuthorityTopic, draft.Guard.Sequence)
		}
	}
	if fenced {
		guards = append(guards, fence(trim))
	}
	return own, guards, err
}

// inNATS gives 0 in place of a sequence that has been purged.
func (l *Ledger) inNATS(ctx context.Context, trim *ledger.Commit, sequence uint64) (uint64, error) {
	if sequence > through(trim) {
		return sequence, nil
	}
	if sequence <= l.purged.Load() {
		return 0, nil
	}
	purged, err := l.Purged(ctx)
	if err != nil {
		return 0, errUnavailable
	}
	if l.purged.Store(purged); sequence <= purged {
		return 0, nil
	}
	return sequence, nil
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
func fence(trim *ledger.Commit) ledger.Guard {
	tokens := strings.Split(ledger.TrimSubject, ".")
	for i, token := range tokens {
		if token == "x" && rand.IntN(2) == 0 { //nolint:gosec // it only spreads load
			tokens[i] = "*"
		}
	}
	guard := ledger.Guard{Subject: strings.Join(tokens, ".")}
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
