package erasure

import (
	"context"
	"iter"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
)

// cachedEnds spares an export or a stream from reading a run again for each of its payloads.
const cachedEnds = 1024

// clockSkew is how far ahead the clock of the replica that erases may be.
const clockSkew = 10 * time.Second

// Read gives a topic's commits after a sequence.
type Read = func(ctx context.Context, namespace, topic string, after uint64) iter.Seq2[*ledger.Commit, error]

// Due gives a function that reports whether a run's retained payload has had its time. That reads
// the ledger only for a run that has ended, and began more than its period ago.
func (v *View) Due(read Read) func(context.Context, *ledgerv1.Payload) (bool, error) {
	return v.dueWithin(0, read)
}

// Erased gives a function that reports whether any replica may have erased a stored payload. One that is missing otherwise is lost.
// sync brings the view up to date: a deletion is recorded before its bytes go.
func (v *View) Erased(read Read, sync func(context.Context) (uint64, error)) func(context.Context, *ledgerv1.Payload) (bool, error) {
	due := v.dueWithin(clockSkew, read)
	return func(ctx context.Context, ref *ledgerv1.Payload) (bool, error) {
		if payload.Expired(ref, time.Now().Add(clockSkew)) {
			return true, nil
		}
		if _, err := sync(ctx); err != nil {
			return false, err
		}
		owner := ref.Folder
		if r, ok := payload.ParseRetained(owner); ok {
			owner = r.ID
		}
		if v.Requested(owner) || !ref.Retained {
			return v.Requested(owner), nil
		}
		return due(ctx, ref)
	}
}

func (v *View) dueWithin(early time.Duration, read Read) func(context.Context, *ledgerv1.Payload) (bool, error) {
	ends, _ := lru.New[string, time.Time](cachedEnds) // fails only for a size below 1
	return func(ctx context.Context, ref *ledgerv1.Payload) (bool, error) {
		r, ok := payload.ParseRetained(ref.Folder)
		if !ok || time.Now().Add(early).Before(r.Due) || v.Running(r.ID) {
			return false, nil
		}
		ended, known := ends.Get(r.ID)
		if !known {
			var err error
			if ended, err = endOf(read(ctx, r.Namespace, ledger.RunTopic(r.ID), 0)); ended.IsZero() {
				return false, err
			}
			ends.Add(r.ID, ended)
		}
		return !time.Now().Add(early).Before(ended.Add(r.Period)), nil
	}
}

// endOf gives zero for a run that has not ended.
func endOf(run iter.Seq2[*ledger.Commit, error]) (time.Time, error) {
	for commit, err := range run {
		if err != nil {
			return time.Time{}, err
		}
		if slices.ContainsFunc(commit.Events, ledger.EndsRun) {
			return commit.Time.AsTime(), nil
		}
	}
	return time.Time{}, nil
}
