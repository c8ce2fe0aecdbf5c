package run

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/payload"
)

// Submission is a checked request for a run.
type Submission struct {
	Submitter *ledgerv1.Actor
	Owners    []string
	Plan      *plan.Plan
	Version   uint32
	// Input has been sealed with Expires, and so has Spec unless it is a registered flow's.
	Spec, Input payload.Blob
	Expires     *timestamppb.Timestamp
	// RequestDigest is set with an idempotency key.
	RequestDigest []byte
	// UnderRetention is set if the gateway has a retention period, even if Expires takes its place.
	UnderRetention bool
	// Labels are the submitter's, and SpecLabels those of whoever wrote the spec.
	Labels, SpecLabels label.Set
	// Retry is set if it retries another run.
	Retry *ledgerv1.Retry
}

// ErrKeyReused refuses a request whose idempotency key belongs to another.
var ErrKeyReused = fault.Conflict("IDEMPOTENCY_KEY_REUSED", "this idempotency key was used for a different request")

// Start opens the run. It does nothing if the same request has opened it already.
func (tx *Tx) Start(s Submission) error {
	if tx.Exists() {
		return tx.CheckRepeat(s.RequestDigest)
	}
	deadline := timeOf(s.Expires)
	if secs := s.Plan.Spec.TimeoutSecs; secs > 0 {
		deadline = grant.Earliest(deadline, tx.Now.Add(seconds(secs)))
	}
	tx.Plan = s.Plan
	labels := label.New(label.FromInput, s.Plan.Spec.Name, "", s.Plan.Spec.InputLabels).Union(s.Labels, s.SpecLabels)
	started := &ledgerv1.RunStarted{
		Flow: s.Plan.Spec.Name, Version: s.Version, Spec: tx.keep(s.Spec), Input: tx.keep(s.Input), Tasks: idsOf(s.Plan.Tasks), Retry: s.Retry,
		Owners: s.Owners, Deadline: stamp(deadline), ExpiresAt: s.Expires, RequestDigest: s.RequestDigest, SpecLabels: s.SpecLabels,
		RequestSalted: s.UnderRetention && s.Expires != nil,
	}
	if requestIsSalted(started) {
		started.RequestDigest = saltRequest(s.Input.Salt, s.RequestDigest)
	}
	tx.emit(nil, &ledgerv1.Event{Actor: s.Submitter, Labels: labels, Body: &ledgerv1.Event_RunStarted{RunStarted: started}})
	return nil
}

// Cancel ends the run. Cancelling it again does nothing. The labels are those of whoever gives the reason.
func (tx *Tx) Cancel(by *ledgerv1.Actor, reason string, labels label.Set) error {
	switch tx.Status {
	case Running:
		tx.endRun(Cancelled, by, explanation{causeCancelled, tx.note(reason), labels})
	case Completed, Failed:
		return fault.Conflict("RUN_ENDED", "the run has already %s", tx.Status)
	}
	return nil
}

// Abort fails a run that the gateway cannot continue.
func (tx *Tx) Abort(reason error) {
	if tx.Status == Running {
		tx.endRun(Failed, nil, tx.explain(causeFailed, "%v", reason))
	}
}

// Erased records that the run's payloads are gone from the store.
func (tx *Tx) Erased() {
	if !tx.erased {
		tx.emit(nil, &ledgerv1.Event{Body: &ledgerv1.Event_PayloadErased{PayloadErased: &ledgerv1.PayloadErased{Folder: tx.Folder()}}})
	}
}

// NoteRead records that someone is given a task's artifact.
func (tx *Tx) NoteRead(t *Task, by *ledgerv1.Actor) {
	tx.emit(t, &ledgerv1.Event{Actor: by, Body: &ledgerv1.Event_ArtifactRead{ArtifactRead: &ledgerv1.ArtifactRead{Digest: t.Output.GetDigest()}}})
}

// endRun retires envelopes one by one while there is room, for the sake of
// observers. The last event ends all that are left.
func (tx *Tx) endRun(status string, by *ledgerv1.Actor, why explanation) {
	for _, t := range tx.order {
		if !tx.Full() {
			tx.retireAll(t, causeCancelled)
		}
	}
	event := why.event(by)
	if status == Cancelled {
		event.Body = &ledgerv1.Event_RunCancelled{RunCancelled: &ledgerv1.RunEnded{}}
	} else {
		event.Body = &ledgerv1.Event_RunFailed{RunFailed: &ledgerv1.RunEnded{}}
	}
	tx.emit(nil, event)
}

func (tx *Tx) complete(t *Task, output *ledgerv1.Payload, labels label.Set) {
	cleared := slices.DeleteFunc(tx.clears(t, labels), func(name string) bool { return !tx.Clearable(name) })
	completed := &ledgerv1.TaskCompleted{Output: output, Cleared: cleared}
	tx.emit(t, &ledgerv1.Event{Labels: labels.Without(cleared), Body: &ledgerv1.Event_TaskCompleted{TaskCompleted: completed}})
}

func (tx *Tx) skip(t *Task, node *plan.Task, cause string) {
	tx.emit(t, &ledgerv1.Event{Cause: cause, Labels: tx.conditionLabels(t, node), Body: &ledgerv1.Event_TaskSkipped{TaskSkipped: &ledgerv1.TaskEnded{}}})
}

// fail ends a task for good, and in the same commit all that cannot do without it.
func (tx *Tx) fail(t *Task, why explanation) {
	tx.retireAll(t, why.cause)
	event := why.event(nil)
	event.Body = &ledgerv1.Event_TaskFailed{TaskFailed: &ledgerv1.TaskEnded{}}
	tx.emit(t, event)

	if tx.failsAlone(t) {
		return
	}
	if why.cause != causeTask {
		why = tx.explain(causeTask, "task %s failed: %s", t.Name, tx.describe(why))
	}
	if why.labels = tx.ArtifactLabels(t); t.Parent == nil {
		tx.endRun(Failed, nil, why)
	} else if !t.Parent.finished() {
		tx.fail(t.Parent, why)
	}
}

// failsAlone reports whether the task above goes on if this one fails. A delegator decides for itself what that means.
func (r *Reader) failsAlone(t *Task) bool {
	node, err := r.node(t)
	return t.origin == delegated || err == nil && t.origin == instance && node.Spec.OnItemFailure == plan.ItemFailureContinue
}
