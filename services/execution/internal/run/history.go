package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// milestone is a failure, or a verdict at a stage. A task that passes its checks at once has none.
type milestone struct {
	*ledgerv1.Event
	task  *Task
	agent string
	at    time.Time
}

// applyToHistory comes before the rest of an event is applied.
func (t *Task) applyToHistory(event *ledgerv1.Event, at time.Time) {
	if isFailure(event) || event.GetVerificationFailed() != nil || event.GetVerificationPassed().GetStage() > 0 {
		t.history = append(t.history, milestone{event, t, t.agent.GetName(), at})
	}
}

// isFailure leaves out a task's failing only because another did.
func isFailure(event *ledgerv1.Event) bool {
	return event.GetAttemptFailed() != nil || event.GetTaskFailed() != nil && event.Cause != causeTask
}

// ShowHistory gives a task's history, and what its reader takes on. Only one who reads the run learns of the tasks below it.
func (r *Reader) ShowHistory(t *Task, reader *ledgerv1.Actor, readsRun bool) (shown *remitv1.TaskHistory, labels label.Set) {
	shown = &remitv1.TaskHistory{Flow: r.Started.Flow, Submitter: r.submitter.GetName(), RunState: r.Status, OpenStage: r.showOpenStage(t)}
	if r.Status == Cancelled {
		shown.CancelledBy, shown.CancelReason, labels = r.endedBy, r.text(r.why.note), r.why.labels
	}
	attempt := func(n uint32) *remitv1.Attempt {
		for last := uint32(len(shown.Attempts)); last < n; last++ {
			shown.Attempts = append(shown.Attempts, &remitv1.Attempt{Attempt: last + 1})
		}
		return shown.Attempts[n-1]
	}
	if t.Attempt > 0 {
		attempt(t.Attempt).Agent = t.agent.GetName()
	}
	for _, d := range t.deliveries {
		attempt(max(d.Attempt, 1)).Digest = payload.Digest(d.Output.GetDigest())
	}
	for _, m := range t.history {
		if labels = labels.Union(r.from(t, m.Labels)); m.Attempt == 0 { // it failed before it could start
			continue
		}
		a := attempt(m.Attempt)
		if a.Agent = m.agent; isFailure(m.Event) {
			a.Failure = r.showFailure(m)
			continue
		}
		verdict := cmp.Or(m.GetVerificationPassed(), m.GetVerificationFailed())
		a.Verdicts = append(a.Verdicts, &remitv1.GivenVerdict{
			By: m.Actor.GetName(), Passed: m.GetVerificationPassed() != nil, Reason: r.text(m.Note), Stage: verdict.Stage, Policy: verdict.Policy,
			Time: stamp(m.at), Own: m.Actor.GetEntityId() == reader.EntityId,
		})
	}
	if failures := t.failuresWithin(readsRun); len(failures) > 0 {
		first := slices.MinFunc(failures, func(a, b milestone) int { return cmp.Or(a.incidental()-b.incidental(), a.at.Compare(b.at)) })
		shown.FirstFailure, labels = r.showFailure(first), labels.Union(r.from(first.task, first.Labels))
	}
	return shown, labels
}

// failuresWithin gives those of a failed task and, if asked, of the failed tasks below it.
func (t *Task) failuresWithin(below bool) (failures []milestone) {
	if t.Status != Failed {
		return nil
	}
	for i := 0; below && i < len(t.children); i++ {
		failures = append(failures, t.children[i].failuresWithin(true)...)
	}
	for _, m := range t.history {
		if isFailure(m.Event) {
			failures = append(failures, m)
		}
	}
	return failures
}

// incidental is 1 for a failure that says nothing about the work.
func (m milestone) incidental() int {
	return count(m.Cause == causeNoBids || m.Cause == causeInterrupted)
}

func (r *Reader) showFailure(m milestone) *remitv1.Failure {
	return &remitv1.Failure{
		TaskId: ids.Task(r.ID, m.task.Name), Attempt: m.Attempt, Agent: m.agent, Cause: m.Cause, Reason: r.text(m.Note), Time: stamp(m.at),
	}
}

func (r *Reader) showOpenStage(t *Task) *remitv1.OpenStage {
	if t.OpenStage == nil || r.Ended() {
		return nil
	}
	gate := t.OpenStage.Gate
	return &remitv1.OpenStage{
		Stage: t.OpenStage.Stage, Stages: uint32(len(t.stages)), Policy: gate.Policy, Quorum: max(gate.Quorum, 1), IfRejected: r.ifRejected(t),
		PassedBy: t.passedBy.Names(), WaitingFor: t.passedBy.Awaited(t.OpenStage, r.Entity),
	}
}

func (r *Reader) ifRejected(t *Task) string {
	if final, _, _ := r.givesUp(t, t.failures+1, causeRejected); !final {
		return "next_attempt"
	}
	for ; t != nil; t = t.Parent {
		if r.failsAlone(t) {
			return "fail_task"
		}
	}
	return "fail_run"
}

// HasPassed reports whether a validator has passed the artifact at its open stage.
func (t *Task) HasPassed(validator *ledgerv1.Actor) bool { return t.passedBy.Has(validator) }
