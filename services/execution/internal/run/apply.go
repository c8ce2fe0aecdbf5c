package run

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/ledger"
)

// Apply folds in the run's next commit.
func (s *State) Apply(commit *ledger.Commit) {
	if !s.Exists() {
		s.Namespace, s.Traceparent = commit.Namespace, commit.Traceparent
	}
	if slices.ContainsFunc(commit.Events, s.readAgain) {
		for _, a := range commit.Attachments {
			if s.Inline(a.Digest) == nil {
				s.inline[string(a.Digest)], s.inlineBytes = a.Data, s.inlineBytes+len(a.Data)
			}
		}
	}
	for _, event := range commit.Events {
		if s.apply(event, commit.Time.AsTime()); isHold(event) {
			s.lastHold = commit.Sequence
		}
	}
}

// readAgain is false for what an agent may add without end, and only observers read.
func (s *State) readAgain(event *ledgerv1.Event) bool {
	switch event.Body.(type) {
	case *ledgerv1.Event_ProgressUpdate, *ledgerv1.Event_ToolCalled, *ledgerv1.Event_ToolRefused, *ledgerv1.Event_CallHeld, *ledgerv1.Event_CallDecided:
		return false
	case *ledgerv1.Event_ToolReturned: // a hosted agent's next attempt may submit it
		t := s.tasks[event.Task]
		return t != nil && t.posting.GetHosted()
	}
	return true
}

func (s *State) apply(event *ledgerv1.Event, at time.Time) {
	if e := event.GetTaskDelegated(); e != nil {
		child := s.add(s.tasks[e.Parent], event.Task, delegated)
		child.spec, child.delegator = e.Spec, event.Actor.GetGrantId()
	}
	s.labelled = s.labelled || len(event.Labels)+len(event.GetToolCalled().GetSourceLabels()) > 0
	t := s.tasks[event.Task]
	if t == nil {
		s.applyToRun(event, at)
		return
	}
	before := *s.edit(t)
	s.applyToLabels(t, event)
	t.applyToHistory(event, at)
	s.applyToAttempt(t, event, at)
	s.applyToCalls(t, event)
	s.applyToHold(t, event)
	s.applyToTokens(t, event)
	s.applyToReview(t, event, at)
	s.applyToRetry(t, event)
	s.recount(t, &before)
}

func (s *State) applyToRun(event *ledgerv1.Event, at time.Time) {
	end := func(status string) {
		s.Status, s.endedAt, s.why, s.decoded = status, at, explanationOf(nil, event), cache{}
		s.endedBy = event.Actor.GetName()
	}
	switch body := event.Body.(type) {
	case *ledgerv1.Event_RunStarted:
		s.Started, s.Status, s.submitter, s.startedAt = body.RunStarted, Running, event.Actor, at
		s.inputLabels = event.Labels
		for _, id := range body.RunStarted.Tasks {
			s.add(nil, id, authored)
		}
	case *ledgerv1.Event_RunCompleted:
		end(Completed)
	case *ledgerv1.Event_RunFailed:
		end(Failed)
	case *ledgerv1.Event_RunCancelled:
		end(Cancelled)
	case *ledgerv1.Event_PayloadDeleted:
		s.deletedAt, s.decoded = at, cache{}
	case *ledgerv1.Event_PayloadErased:
		s.erased = true
	}
}

func (s *State) applyToAttempt(t *Task, event *ledgerv1.Event, at time.Time) {
	switch body := event.Body.(type) {
	case *ledgerv1.Event_TaskPosted:
		e := body.TaskPosted
		t.Status, t.Attempt, t.posting, t.brief = Bidding, event.Attempt, e, cmp.Or(e.Brief, t.brief)
		t.agent, t.producers, t.deadline = nil, nil, timeOf(e.ClosesAt).Add(closeGrace)
	case *ledgerv1.Event_TaskAssigned:
		t.Status, t.agent = Assigned, event.Actor
		for above := t; above != nil; above = above.Parent {
			if id := event.Actor.GetEntityId(); !slices.Contains(above.producers, id) {
				s.edit(above)
				above.producers = append(above.producers, id)
			}
		}
	case *ledgerv1.Event_EnvelopeIssued:
		envelope := &Envelope{body.EnvelopeIssued, t, event.Actor}
		put(s, s.envelopes, envelope.EnvelopeId, envelope)
		t.issued = append(t.issued, envelope)
		if !envelope.Review {
			t.deadline = timeOf(envelope.ExpiresAt)
		}
	case *ledgerv1.Event_EnvelopeRetired:
		id := body.EnvelopeRetired.EnvelopeId
		remove(s, s.envelopes, id)
		t.issued = slices.DeleteFunc(slices.Clone(t.issued), func(e *Envelope) bool { return e.EnvelopeId == id })
		s.addChildrenToDue(t)
	case *ledgerv1.Event_TaskExpanded:
		s.expand(t, body.TaskExpanded)
	case *ledgerv1.Event_AttemptFailed:
		t.noteFailure(event, at)
		s.due.add(t)
	case *ledgerv1.Event_TaskCompleted:
		t.end(Completed, explanation{})
		t.Output = body.TaskCompleted.Output
	case *ledgerv1.Event_TaskFailed:
		t.end(Failed, explanationOf(t, event))
	case *ledgerv1.Event_TaskSkipped:
		t.end(Skipped, explanationOf(t, event))
	case *ledgerv1.Event_TaskCancelled:
		t.end(Cancelled, explanationOf(t, event))
	}
}

func (s *State) applyToReview(t *Task, event *ledgerv1.Event, at time.Time) {
	switch body := event.Body.(type) {
	case *ledgerv1.Event_ResultSubmitted:
		t.Status, t.Output, t.submittedAt, t.returned = Verifying, body.ResultSubmitted.Output, at, nil
		t.stages, t.deadline = nil, at.Add(screenAgainAfter)
		t.deliveries = append(t.deliveries, Delivery{event.Attempt, t.Output, event.Labels})
	case *ledgerv1.Event_ChecksPassed:
		t.stages = body.ChecksPassed.Stages
	case *ledgerv1.Event_VerificationPending:
		e := body.VerificationPending
		if t.OpenStage.GetStage() != e.Stage {
			t.OpenedStages, t.asks, t.passedBy = append(t.OpenedStages, e), 0, nil
			t.stageEnds = stageEnd(e.Gate, at)
		}
		if t.asks == 0 || !at.Before(t.deadline) { // else it only moves the deadline
			t.asks++
		}
		t.OpenStage, t.deadline = e, timeOf(e.Deadline)
	case *ledgerv1.Event_VerificationPassed:
		t.passedBy = append(t.passedBy, event.Actor)
	case *ledgerv1.Event_VerificationFailed:
		if body.VerificationFailed.Policy == plan.PolicyHuman {
			t.personStage = t.OpenStage.GetGate()
		}
	}
}

func (t *Task) noteFailure(event *ledgerv1.Event, at time.Time) {
	why := explanationOf(t, event)
	if t.unsent = nil; event.Cause == causeInterrupted {
		t.interruptions++
	} else {
		t.failures, t.failedAt = t.failures+1, at
	}
	if id := t.agent.GetEntityId(); id != "" && event.Cause != causeUnjudged && !slices.Contains(t.avoid, id) {
		t.avoid = append(t.avoid, id)
	}
	if stage := t.OpenStage.GetGate(); event.Cause == causeUnjudged && stage.GetPolicy() == plan.PolicyHuman {
		t.personStage = stage
	}
	// What a validator said is worth more to the next agent than that nobody bid since.
	if t.why.cause != causeRejected || event.Cause != causeNoBids && event.Cause != causeInterrupted {
		t.why = why
	}
	t.Status, t.Output, t.OpenStage, t.deadline = Pending, nil, nil, time.Time{}
}

func (t *Task) end(status string, why explanation) {
	t.Status, t.why, t.Output, t.OpenStage, t.deadline = status, why, nil, nil, time.Time{}
}

func (s *State) expand(t *Task, e *ledgerv1.TaskExpanded) {
	t.Status, t.Attempt, t.expansion = Assigned, max(t.Attempt, 1), e
	t.brief, t.deadline = cmp.Or(e.Brief, t.brief), timeOf(e.Deadline)
	kind := authored
	if e.Proposal != nil {
		kind = proposed
	}
	for _, id := range e.Children {
		s.add(t, t.Name+"."+id, kind)
	}
	for i := range int(e.Instances) {
		s.add(t, t.Name+"."+strconv.Itoa(i), instance).index = i
	}
	s.due.add(t)
}

func (s *State) add(parent *Task, name string, kind origin) *Task {
	t := &Task{Name: name, Parent: parent, id: name[strings.LastIndexByte(name, '.')+1:], origin: kind, Status: Pending}
	switch {
	case parent == nil:
		t.labels.spec = s.Started.SpecLabels
	case kind == proposed:
		t.labels.spec = s.ArtifactLabels(parent)
	default:
		t.labels.spec = parent.labels.spec
	}
	t.labels.current = t.labels.spec
	put(s, s.tasks, name, t)
	s.order = append(s.order, t)
	if parent == nil {
		s.unfinished++
	} else {
		s.edit(parent)
		parent.children = append(parent.children, t)
		if kind != delegated {
			parent.unfinished++
		}
	}
	s.due.add(t)
	return t
}

// delegatedName keeps the sub-tasks of different attempts apart.
func delegatedName(parent *Task, id string) string {
	if parent.Attempt == 1 {
		return parent.Name + "." + id
	}
	return fmt.Sprintf("%s~%d.%s", parent.Name, parent.Attempt, id)
}

// recount keeps the counters, the due list and the timers in step with a change to a task.
func (s *State) recount(t, before *Task) {
	s.active += count(t.holdsSlot()) - count(before.holdsSlot())
	s.hosted += count(t.holdsSlot() && t.posting.GetHosted()) - count(before.holdsSlot() && before.posting.GetHosted())
	s.everPosted += count(t.posting != nil && before.posting == nil)
	ended := count(t.finished()) - count(before.finished())
	if t.Parent == nil {
		s.unfinished -= ended
	} else if begun := count(t.underway()) - count(before.underway()); t.origin != delegated && (begun != 0 || ended != 0) {
		s.edit(t.Parent).unfinished -= ended
		t.Parent.begun += begun
		t.Parent.parked += count(t.hold.parked) - count(before.hold.parked)
	}
	if ended > 0 {
		delete(s.decoded.items, string(t.expansion.GetItems().GetDigest()))
		s.due.add(t)
	}
	if !s.inTx && !t.deadline.IsZero() && !t.deadline.Equal(before.deadline) {
		s.due.remind(t, t.deadline)
	}
}

func (s *State) addChildrenToDue(t *Task) {
	for _, child := range t.children {
		if !child.finished() {
			s.due.add(child)
		}
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
