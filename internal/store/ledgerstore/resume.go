package ledgerstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/ledger"
)

// Reaches gives an error unless the ledger has no gaps, and holds a commit with
// this body at this sequence. Commits have random ids, so no other ledger does.
func (l *Ledger) Reaches(ctx context.Context, sequence uint64, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, appendFor)
	defer cancel()
	for {
		commit, err := l.find(ctx, sequence)
		switch {
		case commit != nil && bytes.Equal(commit.Body, body):
			return nil
		case err == nil:
			return fmt.Errorf("the ledger's message %d is another", sequence)
		case errors.Is(err, errGaps):
			return err
		case errors.Is(err, jetstream.ErrMsgNotFound), errors.Is(err, fault.ErrArchiveAway), fault.Reason(err) == fault.ReasonDataLoss,
			backoff.Sleep(ctx, stallAfter) != nil:
			return fmt.Errorf("read the ledger's message %d: %w", sequence, err)
		}
	}
}

var errGaps = errors.New("the ledger lacks some messages")

// find is one try at a sequence that the ledger may never have had. It gives nil for a message that is no commit.
func (l *Ledger) find(ctx context.Context, sequence uint64) (*ledger.Commit, error) {
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	trim, err := l.newestTrim(ctx)
	if err != nil {
		return nil, err
	}
	state := l.stream.CachedInfo().State
	if purged := max(state.FirstSeq, 1) - 1; purged > through(trim) || purged+state.Msgs != state.LastSeq {
		return nil, errGaps
	}
	if sequence <= through(trim) {
		return l.historyAt(ctx, sequence)
	}
	msg, err := l.stream.GetMsg(ctx, sequence)
	if err != nil {
		return nil, err
	}
	commit, _ := ledger.Decode(msg.Subject, sequence, "", msg.Data)
	return commit, nil
}

// Recall shows views a commit that was kept outside the stream. The last of
// every subject but the runs' must be recalled before SkipTo.
func (l *Ledger) Recall(commit *ledger.Commit, views ...ledger.View) {
	l.latest.Store(commit)
	l.epoch.Store(max(l.Epoch(), commit.Epoch))
	for _, view := range views {
		view(commit)
	}
	if commit.Trim() != nil && l.Purgeable() { // before its head moves, so that a writer who has that head has this too
		l.trimmed.Store(commit)
	}
	l.noteHead(commit)
}

// SkipTo makes Follow begin after a commit. Nothing may be waiting for the views yet.
func (l *Ledger) SkipTo(last *ledger.Commit) {
	l.Recall(last)
	l.progress.reach(last.Sequence)
}
