package run

import (
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// openStage has the artifact wait at a stage. A model's stage is opened again if the replica that asked goes silent.
func (tx *Tx) openStage(t *Task, node *plan.Task, stage uint32) {
	spec := t.stages[stage-1]
	deadline := stageEnd(spec, tx.Now)
	if t.OpenStage.GetStage() == stage {
		deadline = t.stageEnds
	}
	switch {
	case spec.Policy == plan.PolicyModel:
		if err := tx.checkTokens(t); err != nil {
			tx.failAttempt(t, nil, tx.explain(causeLimit, "%v", err))
			return
		}
		tx.schedule(Effect{Kind: AskModel, Task: t.Name, Attempt: t.Attempt, Stage: stage, Until: deadline})
		deadline = grant.Earliest(deadline, tx.Now.Add(modelTimeout))
	case spec.Policy == plan.PolicyAgent && deadline.IsZero():
		deadline = tx.Now.Add(attemptTimeout(node))
	}
	prompt := t.brief.GetVerificationPrompt()
	pending := &ledgerv1.VerificationPending{
		Stage: stage, Gate: spec, Artifact: t.Output, Prompt: prompt, Producers: t.producers, Agent: t.agent.GetName(), Deadline: stamp(deadline),
		Clears: tx.clears(t, t.labels.current),
	}
	if spec.Independent {
		pending.Submitter, pending.EarlierSubmitters = tx.submitter.GetEntityId(), tx.Started.Retry.GetSubmitters()
	}
	tx.awaitVerdict(t, pending, tx.stageLabels(t, node))
	if spec.Policy != plan.PolicyAgent {
		return
	}
	for _, name := range spec.Validators {
		if validator := tx.Entity(name); validator != nil && t.passedBy.Wants(t.OpenStage, validator) {
			envelope := tx.envelope(t, spec.Tools, deadline)
			envelope.Review, envelope.Shown = true, variables{}.digest(prompt, t.Output)
			labels := t.labels.stage.Union(tx.AgentLabels(validator.Name))
			tx.emit(t, &ledgerv1.Event{Actor: validator, Labels: labels, Body: &ledgerv1.Event_EnvelopeIssued{EnvelopeIssued: envelope}})
		}
	}
}

// awaitVerdict attaches the prompt again, since views read only a commit's own attachments.
func (tx *Tx) awaitVerdict(t *Task, pending *ledgerv1.VerificationPending, labels label.Set) {
	tx.keep(payload.Blob{Ref: pending.Prompt, Data: tx.Inline(pending.Prompt.GetDigest())})
	tx.emit(t, &ledgerv1.Event{Actor: tx.service(verification), Labels: labels, Body: &ledgerv1.Event_VerificationPending{VerificationPending: pending}})
}

// stageEnd is when a stage's own timeout passes, or zero if it has none.
func stageEnd(stage *remitv1.VerificationStage, opened time.Time) time.Time {
	if stage.GetTimeoutSecs() == 0 {
		return time.Time{}
	}
	return opened.Add(seconds(stage.TimeoutSecs))
}
