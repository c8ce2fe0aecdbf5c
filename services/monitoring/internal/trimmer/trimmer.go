// Package trimmer moves the ledger's old commits out of NATS.
//
//   - A trim is checked, indexed, recorded and then purged. Each step may be repeated, and only the record decides.
//   - So any number of replicas may trim, pause or crash, with no lease, and any of them finishes a recorded trim.
package trimmer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// purgeFor bounds a purge, since NATS does not answer a user who may not purge. The next round goes on with it.
const purgeFor = 30 * time.Second

// Trimmer is one replica's.
type Trimmer struct {
	Ledger  *ledgerstore.Ledger
	Archive *archive.Archive
	// Keep is how long a commit stays in NATS.
	Keep time.Duration
	// Prove gives an error unless the record's checkpoint begins with a tree.
	Prove func(audit.Checkpoint) error
	// Covered gives the last commit that every service's shared snapshot has.
	Covered func(context.Context) (uint64, error)
	// Dial connects as the NATS user that may purge.
	Dial func() (*nats.Conn, error)
	Log  *slog.Logger
}

// Blocked says what keeps old commits in NATS.
type Blocked struct {
	// Cause is one of package metrics' causes.
	Cause string
	Err   error
}

func (b Blocked) Error() string { return b.Err.Error() }

// Run trims until ctx ends. After each round it reports what blocked it, or "".
func (t *Trimmer) Run(ctx context.Context, report func(cause string)) {
	for last := ""; backoff.Sleep(ctx, min(t.Keep/4, time.Minute)) == nil; {
		var blocked Blocked
		for more := true; more; {
			var err error
			if more, err = t.Trim(ctx); err != nil && !errors.As(err, &blocked) {
				blocked = Blocked{metrics.ByLedger, err}
			}
		}
		if blocked.Cause != "" && blocked.Cause != last && ctx.Err() == nil {
			t.Log.WarnContext(ctx, "old commits stay in NATS for now", "cause", blocked.Cause, "error", blocked.Err)
		}
		last = blocked.Cause
		report(last)
	}
}

// Trim makes one trim, if any is due, and reports whether another is.
func (t *Trimmer) Trim(ctx context.Context) (more bool, err error) {
	previous := t.Ledger.Trimmed()
	archived, err := t.Archive.End(ctx)
	if err == nil && archived < previous.Trim().GetThrough() {
		err = fmt.Errorf("the archive ends at message %d, and the last trim left it %d", archived, previous.Trim().Through)
	}
	if err != nil {
		return false, Blocked{metrics.ByArchive, err}
	}
	if err := t.purge(ctx); err != nil { // first, so that no trim is recorded while none can be carried out
		return false, err
	}
	limit, err := t.limit(ctx, archived)
	if err != nil {
		return false, err
	}
	due, err := t.check(ctx, previous.Trim(), limit)
	if err != nil {
		return false, err
	}
	if due.worthTrimming {
		if err := t.record(ctx, previous, due); err != nil {
			return false, err
		}
		if err := t.purge(ctx); err != nil {
			return false, err
		}
	}
	return due.more, due.blocked
}

// record does nothing if another replica has trimmed since previous.
func (t *Trimmer) record(ctx context.Context, previous *ledger.Commit, due checked) error {
	trim, err := t.Archive.Index(ctx, previous.Trim(), due.through)
	if err != nil {
		return archiveFailed(err)
	}
	trim.Size = uint64(due.tree.Size)
	for _, peak := range due.tree.Peaks {
		trim.Peaks = append(trim.Peaks, peak[:])
	}
	_, err = t.Ledger.Write(ctx, ledger.Root, ledger.TrimTopic, func() (entry ledger.Entry, _ error) {
		if t.Ledger.Trimmed().Trim().GetThrough() == previous.Trim().GetThrough() {
			entry.Events = []*ledgerv1.Event{{Actor: ledger.ServiceActor("monitoring", ""), Body: &ledgerv1.Event_LedgerTrimmed{LedgerTrimmed: trim}}}
		}
		return entry, nil
	})
	return err
}

// purge carries out the last recorded trim, unless that has been done.
func (t *Trimmer) purge(ctx context.Context) error {
	through := t.Ledger.Trimmed().Trim().GetThrough()
	if purged, err := t.Ledger.Purged(ctx); err != nil || purged >= through {
		return err
	}
	nc, err := t.Dial()
	if err == nil {
		defer nc.Close()
		ctx, cancel := context.WithTimeout(ctx, purgeFor)
		defer cancel()
		err = ledgerstore.Purge(ctx, nc)
	}
	if err != nil {
		return Blocked{metrics.ByPurge, fmt.Errorf("%w; check nats.trimmer_credentials_file, and that NATS has the nats.conf that names that user", err)}
	}
	t.Log.DebugContext(ctx, "trimmed the ledger", "through", through)
	return nil
}

func archiveFailed(err error) error {
	if errors.Is(err, archive.ErrDamaged) {
		return Blocked{metrics.ByCopy, err}
	}
	return Blocked{metrics.ByArchive, err}
}
