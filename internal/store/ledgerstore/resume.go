package ledgerstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/store/ledger"
)

// Reaches gives an error unless the stream has no gaps, and holds a commit with
// this body at this sequence. Commits have random ids, so no other ledger does.
func (l *Ledger) Reaches(ctx context.Context, sequence uint64, body []byte) error {
	if state := l.stream.CachedInfo().State; state.Msgs != state.LastSeq {
		return errors.New("the ledger lacks some messages")
	}
	ctx, cancel := context.WithTimeout(ctx, appendFor)
	defer cancel()
	for {
		asking, done := context.WithTimeout(ctx, publishFor)
		msg, err := l.stream.GetMsg(asking, sequence)
		done()
		if err == nil {
			if commit, _ := ledger.Decode(msg.Subject, sequence, "", msg.Data); commit != nil && bytes.Equal(commit.Body, body) {
				return nil
			}
			return fmt.Errorf("the ledger's message %d is another", sequence)
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) || backoff.Sleep(ctx, stallAfter) != nil {
			return fmt.Errorf("read the ledger's message %d: %w", sequence, err)
		}
	}
}

// Recall shows views a commit that was kept outside the stream. The last of
// every subject but the runs' must be recalled before SkipTo.
func (l *Ledger) Recall(commit *ledger.Commit, views ...ledger.View) {
	l.latest.Store(commit)
	l.epoch.Store(max(l.Epoch(), commit.Epoch))
	for _, view := range views {
		view(commit)
	}
	l.noteHead(commit)
}

// SkipTo makes Follow begin after a commit. Nothing may be waiting for the views yet.
func (l *Ledger) SkipTo(last *ledger.Commit) {
	l.Recall(last)
	l.progress.reach(last.Sequence)
}
