package run

import (
	"cmp"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// freeInterruptions is how often a task is started again, at no cost in attempts, after its replica went away.
const freeInterruptions = 10

// Held finds the live envelope of the agent that has a task. Its holder's token has been checked by the caller.
func (r *Reader) Held(envelopeID string) (*Envelope, *plan.Task, error) {
	e := r.acting(envelopeID)
	if e == nil || !r.Resolves(envelopeID) {
		return nil, nil, fault.ErrUnauthenticated
	}
	if e.Review {
		return nil, nil, fault.ErrNotFound
	}
	node, err := r.node(e.Task)
	return e, node, err
}

// Progress records an agent's report.
func (tx *Tx) Progress(envelopeID, message string) error {
	e, _, err := tx.Held(envelopeID)
	if err == nil {
		update := &ledgerv1.Event_ProgressUpdate{ProgressUpdate: &ledgerv1.ProgressUpdate{}}
		tx.emit(e.Task, &ledgerv1.Event{Actor: e.actor(), Note: tx.note(message), Body: update})
	}
	return err
}

// Used records what an agent's model consumed.
func (tx *Tx) Used(envelopeID string, usage *remitv1.Usage) error {
	e, _, err := tx.Held(envelopeID)
	if err == nil {
		tx.noteUsage(e.Task, e.actor(), usage)
	}
	return err
}

func (tx *Tx) noteUsage(t *Task, by *ledgerv1.Actor, usage *remitv1.Usage) {
	if usage != nil {
		tx.emit(t, &ledgerv1.Event{Actor: by, Body: &ledgerv1.Event_ModelCalled{ModelCalled: &ledgerv1.ModelCalled{Usage: usage}}})
	}
}

// Submit records an artifact and retires its producer's envelope. The outcome of screening
// it rides in the same commit, if the caller has it.
func (tx *Tx) Submit(envelopeID string, output payload.Blob, usage *remitv1.Usage, screening *meshv1.Judgement) error {
	e, node, err := tx.Held(envelopeID)
	if err != nil {
		return err
	}
	t := e.Task
	tx.noteUsage(t, e.actor(), usage)
	submitted := &ledgerv1.ResultSubmitted{Output: tx.keep(output)}
	tx.emit(t, &ledgerv1.Event{Actor: e.actor(), Body: &ledgerv1.Event_ResultSubmitted{ResultSubmitted: submitted}})
	tx.retire(e, causeResult)
	if screening == nil {
		tx.schedule(Effect{Kind: Screen, Task: t.Name, Attempt: t.Attempt})
	} else {
		tx.screened(t, node, screening)
	}
	return nil
}

// GiveUp ends an attempt at its agent's word.
func (tx *Tx) GiveUp(envelopeID, reason string) error {
	e, _, err := tx.Held(envelopeID)
	if err == nil {
		tx.failAttempt(e.Task, e.actor(), tx.explain(causeFailed, "%s", cmp.Or(reason, "the agent gave up")))
	}
	return err
}

// ExceedLimit fails a hosted agent's task with no further attempt, as each would meet the same limit.
func (tx *Tx) ExceedLimit(envelopeID, reason string) error {
	e, _, err := tx.Held(envelopeID)
	if err == nil {
		tx.failAttempt(e.Task, e.actor(), tx.explain(causeLimit, "%s", reason))
	}
	return err
}

// Silence ends the attempt of an agent whose heartbeats have stopped. Only the first report of it counts.
func (tx *Tx) Silence(envelopeID string) {
	e := tx.acting(envelopeID)
	if e == nil || e.MonitorInterval == nil {
		return
	}
	watchdog := tx.service(monitoring)
	silent := &ledgerv1.AgentUnresponsive{EnvelopeId: envelopeID}
	tx.emit(e.Task, &ledgerv1.Event{Actor: watchdog, Body: &ledgerv1.Event_AgentUnresponsive{AgentUnresponsive: silent}})
	cause := causeSilence
	// A model starts from the beginning, and would repeat its calls. So only max_attempts may allow that.
	node, _ := tx.node(e.Task)
	repeats := e.Task.actions > 0 && (node == nil || node.Spec.ExecutionModel != plan.ModelTool)
	if e.Hosted && e.Task.interruptions < freeInterruptions && !repeats {
		cause = causeInterrupted
	}
	tx.failAttempt(e.Task, watchdog, tx.explain(cause, "%s was silent for %s", e.holder.GetName(), 2*e.MonitorInterval.AsDuration()))
}

// Delegate adds a sub-task below the envelope's own, and gives it.
func (tx *Tx) Delegate(envelopeID string, spec *remitv1.TaskSpec) (*Task, error) {
	e, node, err := tx.Held(envelopeID)
	if err != nil {
		return nil, err
	}
	if node.Spec.MaxDepth == 0 {
		return nil, fault.ErrNotFound
	}
	if _, err := tx.Plan.Delegated(tx.Namespace, node, spec); err != nil {
		return nil, err
	}
	name := delegatedName(e.Task, spec.Id)
	if tx.tasks[name] != nil {
		return nil, fault.Conflict("ALREADY_EXISTS", "this attempt has already delegated a task with the id %q", spec.Id)
	}
	if len(e.Task.children) >= limit.Delegations || len(tx.order) >= limit.RunTasks {
		return nil, fault.TooLarge("a task may delegate %d tasks, and a run come to %d, at most", limit.Delegations, limit.RunTasks)
	}
	if err := tx.room(moreTasks(1)); err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(spec)
	if err != nil {
		return nil, err
	}
	delegated := &ledgerv1.TaskDelegated{Parent: e.Task.Name, Spec: ledger.MarkSpec(tx.seal(encoded), spec)}
	labels := tx.from(e.Task, e.Task.labels.current.Union(tx.AgentLabels(e.holder.GetName())))
	tx.emit(nil, &ledgerv1.Event{Actor: e.actor(), Task: name, Labels: labels, Body: &ledgerv1.Event_TaskDelegated{TaskDelegated: delegated}})
	return tx.tasks[name], nil
}

// Decompose takes the tasks that a model proposes. If they do not pass the
// checks that authored ones do, the attempt fails, and the model is told why.
func (tx *Tx) Decompose(envelopeID string, specs []*remitv1.TaskSpec) error {
	e, node, err := tx.Held(envelopeID)
	if err != nil {
		return err
	}
	children, err := tx.Plan.Decomposed(tx.Namespace, node, specs)
	if err != nil {
		return tx.GiveUp(envelopeID, "the proposed tasks were refused: "+err.Error())
	}
	proposal := &remitv1.TaskSpec{Tasks: specs}
	encoded, err := proto.Marshal(proposal)
	if err != nil {
		return err
	}
	tx.retire(e, causeDecomposed)
	expanded := &ledgerv1.TaskExpanded{Children: idsOf(children), Proposal: ledger.MarkSpec(tx.seal(encoded), proposal)}
	tx.emit(e.Task, &ledgerv1.Event{Actor: e.actor(), Body: &ledgerv1.Event_TaskExpanded{TaskExpanded: expanded}})
	return nil
}

// failAttempt sends a task back to bidding if it may be tried again, and else fails it.
// One that must pause first, or gave up its slot while it was judged, stays pending, for Advance.
func (tx *Tx) failAttempt(t *Task, by *ledgerv1.Actor, why explanation) {
	tx.retireAll(t, why.cause)
	event := why.event(by)
	event.Body = &ledgerv1.Event_AttemptFailed{AttemptFailed: &ledgerv1.AttemptFailed{}}
	tx.emit(t, event)

	node, _ := tx.node(t) // without one, it gives up
	switch final, cause, more := tx.givesUp(t, t.failures, why.cause); {
	case tx.orphaned(t): // Advance cancels it
	case more != "":
		tx.fail(t, tx.explain(cause, "%s; %s", tx.describe(why), more))
	case final:
		tx.fail(t, why)
	case tx.hasSlot(t) && !tx.Now.Before(t.retryAt(node)):
		tx.post(t, node, nil, "")
	}
}

// givesUp reports whether a task gets no attempt after so many failures, of which the last had this cause.
// If that alone does not explain it, givesUp also gives the task's own cause, and more words.
func (r *Reader) givesUp(t *Task, failures uint32, last string) (final bool, cause, more string) {
	node, err := r.node(t)
	switch {
	case err != nil, t.expansion != nil, failures >= node.Spec.MaxAttempts:
	case last == causeLimit, last == causeRejected && node.Spec.OnReject == plan.OnRejectFail:
	case node.Spec.ExecutionModel == plan.ModelTool && t.actions > 0 && t.returned == nil:
		return true, last, node.Spec.Tool + " may have acted, and is not declared read-only or idempotent, so it is not called again"
	case node.Spec.ExecutionModel == plan.ModelTool && t.returned == nil && r.outOfCalls(t, node): // a refusal would hide this reason
	case needsModel(node) && r.checkTokens(t) != nil: // no agent should work again for nothing
		return true, causeLimit, r.checkTokens(t).Error()
	default:
		return false, "", ""
	}
	return true, "", ""
}

// retryAt is when the pause after a failed attempt ends.
func (t *Task) retryAt(node *plan.Task) time.Time {
	pause := math.Ldexp(node.Spec.GetBackoffSecs(), int(t.failures)-1)
	return t.failedAt.Add(seconds(min(pause, node.Spec.MaxBackoffSecs)))
}

// retireAll retires all of a task's envelopes.
func (tx *Tx) retireAll(t *Task, cause string) {
	for _, e := range t.issued {
		tx.retire(e, cause)
	}
}

func (tx *Tx) retire(e *Envelope, cause string) {
	retired := &ledgerv1.EnvelopeRetired{EnvelopeId: e.EnvelopeId}
	tx.emit(e.Task, &ledgerv1.Event{Cause: cause, Body: &ledgerv1.Event_EnvelopeRetired{EnvelopeRetired: retired}})
}
