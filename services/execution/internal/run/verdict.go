package run

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// Verdict is a judgement at one stage of one attempt.
type Verdict struct {
	Task           string
	Attempt, Stage uint32
	// Digest is the artifact that was judged, in its public form.
	Digest string
	// By has been checked against the stage by the caller. It is nil for the model.
	By     *ledgerv1.Actor
	Passed bool
	Reason string
	Usage  *remitv1.Usage
	// Labels are those that By carries. ByProxy is set unless a person gave it in person.
	Labels  label.Set
	ByProxy bool
}

// Screened takes the outcome of an artifact's schema and checks, unless another replica was quicker.
func (tx *Tx) Screened(name string, attempt uint32, judgement *meshv1.Judgement) error {
	t := tx.tasks[name]
	if !tx.awaitsScreening(t) || t.Attempt != attempt {
		return nil
	}
	node, err := tx.node(t)
	if err == nil {
		tx.screened(t, node, judgement)
	}
	return err
}

// WantsScreened reports whether the outcome of an artifact's checks could still be taken, now or with its result.
func (s *State) WantsScreened(name string, attempt uint32, digest []byte) bool {
	t := s.tasks[name]
	return t != nil && t.Attempt == attempt && (t.Status == Assigned || s.awaitsScreening(t) && slices.Equal(t.Output.Digest, digest))
}

func (s *State) awaitsScreening(t *Task) bool {
	return t != nil && s.Status == Running && t.Status == Verifying && t.OpenStage == nil && !s.orphaned(t)
}

func (tx *Tx) screened(t *Task, node *plan.Task, judgement *meshv1.Judgement) {
	by := tx.service(verification)
	verdict := &ledgerv1.Verdict{Policy: plan.PolicyAutomatic, Digest: t.Output.Digest}
	if !judgement.Passed {
		why := tx.explain(causeRejected, "%s", judgement.Reason)
		if judgement.Fatal {
			why.cause, why.labels = causeExpression, tx.readable(t)
		}
		tx.reject(t, by, verdict, why)
		return
	}
	verdict.Stages = judgement.Stages
	// An agent cannot get around a person's "no" with an artifact that a rule lets through.
	if t.personStage != nil && !slices.ContainsFunc(verdict.Stages, func(s *remitv1.VerificationStage) bool { return s.Policy == plan.PolicyHuman }) {
		verdict.Stages = append(slices.Clip(verdict.Stages), t.personStage)
	}
	if len(verdict.Stages) == 0 {
		tx.emit(t, &ledgerv1.Event{Actor: by, Body: &ledgerv1.Event_VerificationPassed{VerificationPassed: verdict}})
		tx.complete(t, t.Output, t.labels.current)
		return
	}
	tx.emit(t, &ledgerv1.Event{Actor: by, Body: &ledgerv1.Event_ChecksPassed{ChecksPassed: verdict}})
	tx.openStage(t, node, 1)
}

func (tx *Tx) atStage(name string, attempt, stage uint32) (*Task, *plan.Task, error) {
	t := tx.tasks[name]
	if t == nil || tx.Status != Running || t.OpenStage == nil || t.Attempt != attempt || t.OpenStage.Stage != stage ||
		tx.orphaned(t) || tx.passed(t.stageEnds) {
		return nil, nil, ErrNoVerdictWanted
	}
	node, err := tx.node(t)
	return t, node, err
}

var (
	// ErrNoVerdictWanted refuses a verdict that comes too early or too late.
	ErrNoVerdictWanted = fault.Conflict("NO_VERDICT_WANTED", "the task is not waiting for this verdict")
	// ErrStaleDigest refuses a verdict on another artifact.
	ErrStaleDigest = fault.Conflict("STALE_DIGEST", "that is not the digest of the artifact that awaits a verdict; read it again")

	errNotInPerson = fault.Conflict("IN_PERSON_ONLY",
		"passing this artifact clears a label, so a person must do it with their own token, not a derived one, and not over MCP")
)

// Judge takes a verdict. One "no" rejects; a quorum of distinct entities passes the stage.
func (tx *Tx) Judge(v Verdict) error {
	t, node, err := tx.atStage(v.Task, v.Attempt, v.Stage)
	switch {
	case err != nil:
		return err
	case v.Digest != payload.Digest(t.Output.Digest):
		return ErrStaleDigest
	case t.passedBy.Has(v.By):
		return fault.Conflict("ALREADY_JUDGED", "%s has already given a verdict on this artifact", v.By.GetName())
	case v.By != nil && !tx.Resolves(v.By.GrantId):
		return fault.ErrUnauthenticated
	case v.Passed && v.ByProxy && t.OpenStage.Gate.Policy == plan.PolicyHuman && len(node.Spec.Clears) > 0 && !node.Narrow:
		return errNotInPerson
	}
	by, spec := cmp.Or(v.By, tx.service(verification)), t.OpenStage.Gate
	if spec.Policy == plan.PolicyHuman { // agents' verdicts come as often as their results, and a guard doubles a commit's cost
		tx.Guard()
	}
	tx.noteUsage(t, by, v.Usage)
	verdict := &ledgerv1.Verdict{Stage: v.Stage, Policy: spec.Policy, Digest: t.Output.Digest}
	if !v.Passed {
		tx.reject(t, by, verdict, tx.explain(causeRejected, "%s", cmp.Or(v.Reason, "rejected by "+by.Name)).with(v.Labels))
		return nil
	}
	tx.emit(t, &ledgerv1.Event{Actor: by, Note: tx.note(v.Reason), Labels: v.Labels, Body: &ledgerv1.Event_VerificationPassed{VerificationPassed: verdict}})
	passed := v.By == nil || len(t.passedBy) >= int(spec.Quorum)
	for _, e := range t.issued {
		if passed || e.holder.EntityId == by.EntityId {
			tx.retire(e, causeVerdict)
		}
	}
	switch {
	case !passed:
	case int(v.Stage) < len(t.stages):
		tx.openStage(t, node, v.Stage+1)
	default:
		tx.complete(t, t.Output, t.labels.current)
	}
	return nil
}

// AskingInterval is how often the replica that awaits a model's verdict calls StillAsking.
const AskingInterval = modelTimeout * 2 / 3

// StillAsking moves the deadline of a model's verdict, so that no other replica takes over.
// How long the model may take is in verification's config, which execution may not share.
func (tx *Tx) StillAsking(name string, attempt, stage uint32) error {
	t, _, err := tx.atStage(name, attempt, stage)
	if err != nil {
		return err
	}
	pending := proto.CloneOf(t.OpenStage)
	pending.Deadline = stamp(grant.Earliest(t.stageEnds, tx.Now.Add(modelTimeout)))
	tx.awaitVerdict(t, pending, t.labels.stage)
	return nil
}

// Unjudged fails an attempt whose verdict could not be had from the model.
func (tx *Tx) Unjudged(name string, attempt, stage uint32, reason string, usage *remitv1.Usage) error {
	t, _, err := tx.atStage(name, attempt, stage)
	if err == nil {
		tx.noteUsage(t, tx.service(verification), usage)
		tx.failAttempt(t, tx.service(verification), tx.explain(causeUnjudged, "the model gave no verdict: %s", reason))
	}
	return err
}

func (tx *Tx) reject(t *Task, by *ledgerv1.Actor, verdict *ledgerv1.Verdict, why explanation) {
	event := why.event(by)
	event.Body = &ledgerv1.Event_VerificationFailed{VerificationFailed: verdict}
	tx.emit(t, event)
	tx.retireAll(t, causeVerdict)
	if why.cause == causeRejected {
		tx.failAttempt(t, by, why)
	} else {
		tx.fail(t, why)
	}
}
