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

// mostFenced bounds a process's lone batches behind a fence. NATS takes 50 batches at once, and one server makes files for each.
const mostFenced = 8

// publishAlone sends one commit, in an atomic batch if it has authority's guard or a trim's fence.
func (l *Ledger) publishAlone(ctx context.Context, msg *nats.Msg, guard, fence *ledger.Guard) (uint64, error) {
	if guard == nil && fence == nil {
		return l.publish(ctx, msg)
	}
	turn := l.fencing
	if guard != nil {
		// A cluster refuses writes to a subject while an expectation on it is in flight.
		// One at a time leaves gaps, so that guarded commits cannot keep a revocation out.
		shared, _ := l.guarding.LoadOrStore(guard.Subject, semaphore.NewWeighted(1))
		turn = shared.(*semaphore.Weighted)
	}
	waiting, cancel := context.WithTimeout(ctx, appendFor)
	defer cancel()
	if err := turn.Acquire(waiting, 1); err != nil {
		return 0, err
	}
	defer turn.Release(1)
	return l.publishBatch(ctx, []*nats.Msg{msg}, guard, fence)
}

func barriers(guards []*ledger.Guard) (msgs []*nats.Msg) {
	for _, guard := range guards {
		if guard != nil {
			barrier := nats.NewMsg(barrierSubject)
			barrier.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, guard.Subject)
			barrier.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(guard.Sequence, 10))
			msgs = append(msgs, barrier)
		}
	}
	return msgs
}

// unexpected reports that NATS stored nothing, because a subject did not end where it was expected to.
func unexpected(err error) bool {
	const wrongSequence, inFlight = 10071, 10164
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == wrongSequence || api.ErrorCode == inFlight)
}
