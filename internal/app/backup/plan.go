package backup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/audit"
)

// plan is the ledger that a restore would make, and where each part of it comes from.
type plan struct {
	*survey
	from  *origin
	parts []part
	// flaw is the damage at which it ends, if there is any.
	flaw error
	// holdsNewest is set if it has the present ledger's newest commit.
	holdsNewest bool
}

type part struct {
	*origin
	after, through uint64
}

var (
	errForked    = errors.New("it is another ledger")
	errNoArchive = errors.New("the ledger has been trimmed, so its older commits are in the archive alone: " +
		"give the gateway's config, which names that in retention.archive")
)

// plan takes from each origin in turn for as long as any can go on. The first decides which ledger it is.
func (r *restore) plan(origins ...*origin) (*plan, error) {
	origins = slices.DeleteFunc(origins, func(o *origin) bool { return o == nil })
	after := origins[0].Trim
	if after != nil && r.archived == nil {
		return nil, errNoArchive
	}
	// What lies before a trim is read only to be compared, or if the trim's own commit is lost.
	if !slices.ContainsFunc(r.checkpoints(), func(c audit.Checkpoint) bool { return 0 < c.Size && c.Size <= treeAt(after).Size }) {
		if p, err := r.planAfter(after, nil, origins); err != nil || p.trim.GetThrough() >= after.GetThrough() {
			return p, err
		}
	}
	return r.planAfter(nil, after, origins)
}

func (r *restore) checkpoints() []audit.Checkpoint {
	return []audit.Checkpoint{r.held, r.present.whole.checkpoint()}
}

// planAfter begins after one trim, or else reads the archive up to another.
func (r *restore) planAfter(skipped, read *ledgerv1.LedgerTrimmed, origins []*origin) (*plan, error) {
	p := &plan{survey: newSurvey(skipped, r.checkpoints()...), from: origins[0], holdsNewest: r.present.newest == nil}
	if read != nil {
		if err := r.checkArchived(read, p.survey); err != nil {
			return nil, err
		}
		p.parts = []part{{r.archived, 0, read.Through}}
	}
	for i, idle := 0, 0; idle < len(origins); i++ {
		o, before := origins[i%len(origins)], p.sequence
		err := p.extend(o, r.present)
		if _, damaged := errors.AsType[damage](err); damaged {
			p.flaw = cmp.Or(p.flaw, fmt.Errorf("in %s, %w", o.name, err))
		} else if err != nil && !errors.Is(err, errForked) {
			return nil, err
		}
		if idle++; p.sequence > before {
			p.parts, idle = append(p.parts, part{o, before, p.sequence}), 1
			if p.flaw = nil; err != nil {
				p.flaw = fmt.Errorf("in %s, %w", o.name, err)
			}
		}
	}
	return p, nil
}

// extend reads the last commit again first, and takes nothing from an origin that has another in its place.
func (p *plan) extend(o *origin, now *present) error {
	last, reached := p.last, p.sequence
	if last != nil {
		err := o.between(last.Sequence-1, reached)(func(m message) error {
			if commit, err := m.commit(); err == nil && (commit != nil) != (m.Sequence == last.Sequence) || commit != nil && !bytes.Equal(commit.Body, last.Body) {
				return errForked
			}
			return nil
		})
		if _, damaged := errors.AsType[damage](err); err != nil && !damaged {
			return err
		}
	}
	return o.ledger(reached)(func(m message) error {
		err := p.take(m)
		if err == nil && m.Sequence == now.newestSequence() {
			p.holdsNewest = p.last != nil && bytes.Equal(p.last.Body, now.newest.Body)
		}
		return err
	})
}

func (p *present) newestSequence() uint64 {
	if p.newest == nil {
		return 0
	}
	return p.newest.Sequence
}

// covers reports whether it has all that the present ledger has, or had.
func (p *plan) covers(now *present) bool {
	return p.holdsNewest && p.sequence >= now.unread && p.checkpointers[1].Passed()
}

// uses reports whether any of its ledger comes from an origin.
func (p *plan) uses(o *origin) bool {
	return slices.ContainsFunc(p.parts, func(part part) bool { return part.origin == o })
}

// messages gives what NATS is to hold: all that comes after the last trim.
func (p *plan) messages(each func(message) error) error {
	next := p.trim.GetThrough() + 1
	for _, part := range p.parts {
		if err := part.between(max(part.after, next-1), part.through)(func(m message) error {
			next++
			return each(m)
		}); err != nil {
			return err
		}
	}
	if next <= p.sequence {
		return fmt.Errorf("ledger message %d could not be read again", next)
	}
	return nil
}
