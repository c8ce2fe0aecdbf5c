package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
)

// clockSkew allows for commits carrying their authors' clocks.
const clockSkew = time.Minute

// journal lists the commits that a snapshot must keep: all but those known to be obsolete.
type journal struct {
	grants   *grant.Tree
	subjects map[string]*subject
	// holds has when each held call outside a run expires.
	holds map[string]time.Time
}

type subject struct {
	entries []*entry
	// log is set if only the last commit matters, and those of held calls.
	log bool
	// started is set for a run.
	started *ledgerv1.RunStarted
}

type entry struct {
	sequence, number uint64
	// makes lists the grants that the commit creates.
	makes []string
	// gives is set if the commit only gives something to these grants. It is obsolete once they are gone.
	gives []string
	// changes is set if the commit only changes or ends these grants. It is obsolete once no commit that is kept makes them.
	changes []string
	// holds lists the held calls whose arguments or decisions it has.
	holds []string

	// unsaved is nil once the snapshot on disk has the commit, at offset. Store.disk guards both.
	unsaved *ledger.Commit
	offset  int64
}

func newJournal(grants *grant.Tree) *journal {
	return &journal{grants: grants, subjects: map[string]*subject{}, holds: map[string]time.Time{}}
}

// add takes the commit's offset in the snapshot on disk, or 0.
func (j *journal) add(commit *ledger.Commit, offset int64) {
	at := ledger.Subject(commit.Namespace, commit.Topic)
	_, isRun := commit.Run()
	s := j.subjects[at]
	switch {
	case s == nil && isRun && commit.Number > 1: // a late commit of a settled run
		return
	case s == nil:
		s = &subject{log: isLog(commit.Topic)}
		j.subjects[at] = s
	case s.log && s.entries[len(s.entries)-1].holds == nil:
		s.entries = s.entries[:len(s.entries)-1]
	}
	if isRun && s.started == nil && len(commit.Events) > 0 {
		s.started = commit.Events[0].GetRunStarted()
	}
	if isRun && ledger.Settles(s.started, commit) {
		delete(j.subjects, at)
		return
	}
	e := &entry{
		sequence: commit.Sequence, number: commit.Number, offset: offset,
		makes: made(commit), gives: onlyAbout(commit, given), changes: onlyAbout(commit, changed),
	}
	if s.log {
		e.holds = j.noteHolds(commit)
	}
	if offset == 0 { // without its parsed form, which is several times the size
		e.unsaved = &ledger.Commit{Sequence: commit.Sequence, Body: commit.Body, Attachments: commit.Attachments, Traceparent: commit.Traceparent}
	}
	s.entries = append(s.entries, e)
}

func isLog(topic string) bool {
	return strings.HasPrefix(topic, ledger.ToolKind+".") || strings.HasPrefix(topic, ledger.ChannelKind+".") || topic == ledger.TrimTopic
}

func (j *journal) noteHolds(commit *ledger.Commit) (ids []string) {
	for _, event := range commit.Events {
		if held := event.GetCallHeld(); held != nil {
			j.holds[held.ApprovalId] = held.ExpiresAt.AsTime()
		}
		if id := cmp.Or(event.GetCallHeld().GetApprovalId(), event.GetCallDecided().GetApprovalId()); id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

func made(commit *ledger.Commit) (ids []string) {
	for _, e := range commit.Events {
		id := cmp.Or(e.GetEntityRegistered().GetGrantId(), e.GetTokenDerived().GetGrantId(), e.GetEnvelopeIssued().GetEnvelopeId())
		if e.GetRunStarted() != nil {
			id, _ = commit.Run()
		}
		if id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// given never names an event that takes something away, so dropping one cannot widen authority.
func given(e *ledgerv1.Event) string {
	if registered := e.GetEntityRegistered(); registered.GetEntity() != nil && registered.Entity.Issuer == "" {
		return registered.GrantId // a person's stays, since the tree remembers their standing
	}
	return cmp.Or(e.GetTokenDerived().GetGrantId(), e.GetRdidIssued().GetGrantId())
}

// changed names the grant of an event that does nothing if the tree lacks that grant.
func changed(e *ledgerv1.Event) string {
	return cmp.Or(e.GetGrantRevoked().GetGrantId(), e.GetRdidRevoked().GetGrantId(), e.GetTokenRotated().GetGrantId(), e.GetScopeChanged().GetGrantId())
}

// onlyAbout gives the grant of each event, or nil if one has none.
func onlyAbout(commit *ledger.Commit, grantOf func(*ledgerv1.Event) string) (ids []string) {
	for _, event := range commit.Events {
		id := grantOf(event)
		if id == "" {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}

// compact drops the commits that are obsolete at the ledger's time, and gives the rest in ledger order.
func (j *journal) compact(now time.Time) (kept []*entry) {
	for id, expires := range j.holds {
		if now.After(expires.Add(clockSkew)) {
			delete(j.holds, id)
		}
	}
	j.drop(func(s *subject, e *entry) bool {
		if s.log {
			return !slices.ContainsFunc(e.holds, func(id string) bool { return !j.holds[id].IsZero() })
		}
		return e.gives != nil && !slices.ContainsFunc(e.gives, j.grants.Has)
	})
	made := map[string]bool{}
	for _, s := range j.subjects {
		for _, e := range s.entries {
			for _, id := range e.makes {
				made[id] = true
			}
		}
	}
	j.drop(func(_ *subject, e *entry) bool {
		return e.changes != nil && !slices.ContainsFunc(e.changes, func(id string) bool { return made[id] })
	})
	for _, s := range j.subjects {
		kept = append(kept, s.entries...)
	}
	slices.SortFunc(kept, func(a, b *entry) int { return cmp.Compare(a.sequence, b.sequence) })
	return kept
}

// drop never drops a subject's last commit.
func (j *journal) drop(obsolete func(*subject, *entry) bool) {
	for _, s := range j.subjects {
		head := s.entries[len(s.entries)-1]
		s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return e != head && obsolete(s, e) })
	}
}
