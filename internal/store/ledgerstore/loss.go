package ledgerstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/store/ledger"
)

// Remedy tells an operator what to do about a ledger that has lost commits.
const Remedy = "Bring back NATS's data, or run `remit restore FILE` with a backup, or `remit restore --config CONFIG` if that names an archive; " +
	"`remit restore --accept-loss` goes on without what is lost, and ends every token"

// RestoringKey is in the stream's metadata from the start of a restore to its end.
const RestoringKey = "remit.restoring"

// ErrMissing means that the stream does not exist. It is never made again silently.
var ErrMissing = errors.New("the ledger is missing from NATS. If this is a new deployment, run `remit init`. " +
	"If not, it may have held a revocation. " + Remedy)

// ErrRestoring means that the stream may hold only a part of a backup.
var ErrRestoring = errors.New("a restore of the ledger is under way, or was interrupted: let it finish, or run the same command again")

// Restoring reports whether a restore had yet to finish when the ledger was opened.
func (l *Ledger) Restoring() bool { return l.stream.CachedInfo().Config.Metadata[RestoringKey] != "" }

// suspectLoss ends Follow if the stream no longer holds what the views have
// seen. They would otherwise skip the new commits that reuse those sequences.
func (l *Ledger) suspectLoss(seen uint64) {
	if l.clustered { // a node that is cut off, or recovering, shows an old ledger or none; only a barrier's sequence proves a loss
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), publishFor)
	defer cancel()
	stream, err := l.reader.Stream(ctx, Stream)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		l.lose(ErrMissing)
	case err == nil && stream.CachedInfo().State.LastSeq < seen:
		l.lose(errGoneBack(seen, stream.CachedInfo().State.LastSeq))
	}
}

func errGoneBack(from, to uint64) error {
	return fmt.Errorf("the ledger has gone back from message %d to %d, so it may have lost a revocation. %s", from, to, Remedy)
}

// recheckAfterOutages ends Follow if NATS comes back without the last commit seen
// before it went. The head alone would not show that once others have written.
func (l *Ledger) recheckAfterOutages(ctx context.Context, changes <-chan nats.Status) {
	for before := l.latest.Load(); ; {
		select {
		case <-ctx.Done():
			return
		case status, open := <-changes:
			if !open {
				return
			}
			if status == nats.RECONNECTING {
				before = l.latest.Load()
				continue
			}
		}
		for {
			lost, err := l.lostSince(ctx, before)
			if lost != nil {
				l.lose(lost)
			}
			if err == nil || backoff.Sleep(ctx, stallAfter) != nil {
				break
			}
		}
	}
}

// lostSince gives the loss, if NATS no longer has a commit that the views have seen.
func (l *Ledger) lostSince(ctx context.Context, seen *ledger.Commit) (lost, _ error) {
	if seen == nil {
		return nil, nil
	}
	if held, err := l.holds(ctx, seen); held || err != nil {
		return nil, err
	}
	return fmt.Errorf("NATS came back without ledger message %d, so it may have lost a revocation. %s", seen.Sequence, Remedy), nil
}

func (l *Ledger) holds(ctx context.Context, commit *ledger.Commit) (bool, error) {
	if _, err := l.head(); err != nil { // a cluster's answers count once it takes writes again
		l.suspectLoss(commit.Sequence)
		return false, err
	}
	for stored, err := range l.commits(ctx, selection{commit.Namespace, commit.Topic, commit.Sequence}, commit.Sequence-1) {
		return err == nil && stored.Id == commit.Id, err
	}
	_, err := l.head() // a server that is closing finds nothing either
	return false, err
}
