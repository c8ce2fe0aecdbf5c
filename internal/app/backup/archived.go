package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
)

// IsArchive reports whether what is to be restored is named by a URL, and so is no backup.
func IsArchive(from string) bool { return strings.Contains(from, "://") }

// checkArchived reads what a trim left to the archive alone into a new survey, and compares that with the trim's tree.
func (r *restore) checkArchived(trim *ledgerv1.LedgerTrimmed, s *survey) error {
	if err := r.archived.between(0, trim.Through)(s.take); err != nil {
		return fmt.Errorf("read the trimmed commits: %w", err)
	}
	if !slices.Equal(s.checkpointers[0].Save().Peaks, treeAt(trim).Peaks) {
		return errNotItsArchive(trim)
	}
	return nil
}

func errNotItsArchive(trim *ledgerv1.LedgerTrimmed) error {
	return fmt.Errorf("the archive does not hold this ledger's messages up to %d, which were trimmed: name the right one in retention.archive", trim.Through)
}

// checkTrim makes sure that the archive can stand for what a plan leaves out of NATS. It reports whether the
// index must be made again: it is damaged, or later trims replaced it.
func (r *restore) checkTrim(ctx context.Context, p *plan) (reindex bool, err error) {
	switch {
	case p.trim == nil:
		return false, nil
	case r.archived == nil:
		return false, errNoArchive
	case r.archived.Last < p.trim.Through:
		return false, errNotItsArchive(p.trim)
	}
	if err = r.archive.CheckIndex(ctx, p.trim, func(*archive.Damage) { reindex = true }); err == nil && reindex {
		err = r.checkArchived(p.trim, newSurvey(nil, audit.Checkpoint{}))
	}
	if err == nil && p.operator == "" {
		p.operator, err = r.archivedOperator()
	}
	return reindex, err
}

// archivedOperator ties the archive to a key file. A ledger's first commit registers its operator.
func (r *restore) archivedOperator() (string, error) {
	s := newSurvey(nil)
	err := r.archived.ledger(0)(func(m message) error {
		if err := s.take(m); err != nil || s.last == nil {
			return err
		}
		return errEnough
	})
	if _, damaged := errors.AsType[damage](err); damaged || errors.Is(err, errEnough) {
		err = nil
	}
	return s.operator, err
}

// checkArchive forgets an archive that is another gateway's. If its payloads are wanted, they must all be whole:
// those that NATS did not get back would be taken for erased, and removed from the archive too.
func (r *restore) checkArchive(ctx context.Context, operator string, payloads bool) error {
	if r.archived == nil {
		return nil
	}
	owner, err := r.archivedOperator()
	if err != nil {
		return err
	}
	if owner != "" && owner != operator {
		r.archived = nil
		return nil
	}
	if !payloads {
		return nil
	}
	var damaged error
	err = r.archive.CheckPayloads(ctx, func(d *archive.Damage) { damaged = errors.Join(damaged, d) })
	if damaged != nil {
		return fmt.Errorf("%w. Nothing was changed: put a good copy back, or move the object out of the archive to do without its payloads", damaged)
	}
	return err
}

// readDeletions tells a plan of those among the trimmed commits that it skipped. An erasure can be trimmed before it has
// reached the archive's payloads. It goes on past damage, which must not keep what is lost from coming back.
func (r *restore) readDeletions(ctx context.Context, p *plan) error {
	for after, through := uint64(0), p.after.GetThrough(); after < through; {
		reached := through
		for m, err := range r.archive.Messages(ctx, after, through) {
			if d, damaged := errors.AsType[*archive.Damage](err); damaged {
				reached = d.Last
			} else if err != nil {
				return err
			} else if commit, _ := message(m).commit(); commit != nil {
				p.noteDeletions(commit)
			}
		}
		after = reached
	}
	return nil
}

// rewind sets aside what the gateway's archive has past the plan's end. The archive would otherwise refuse the new commits that take those sequences.
func (r *restore) rewind(ctx context.Context, p *plan) error {
	if r.archived == nil || r.address != r.Retention.Archive {
		return nil
	}
	end, whole, err := r.archive.Extent(ctx)
	if err != nil || whole && (end <= p.sequence || !r.acceptLoss) {
		return err
	}
	r.summary.SetAside = r.aside
	if err := r.archive.Rewind(ctx, min(end, p.sequence), p.trim, r.aside); err != nil {
		return fmt.Errorf("set aside the archive's later commits: %w", err)
	}
	return nil
}

// reindex gives a trim that is like another, but names a new index.
func (r *restore) reindex(ctx context.Context, old *ledgerv1.LedgerTrimmed) (*ledgerv1.LedgerTrimmed, error) {
	r.summary.SetAside = r.aside
	trim, err := r.archive.Reindex(ctx, old.Through, r.aside)
	if err != nil {
		return nil, fmt.Errorf("index the archive again: %w", err)
	}
	if bytes.Equal(trim.IndexDigest, old.IndexDigest) {
		return nil, nil
	}
	trim.Size, trim.Peaks = old.Size, old.Peaks
	return trim, nil
}
