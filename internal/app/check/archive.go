package check

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
)

// inArchive describes damage to the archive's copy of a message. The way out depends on whether NATS still has it.
func (r *reader) inArchive(damage error, sequence uint64) Finding {
	f := Finding{Part: PartArchive, Problem: damage.Error(), Sequence: sequence, Remedy: putBack}
	if d, ok := errors.AsType[*archive.Damage](damage); ok {
		f.Path = d.Object
	}
	if sequence > r.trim.GetThrough() {
		f.Remedy = archiveAgain
	}
	return f
}

// atEnd describes damage to the newest tail, which is named by its first sequence.
func (r *reader) atEnd(damage error) Finding {
	f := r.inArchive(damage, 0)
	if first, _ := strconv.ParseUint(path.Base(f.Path), 10, 64); first > r.trim.GetThrough() {
		f.Sequence, f.Remedy = first, archiveAgain
	}
	return f
}

func sameTree(tree audit.Tree, trim archive.Trim) bool {
	return uint64(tree.Size) == trim.Size && slices.EqualFunc(tree.Peaks, trim.Peaks, func(a tlog.Hash, b []byte) bool { return slices.Equal(a[:], b) })
}

// checkArchive reads what the ledger's own check has not: the copy of what NATS still holds, the index and the payloads.
// tree is the ledger's at the trim, and want is the ledger's at the archive's end.
func (c *checker) checkArchive(ctx context.Context, end uint64, tree, want audit.Tree) error {
	for commit, err := range c.archived(ctx, c.trim.GetThrough(), end) {
		if commit != nil {
			tree.Add(commit, nil)
		} else if err := c.note(err); err != nil {
			return err
		}
	}
	if !c.broken && end > c.trim.GetThrough() && tree.Checkpoint() != want.Checkpoint() {
		c.report(Finding{Part: PartArchive, Problem: archive.ErrForked.Error()})
	}
	advise := func(remedy string) func(*archive.Damage) {
		return func(d *archive.Damage) {
			c.report(Finding{Part: PartArchive, Problem: d.Error(), Path: d.Object, Remedy: remedy})
		}
	}
	if err := c.archive.CheckIndex(ctx, c.trim, advise(indexAgain)); err != nil {
		return err
	}
	return c.archive.CheckPayloads(ctx, advise(archiveAgain))
}
