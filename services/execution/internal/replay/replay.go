// Package replay runs a draft policy over a namespace's recorded calls, with the evaluation and the fold that enforce a stored one.
//
//   - The draft is taken to have been stored at the start of the period, with nothing spent.
//   - Its sources apply to all of the record, so a token begins the period with the labels of what it read before.
//   - A call is one that was sent, or that the policy of its day refused.
//   - A call whose arguments are gone is counted as unreadable, and charged to nothing.
//
// It is given commits and payloads, and does no I/O of its own.
package replay

import (
	"errors"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/enforce"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// readOn is how far past its period a replay reads, since replicas' clocks differ and a call's return may say that it was not sent.
const readOn = 5 * time.Minute

// Loader gives a payload that a commit names, or fault.ErrNotFound if it has expired or been erased.
type Loader func(*ledger.Commit, *ledgerv1.Payload) ([]byte, error)

// ifKept gives nil for a payload that is gone, or that there never was.
func (load Loader) ifKept(commit *ledger.Commit, ref *ledgerv1.Payload) ([]byte, error) {
	text, err := load(commit, ref)
	if errors.Is(err, fault.ErrNotFound) {
		return nil, nil
	}
	return text, err
}

// Period includes Since, and excludes Until.
type Period struct{ Since, Until time.Time }

// Replay is one pass over the record.
type Replay struct {
	draft  *draft
	period Period
	load   Loader
	// grants and stored are the tree and the policies as they were at the commit being read.
	grants *grant.Tree
	stored *enforce.State
	shown  *shown
	// open has the calls that have not returned, and so may yet turn out not to have been sent.
	open  map[string]*call
	tally tally
}

// New begins a replay.
func New(p *policy.Policy, period Period, load Loader) *Replay {
	grants := grant.NewTree()
	return &Replay{
		draft: newDraft(p), period: period, load: load, shown: newShown(p, load, grants),
		grants: grants, stored: enforce.New(), open: map[string]*call{}, tally: newTally(p),
	}
}

// Past reports whether a commit, and so the rest of the ledger, is too late to matter.
func (r *Replay) Past(commit *ledger.Commit) bool {
	return commit.Time.AsTime().Sub(r.period.Until) > readOn
}

// Apply reads the next commit. It must be given those of ledger.Root's authority, and then all of the namespace's, from its first.
func (r *Replay) Apply(commit *ledger.Commit) error {
	r.shown.enter(commit)
	for _, event := range commit.Events {
		switch body := event.Body.(type) {
		case *ledgerv1.Event_ToolCalled:
			called := body.ToolCalled
			past := recorded{called.CallId, called.Tool, called.Arguments, allow}
			if called.ApprovalId != "" {
				past.was = ""
			}
			c, err := r.judge(commit, event, past)
			if err != nil {
				return err
			} else if c != nil {
				r.open[called.CallId] = c
			}
		case *ledgerv1.Event_ToolReturned:
			inPeriod := r.open[body.ToolReturned.CallId] != nil
			r.returned(commit, body.ToolReturned)
			read, err := r.shown.returned(commit, event)
			if err != nil {
				return err
			} else if inPeriod {
				r.tally.addReading(read)
			}
		case *ledgerv1.Event_ToolRefused:
			if err := r.refused(commit, event); err != nil {
				return err
			}
		case *ledgerv1.Event_PolicyStored:
			r.stored.Apply(only(commit, event))
		default:
			// One at a time, since a commit may hold a call and then the end of its grant.
			r.shown.apply(commit, event)
			r.grants.Apply(only(commit, event))
		}
	}
	return nil
}

// only gives a commit with one event, at another's place.
func only(commit *ledger.Commit, event *ledgerv1.Event) *ledger.Commit {
	body := &ledgerv1.Commit{Namespace: commit.Namespace, Topic: commit.Topic, Time: commit.Time, Events: []*ledgerv1.Event{event}}
	return &ledger.Commit{Commit: body, Sequence: commit.Sequence}
}

// returned leaves out a call that was not sent. If it was tried again, or a budget refused it, a later event says so.
func (r *Replay) returned(commit *ledger.Commit, returned *ledgerv1.ToolReturned) {
	c := r.open[returned.CallId]
	if c == nil {
		return
	}
	delete(r.open, returned.CallId)
	sent := returned.Outcome != outcomeNotSent
	if r.draft.settle(commit, c, sent); sent {
		r.tally.add(c)
	}
}

// refused replays a call that a policy refused. What a grant refuses, no policy could allow.
func (r *Replay) refused(commit *ledger.Commit, event *ledgerv1.Event) error {
	refused := event.GetToolRefused()
	if refused.PolicyVersion == 0 || refused.Rule == "" {
		return nil
	}
	r.returned(commit, &ledgerv1.ToolReturned{CallId: refused.CallId, Outcome: outcomeNotSent})
	delete(r.shown.giving, refused.CallId)
	was := "" // it was held, and people did not approve it
	switch event.Cause {
	case toolcall.CauseDenied:
		was = policy.Deny
	case toolcall.CauseBudgetSpent:
		was = overBudget
	}
	c, err := r.judge(commit, event, recorded{refused.CallId, refused.Tool, refused.Arguments, was})
	switch {
	case c == nil:
	case c.was == allow: // only its flow held it
		r.draft.settle(commit, c, false)
	default:
		r.draft.settle(commit, c, c.isSent(false))
		r.tally.add(c)
	}
	return err
}

// recorded is what the record says of a call. was is empty if it was held, whether by the policy or by its flow.
type recorded struct {
	id, tool  string
	arguments *ledgerv1.Payload
	was       string
}

// judge gives nil for a call outside the period.
func (r *Replay) judge(commit *ledger.Commit, event *ledgerv1.Event, past recorded) (*call, error) {
	at, wasSent := commit.Time.AsTime(), event.GetToolCalled() != nil
	inPeriod := !at.Before(r.period.Since) && at.Before(r.period.Until)
	facts, outage := policy.Call{Tool: past.tool}, error(nil)
	if inPeriod || wasSent && r.draft.HasVouches(past.tool) {
		text, err := r.load.ifKept(commit, past.arguments)
		if err != nil {
			return nil, err
		}
		caller := r.grants.Resolve(event.Actor.GetGrantId(), time.Time{}) // its expiry was checked when it called
		if args, err := expr.Decode(text); err == nil && args != nil && caller != nil {
			facts = toolcall.Facts(caller, past.tool, args)
			facts.Labels, facts.Vouched = r.shown.of(caller).Names(), r.shown.vouched(caller, facts.Task, &outage)
		}
	}
	var c *call
	if inPeriod {
		c = &call{recorded: past, order: r.tally.next(), at: at, caller: event.Actor.GetName(), unreadable: facts.Args == nil}
		c.run, _ = commit.Run()
	}
	sent := wasSent
	if c != nil && !c.unreadable {
		if c.was == "" {
			c.was = r.storedEffect(commit.Namespace, facts, event.Labels)
		}
		r.draft.judge(commit, c, facts)
		sent = c.isSent(wasSent)
	}
	if sent {
		r.shown.sent(commit, event, facts)
	}
	return c, outage
}

// isSent reports whether a call would reach its tool under the draft. One that people did not approve would not be approved now.
func (c *call) isSent(wasSent bool) bool {
	turnedDown := !wasSent && (c.was == allow || c.was == policy.Approve && c.effect == policy.Approve)
	return !turnedDown && (c.effect == allow || c.effect == policy.Approve)
}

// storedEffect says whether the policy of its day held a call or allowed it. A flow's own approvals are no part of that.
// The call has the labels that it had. Its vouched values were keyed digests, so it is taken to have had none.
func (r *Replay) storedEffect(namespace string, facts policy.Call, labels label.Set) string {
	facts.Labels, facts.Vouched = labels.Names(), nil
	if version := r.stored.Policy(namespace); version != nil {
		if stored, _ := version.Compiled(); len(stored.Evaluate(facts).Approvals) > 0 { // under one that does not compile, none is sent
			return policy.Approve
		}
	}
	return allow
}

// Result ends the replay. A call that has not returned counts as sent.
func (r *Replay) Result() *remitv1.PolicyReplay {
	for _, c := range r.open {
		r.tally.add(c)
	}
	clear(r.open)
	return r.tally.result
}
