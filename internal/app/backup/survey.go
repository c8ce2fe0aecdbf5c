package backup

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
)

// damage is an error in a copy of the ledger, as opposed to one in reaching it.
type damage struct{ error }

func errLacks(sequence uint64) error {
	return damage{fmt.Errorf("ledger message %d is missing", sequence)}
}

// survey sums up a ledger as it is read.
type survey struct {
	// checkpointers each compare it with one checkpoint.
	checkpointers []*audit.Checkpointer
	chains        audit.Chains
	// after is where the reading began, and trim is the last that it met.
	after, trim *ledgerv1.LedgerTrimmed
	// operator is the operator's grant, which ties it to a key file.
	operator string
	sequence uint64
	last     *ledger.Commit
	// erased has a hash of each folder of payloads that was deleted.
	erased map[uint64]bool
	seed   maphash.Seed
}

// newSurvey begins after a trim, or with nil at the first message. No checkpoint from before that trim passes.
func newSurvey(after *ledgerv1.LedgerTrimmed, held ...audit.Checkpoint) *survey {
	s := &survey{chains: audit.Chains{}, after: after, sequence: after.GetThrough(), erased: map[uint64]bool{}, seed: maphash.MakeSeed()}
	for _, checkpoint := range held {
		c := audit.NewCheckpointer(checkpoint)
		if s.checkpointers = append(s.checkpointers, c); after != nil {
			c.Restore(treeAt(after))
		}
	}
	return s
}

func treeAt(trim *ledgerv1.LedgerTrimmed) audit.Tree {
	tree := audit.Tree{Size: int64(trim.GetSize())} //nolint:gosec // a count of commits
	for _, peak := range trim.GetPeaks() {
		var hash tlog.Hash
		copy(hash[:], peak)
		tree.Peaks = append(tree.Peaks, hash)
	}
	return tree
}

func (s *survey) checkpoint() audit.Checkpoint { return s.checkpointers[0].Checkpoint() }

func (s *survey) summary(chunks int64) Summary {
	summary := Summary{Commits: s.checkpoint().Size, Epoch: s.checkpoint().Epoch, Chunks: chunks, Trimmed: s.trim.GetThrough()}
	if s.last != nil {
		summary.Until = s.last.Time.AsTime()
	}
	return summary
}

// take adds the next message. It gives damage, and adds nothing, if no service could follow it.
func (s *survey) take(m message) error {
	if m.Sequence != s.sequence+1 {
		return errLacks(s.sequence + 1)
	}
	commit, err := m.commit()
	if err != nil {
		return err
	}
	if commit != nil {
		if !s.chains.Extend(commit, s.after != nil) {
			return damage{fmt.Errorf("ledger message %d does not follow the one before it in its hash chain", m.Sequence)}
		}
		s.apply(commit)
	}
	s.sequence++
	return nil
}

func (s *survey) apply(commit *ledger.Commit) {
	s.last = commit
	for _, c := range s.checkpointers {
		c.Apply(commit)
	}
	for _, event := range commit.Events {
		switch e := event.Body.(type) {
		case *ledgerv1.Event_EntityRegistered:
			if commit.Namespace == ledger.Root && e.EntityRegistered.GetEntity().GetName() == grant.Operator {
				s.operator = e.EntityRegistered.GrantId
			}
		case *ledgerv1.Event_LedgerTrimmed:
			s.trim = e.LedgerTrimmed
		}
	}
	s.noteDeletions(commit)
}

func (s *survey) noteDeletions(commit *ledger.Commit) {
	for _, e := range commit.Events {
		if folder := cmp.Or(e.GetPayloadDeleted().GetFolder(), e.GetPayloadErased().GetFolder()); folder != "" {
			s.erased[maphash.String(s.seed, "payload."+folder)] = true
		}
	}
}

// deleted reports whether a payload's chunk is in a folder whose deletion the ledger records.
func (s *survey) deleted(subject string) bool {
	for i, c := range subject {
		if c == '.' && s.erased[maphash.String(s.seed, subject[:i])] {
			return true
		}
	}
	return false
}

// commit gives nil for a barrier.
func (m message) commit() (*ledger.Commit, error) {
	commit, err := ledger.Decode(m.Subject, m.Sequence, "", m.Data)
	if err != nil && !errors.Is(err, ledger.ErrNewerFormat) {
		return nil, damage{err}
	}
	return commit, err
}
