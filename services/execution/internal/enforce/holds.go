package enforce

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
)

// Holds is the part of the fold that keeps held calls. The zero value is ready, and is safe for concurrent use.
//
// It forgets a hold that has expired, or whose grant, task or run has ended. It does not know all the
// ways in which the grant tree can change, so whoever shows or decides a hold must still ask the tree.
type Holds struct {
	mu   sync.RWMutex
	byID map[string]*Hold
	// byOwner and byRun have ids, by entity id and by run.
	byOwner, byRun index
}

type index map[string][]string

func (x index) remove(key, id string) {
	if x[key] = slices.DeleteFunc(x[key], func(other string) bool { return other == id }); len(x[key]) == 0 {
		delete(x, key)
	}
}

// Get gives the hold with this id, or nil.
func (s *Holds) Get(id string) *Hold {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}

// All gives every hold, in no order.
func (s *Holds) All() []*Hold {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.byID))
}

// OwnedBy gives the holds of all the grants below an entity, oldest first.
func (s *Holds) OwnedBy(entityID string) (holds []*Hold) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, id := range s.byOwner[entityID] {
		holds = append(holds, s.byID[id])
	}
	return holds
}

// Twin gives the hold that a call with this fingerprint joins, or nil. One that is spent has been answered, so a repeat is a new call.
func (s *Holds) Twin(entityID string, fingerprint []byte, now time.Time) *Hold {
	for _, h := range slices.Backward(s.OwnedBy(entityID)) {
		if bytes.Equal(h.Fingerprint, fingerprint) && h.SpentBy == "" && !h.Expired(now) {
			return h
		}
	}
	return nil
}

// apply folds in any event but a call and its return, at the fold's time.
func (s *Holds) apply(commit *ledger.Commit, event *ledgerv1.Event, now time.Time) {
	if len(s.byID) == 0 && event.GetCallHeld() == nil { // only the fold writes, so it may read with no lock
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	run, _ := commit.Run()
	switch {
	case event.GetCallHeld() != nil:
		s.hold(NewHold(commit, event), now)
	case event.GetCallDecided() != nil:
		if h := s.byID[event.GetCallDecided().ApprovalId]; h != nil && h.Namespace == commit.Namespace {
			s.byID[h.ApprovalId] = h.Decided(event, commit.Sequence)
		}
	case event.GetGrantRevoked() != nil:
		for _, h := range s.byID {
			if slices.Contains(h.DependsOn, event.GetGrantRevoked().GrantId) {
				s.forget(h)
			}
		}
	case event.GetEpochStarted() != nil: // the lost commits may have spent these
		for _, h := range s.byID {
			if h.State() == Approved {
				s.forget(h)
			}
		}
	case event.GetEnvelopeRetired() != nil:
		s.forgetInRun(run, func(h *Hold) bool { return h.GrantId == event.GetEnvelopeRetired().EnvelopeId })
	case ledger.EndsTask(event):
		s.forgetInRun(run, func(h *Hold) bool { return h.Task == event.Task })
	case ledger.EndsRun(event):
		s.forgetInRun(run, func(*Hold) bool { return true })
	}
}

// sweep forgets the holds that have expired. No result depends on it.
func (s *Holds) sweep(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.byID {
		if h.Expired(now) {
			s.forget(h)
		}
	}
}

func (s *Holds) hold(h *Hold, now time.Time) {
	if old := s.byID[h.Replaces]; old != nil && old.SpentBy == "" && old.Rejection == nil && !old.Expired(now) {
		for _, rule := range h.Rules {
			for _, a := range old.Approvals {
				if a.Rule == rule.Id && old.Has(rule) {
					h.Approvals = append(h.Approvals, a)
				}
			}
		}
		s.forget(old)
	}
	s.add(h)
}

func (s *Holds) add(h *Hold) {
	if s.byID == nil {
		s.byID, s.byOwner, s.byRun = map[string]*Hold{}, index{}, index{}
	}
	if others := s.byOwner[h.Owner.GetEntityId()]; len(others) > 0 {
		h.share(s.byID[others[len(others)-1]])
	}
	s.byID[h.ApprovalId] = h
	s.byOwner[h.Owner.GetEntityId()] = append(s.byOwner[h.Owner.GetEntityId()], h.ApprovalId)
	if h.Run != "" {
		s.byRun[h.Run] = append(s.byRun[h.Run], h.ApprovalId)
	}
}

func (s *Holds) forget(h *Hold) {
	delete(s.byID, h.ApprovalId)
	s.byOwner.remove(h.Owner.GetEntityId(), h.ApprovalId)
	s.byRun.remove(h.Run, h.ApprovalId)
}

func (s *Holds) forgetInRun(run string, ended func(*Hold) bool) {
	for _, id := range slices.Clone(s.byRun[run]) {
		if h := s.byID[id]; ended(h) {
			s.forget(h)
		}
	}
}

// usable reports whether a call may spend the approval that it names. One that names none needs none.
func (s *Holds) usable(namespace string, called *ledgerv1.ToolCalled, now time.Time) bool {
	if called.ApprovalId == "" {
		return true
	}
	h := s.Get(called.ApprovalId)
	return h != nil && h.Namespace == namespace && h.Tool == called.Tool && h.State() == Approved && h.SpentBy == "" && !h.Expired(now)
}

// spend uses up an approval that is usable.
func (s *Holds) spend(called *ledgerv1.ToolCalled) { s.pass(called.ApprovalId, "", called.CallId) }

// giveBack undoes spend, for a call that was not sent. It does nothing for a call that lost the approval to another.
func (s *Holds) giveBack(approvalID, callID string) { s.pass(approvalID, callID, "") }

func (s *Holds) pass(approvalID, from, to string) {
	if approvalID == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.byID[approvalID]; h != nil && h.SpentBy == from {
		next := *h
		next.SpentBy = to
		s.byID[approvalID] = &next
	}
}

// save gives the holds in an order from which restore rebuilds the indexes as they were.
func (s *Holds) save() (holds []*Hold) {
	for _, owner := range slices.Sorted(maps.Keys(s.byOwner)) {
		holds = append(holds, s.OwnedBy(owner)...)
	}
	return holds
}

func (s *Holds) restore(holds []*Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range holds {
		s.add(h)
	}
}
