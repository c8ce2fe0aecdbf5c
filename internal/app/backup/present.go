package backup

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
)

// present is the ledger that a restore finds.
type present struct {
	*origin
	// whole covers it up to its first flaw, if it has one.
	whole *survey
	flaw  error
	// newest is the last commit that can be read, and unread is the last sequence that cannot.
	newest *ledger.Commit
	unread uint64
}

func inspect(o *origin) (*present, error) {
	p := &present{origin: o, whole: newSurvey(o.Trim, audit.Checkpoint{})}
	at := p.whole.sequence
	err := o.ledger(at)(func(m message) error {
		if m.Sequence > at+1 {
			p.unread = m.Sequence - 1
		}
		if at = m.Sequence; p.flaw == nil {
			if p.flaw = p.whole.take(m); p.flaw == nil {
				p.newest = p.whole.last
				return nil
			}
		}
		commit, err := m.commit()
		if _, damaged := errors.AsType[damage](err); damaged {
			p.unread, err = m.Sequence, nil
		}
		p.newest = cmp.Or(commit, p.newest)
		return err
	})
	if at < o.Last {
		p.unread, p.flaw = o.Last, cmp.Or(p.flaw, errLacks(at+1))
	}
	return p, err
}

// undone lists the events after a sequence that took authority away.
func (p *present) undone(after uint64) (string, error) {
	var lines strings.Builder
	err := p.ledger(after)(func(m message) error {
		if commit, _ := m.commit(); commit != nil && commit.Topic == ledger.AuthorityTopic {
			for _, event := range commit.Events {
				if what := taken(event); what != "" {
					fmt.Fprintf(&lines, "%s: %s %q\n", commit.Namespace, ledger.EventType(event), what)
				}
			}
		}
		return nil
	})
	return lines.String(), err
}

// taken names what an event revokes or may narrow, or gives "".
func taken(e *ledgerv1.Event) string {
	person := e.GetPersonBlocked().GetPerson()
	return cmp.Or(e.GetGrantRevoked().GetGrantId(), e.GetScopeChanged().GetGrantId(), e.GetRdidRevoked().GetRdid(),
		e.GetGroupDeleted().GetName(), e.GetGroupStored().GetName(), person.GetName(), person.GetSubject())
}
