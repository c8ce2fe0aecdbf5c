package ledgerstore

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/remit/remit/internal/store/ledger"
)

// Guard must be taken before the grant tree is read: if the tree is already past it, the append conflicts.
func (l *Ledger) Guard(namespace string) *ledger.Guard {
	subject := ledger.Subject(namespace, ledger.AuthorityTopic)
	l.mu.Lock()
	defer l.mu.Unlock()
	return &ledger.Guard{Subject: subject, Sequence: l.heads[subject].Sequence}
}

// publishGuarded sends a commit in an atomic batch, since a message can expect only one subject's
// last sequence. Each guard is expected by an empty barrier. If inTurn is set, the first is authority's.
func (l *Ledger) publishGuarded(ctx context.Context, guards []ledger.Guard, inTurn bool, msg *nats.Msg) (uint64, error) {
	if inTurn {
		// A cluster refuses writes to a subject while an expectation on it is in flight.
		// One at a time leaves gaps, so that guarded commits cannot keep a revocation out.
		shared, _ := l.guarding.LoadOrStore(guards[0].Subject, semaphore.NewWeighted(1))
		turn := shared.(*semaphore.Weighted)
		if err := turn.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer turn.Release(1)
	}
	var batch []*member
	for _, guard := range guards {
		barrier := nats.NewMsg(barrierSubject)
		barrier.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, guard.Subject)
		barrier.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(guard.Sequence, 10))
		batch = append(batch, &member{msg: barrier})
	}
	first, err := l.publishBatch(ctx, append(batch, &member{msg: msg}))
	return first + uint64(len(guards)), err
}

// unexpected reports that NATS stored nothing, because a subject did not end where it was expected to.
func unexpected(err error) bool {
	const wrongSequence, inFlight = 10071, 10164
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == wrongSequence || api.ErrorCode == inFlight)
}
