package enforce

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
)

// The states of a held call. They are public, and stored.
const (
	Pending  = "pending"
	Approved = "approved"
	Rejected = "rejected"
)

// Hold is a held call at one moment. It never changes: the fold replaces it with a copy.
type Hold struct {
	*ledgerv1.CallHeld
	Namespace string
	// Run and Task are set if an envelope made the call.
	Run, Task string
	Caller    *ledgerv1.Actor
	Labels    label.Set
	// Sequence is the commit that holds it, where small arguments are.
	Sequence uint64
	HeldAt   time.Time

	Approvals []Approval
	Rejection *Rejection
	// SpentBy is the call that has used the approval.
	SpentBy string
}

// NewHold reads a CALL_HELD.
func NewHold(commit *ledger.Commit, event *ledgerv1.Event) *Hold {
	h := &Hold{
		CallHeld: event.GetCallHeld(), Namespace: commit.Namespace, Task: event.Task,
		Caller: event.Actor, Labels: event.Labels, Sequence: commit.Sequence, HeldAt: commit.Time.AsTime(),
	}
	h.Run, _ = commit.Run()
	return h
}

// Approval is one person's, under one rule.
type Approval struct {
	Rule string
	By   *ledgerv1.Actor
}

// Rejection has a reason, in the commit at Sequence.
type Rejection struct {
	Rule     string
	By       *ledgerv1.Actor
	Reason   *ledgerv1.Payload
	Labels   label.Set
	Sequence uint64
}

// State gives Pending, Approved or Rejected.
func (h *Hold) State() string {
	switch {
	case h.Rejection != nil:
		return Rejected
	case h.Unmet() != nil:
		return Pending
	}
	return Approved
}

// Expired reports whether its time is up.
func (h *Hold) Expired(now time.Time) bool { return !now.Before(h.ExpiresAt.AsTime()) }

// Unmet gives the first rule that lacks its quorum, or nil.
func (h *Hold) Unmet() *ledgerv1.ApprovalRule {
	for _, rule := range h.Rules {
		if !h.Meets(rule) {
			return rule
		}
	}
	return nil
}

// Meets reports whether one of its rules has its quorum.
func (h *Hold) Meets(rule *ledgerv1.ApprovalRule) bool {
	return len(h.ApprovedBy(rule.Id)) >= int(max(rule.Quorum, 1))
}

// ApprovedBy names the distinct people who have approved under a rule.
func (h *Hold) ApprovedBy(rule string) (names []string) {
	for _, a := range h.Approvals {
		if a.Rule == rule {
			names = append(names, a.By.GetName())
		}
	}
	return names
}

// HasApproved reports whether a person has used their vote under a rule.
func (h *Hold) HasApproved(rule string, person *ledgerv1.Actor) bool {
	return slices.ContainsFunc(h.Approvals, func(a Approval) bool { return a.Rule == rule && access.SameVoter(a.By, person) })
}

// Has reports whether it is held under a rule that asks the same of the same people.
func (h *Hold) Has(rule *ledgerv1.ApprovalRule) bool {
	return slices.ContainsFunc(h.Rules, func(own *ledgerv1.ApprovalRule) bool {
		return own.Id == rule.Id && own.Quorum == rule.Quorum && own.Independent == rule.Independent && slices.Equal(own.Approvers, rule.Approvers)
	})
}

// HasExactly reports whether these are the rules that it is held under.
func (h *Hold) HasExactly(rules []*ledgerv1.ApprovalRule) bool {
	return len(rules) == len(h.Rules) && !slices.ContainsFunc(rules, func(rule *ledgerv1.ApprovalRule) bool { return !h.Has(rule) })
}

// Decided gives the hold as a CALL_DECIDED at a sequence leaves it. Only a pending one changes.
func (h *Hold) Decided(event *ledgerv1.Event, sequence uint64) *Hold {
	decided := event.GetCallDecided()
	if h.State() != Pending || len(decided.GetRules()) == 0 || !slices.Equal(decided.Digest, h.Arguments.GetDigest()) {
		return h
	}
	next := *h
	if !decided.Approved {
		next.Rejection = &Rejection{Rule: decided.Rules[0], By: event.Actor, Reason: event.Note, Labels: event.Labels, Sequence: sequence}
		return &next
	}
	for _, rule := range decided.Rules {
		if !next.HasApproved(rule, event.Actor) {
			next.Approvals = append(slices.Clip(next.Approvals), Approval{rule, event.Actor})
		}
	}
	return &next
}

// share has a new hold use the parts that it has in common with an earlier one.
func (h *Hold) share(earlier *Hold) {
	held := proto.CloneOf(h.CallHeld) // the commit is other views' too
	if proto.Equal(h.Caller, earlier.Caller) {
		h.Caller = earlier.Caller
	}
	if proto.Equal(held.Owner, earlier.Owner) {
		held.Owner = earlier.Owner
	}
	if slices.EqualFunc(held.Rules, earlier.Rules, func(a, b *ledgerv1.ApprovalRule) bool { return proto.Equal(a, b) }) {
		held.Rules = earlier.Rules
	}
	if slices.Equal(held.DependsOn, earlier.DependsOn) {
		held.DependsOn = earlier.DependsOn
	}
	h.CallHeld = held
}
