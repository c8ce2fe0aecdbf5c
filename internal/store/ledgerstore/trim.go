package ledgerstore

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/store/ledger"
)

// NATS takes no write while it purges, so a purge goes in steps, with a pause after each.
const (
	purgeStep  = 5_000
	purgePause = 20 * time.Millisecond
)

// LastTrim gives the commit that records the newest trim, or nil if there has been none.
func LastTrim(ctx context.Context, js jetstream.JetStream) (*ledger.Commit, error) {
	sequence, data, err := lastOf(ctx, js, ledger.TrimSubject)
	if err != nil {
		return nil, err
	}
	return ledger.Decode(ledger.TrimSubject, sequence, "", data)
}

// Trimmed gives the commit of the newest trim that the views have seen, or nil.
func (l *Ledger) Trimmed() *ledger.Commit { return l.trimmed.Load() }

// newestTrim may be ahead of the views. A purge follows its record, so NATS held all that
// comes after this trim throughout any read that ended before the call.
func (l *Ledger) newestTrim(ctx context.Context) (*ledger.Commit, error) {
	if !l.Purgeable() {
		return nil, nil
	}
	known := l.Trimmed()
	newest, err := LastTrim(ctx, l.reader)
	if through(known) > through(newest) { // a deposed leader has answered
		return known, err
	}
	return newest, err
}

func through(trim *ledger.Commit) uint64 { return trim.Trim().GetThrough() }

// Purged gives the sequence up to which NATS has purged.
func (l *Ledger) Purged(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	stream, err := l.reader.Stream(ctx, Stream)
	if err != nil {
		return 0, err
	}
	return max(stream.CachedInfo().State.FirstSeq, 1) - 1, nil
}

// Purge removes from NATS what its newest recorded trim covers, and so can remove nothing else. It may be repeated.
func Purge(ctx context.Context, nc *nats.Conn) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return err
	}
	trim, err := LastTrim(ctx, js)
	for first := stream.CachedInfo().State.FirstSeq; err == nil && trim != nil && first <= through(trim); {
		first = min(first+purgeStep, through(trim)+1)
		if err = stream.Purge(ctx, jetstream.WithPurgeSequence(first)); err != nil {
			return fmt.Errorf("purge the ledger: %w", err)
		}
		err = backoff.Sleep(ctx, purgePause)
	}
	return err
}
