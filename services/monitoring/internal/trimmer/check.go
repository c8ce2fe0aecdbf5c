package trimmer

import (
	"context"
	"fmt"
	"iter"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
)

// mostCommits bounds one trim, so that a long backlog frees NATS as it goes.
const mostCommits = 500_000

// limit is how far a trim may go, and what stops it there.
type limit struct {
	through uint64
	cause   string
}

func (t *Trimmer) limit(ctx context.Context, archived uint64) (limit, error) {
	least := limit{archived, metrics.ByArchive}
	covered, err := t.Covered(ctx)
	if err != nil {
		return least, Blocked{metrics.BySnapshots, err}
	}
	if covered <= least.through { // a snapshot's last commit stays, since a start compares it with the ledger's
		least = limit{max(covered, 1) - 1, metrics.BySnapshots}
	}
	queues, err := t.Ledger.QueuePositions(ctx)
	if err != nil {
		return least, Blocked{metrics.ByWebhook, err}
	}
	for _, acknowledged := range queues {
		if acknowledged < least.through {
			least = limit{acknowledged, metrics.ByWebhook}
		}
	}
	return least, nil
}

// checked is the commits after the last trim that are old enough, and whose copy is right.
type checked struct {
	through uint64
	tree    audit.Tree
	// worthTrimming is false if they only record trims, since an idle ledger would then be trimmed for ever.
	worthTrimming bool
	// more is set if others are due, and blocked if others are old enough and must stay.
	more    bool
	blocked error
}

// check reads the copy back beside the ledger, and proves it against the checkpoint, from where the last trim's proof ended.
func (t *Trimmer) check(ctx context.Context, previous archive.Trim, upTo limit) (due checked, err error) {
	due.tree.Size = int64(previous.GetSize())
	for _, peak := range previous.GetPeaks() {
		due.tree.Peaks = append(due.tree.Peaks, tlog.Hash(peak))
	}
	copies, stop := iter.Pull2(t.Archive.Messages(ctx, previous.GetThrough(), upTo.through))
	defer stop()
	seen, cutoff := t.Ledger.Sequence(), time.Now().Add(-t.Keep)
	for commit, err := range t.Ledger.ReadTo(ctx, ledger.AnyNamespace, ledger.AnyTopic, previous.GetThrough(), seen) {
		if err != nil {
			return due, err
		}
		if commit.Time.AsTime().After(cutoff) {
			break
		}
		if commit.Sequence > upTo.through {
			if upTo.cause == metrics.BySnapshots && commit.Sequence == upTo.through+1 { // their last commit, which always stays
				continue
			}
			due.blocked = Blocked{upTo.cause, fmt.Errorf("it has not got past ledger message %d", commit.Sequence)}
			break
		}
		if due.more = due.tree.Size-int64(previous.GetSize()) == mostCommits; due.more {
			break
		}
		m, err, _ := copies()
		if err != nil {
			return due, archiveFailed(err)
		}
		copied, err := t.compare(ctx, m, commit)
		if err != nil {
			return due, err
		}
		due.tree.Add(copied, nil)
		due.through, due.worthTrimming = commit.Sequence, due.worthTrimming || commit.Trim() == nil
	}
	if due.worthTrimming {
		if err := t.Prove(due.tree.Checkpoint()); err != nil {
			return due, Blocked{metrics.ByCopy, fmt.Errorf("the archive's messages %d to %d do not match the checkpoint: %w", previous.GetThrough()+1, due.through, err)}
		}
	}
	return due, nil
}

// compare covers what the checkpoint does not: a copy's sequence, and the payloads that ride with it.
func (t *Trimmer) compare(ctx context.Context, m archive.Message, commit *ledger.Commit) (*ledger.Commit, error) {
	copied, _ := ledger.Decode(m.Subject, m.Sequence, m.Traceparent, m.Data)
	if copied != nil && m.Sequence == commit.Sequence && !hasPayloads(copied, commit) {
		// Another replica may have erased one since the commit was read.
		if _, err := t.Ledger.Sync(ctx); err != nil {
			return nil, err
		}
		var err error
		if commit, err = t.Ledger.At(ctx, commit.Sequence); err != nil {
			return nil, err
		}
	}
	if copied == nil || m.Sequence != commit.Sequence || !hasPayloads(copied, commit) {
		return nil, Blocked{metrics.ByCopy, fmt.Errorf("the archive's copy of ledger message %d differs", commit.Sequence)}
	}
	return copied, nil
}

// hasPayloads takes no notice of those that are erased, which have no data.
func hasPayloads(copied, commit *ledger.Commit) bool {
	for _, a := range commit.Attachments {
		if len(a.Data) > 0 && len(copied.Inline(a.Digest)) == 0 {
			return false
		}
	}
	return true
}
