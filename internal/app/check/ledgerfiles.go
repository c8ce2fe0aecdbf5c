package check

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

var rootSubjects = []byte(ledger.Subject(ledger.Root, ""))

// ledgerFiles sums up the ledger's whole messages. It decodes only the root's few commits, so that a start stays quick.
type ledgerFiles struct {
	last uint64
	// gaps has the first and the last of each stretch of messages that is not there.
	gaps     [][2]uint64
	barriers []uint64
	epoch    uint32
	trim     *ledgerv1.LedgerTrimmed
}

func (l *ledgerFiles) visit(r natsd.Record) {
	if r.Sequence > l.last+1 {
		l.gaps = append(l.gaps, [2]uint64{l.last + 1, r.Sequence - 1})
	}
	l.last = r.Sequence
	if len(r.Data) == 0 {
		l.barriers = append(l.barriers, r.Sequence)
	}
	if !bytes.HasPrefix(r.Subject, rootSubjects) {
		return
	}
	if commit, _ := ledger.Decode(string(r.Subject), r.Sequence, "", r.Data); commit != nil { // following it reports any other
		l.epoch = max(l.epoch, commit.Epoch)
		l.trim = cmp.Or(commit.Trim(), l.trim)
	}
}

// losses gives what the ledger once had and now lacks. A torn last write is a loss only if the index or the checkpoint knows of it.
func (l *ledgerFiles) losses(stream *natsd.Stream, held audit.Checkpoint, data string) (losses []Finding) {
	trimmed, end := l.trim.GetThrough(), max(l.last, stream.Indexed)
	if slices.ContainsFunc(stream.Flaws, func(f natsd.Flaw) bool { return f.Kind == natsd.BadRecords && f.After == l.last }) {
		end = max(end, l.last+1)
	}
	for _, gap := range append(l.gaps, [2]uint64{l.last + 1, end}) {
		if first := max(gap[0], trimmed+1); first <= gap[1] {
			losses = append(losses, locate(lacking(first, gap[1]), stream, gap[0]-1))
		}
	}
	if len(losses) > 0 || stream.Config != nil && stream.Config.Metadata[ledgerstore.RestoringKey] != "" {
		return losses
	}
	trimmedBarriers, _ := slices.BinarySearch(l.barriers, trimmed+1)
	commits := int64(l.trim.GetSize()+l.last-trimmed) - int64(len(l.barriers)-trimmedBarriers)
	if commits < held.Size && l.epoch <= held.Epoch {
		problem := fmt.Sprintf("the ledger is behind its checkpoint: it has %d commits of %d (see %s)", commits, held.Size, filepath.Join(data, audit.Folder))
		return []Finding{locate(Finding{Part: PartLedger, Problem: problem, Sequence: l.last + 1, Remedy: restoreLedger}, stream, l.last)}
	}
	return nil
}

// locate adds what the damaged bytes after a message say, if there are any.
func locate(f Finding, stream *natsd.Stream, after uint64) Finding {
	for _, flaw := range stream.Flaws {
		if flaw.After == after && (flaw.Kind == natsd.BadRecords || flaw.Kind == natsd.TornWrite) {
			f.Path = filepath.Join(stream.Dir, flaw.File)
			return f.hurting(flaw.Subject)
		}
	}
	return f
}
