package run

import (
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/pkg/remitv1"
)

// Job is a hosted agent's attempt.
type Job struct {
	Spec *remitv1.TaskSpec
	// Assignment is nil for a tool task, which needs only its arguments.
	Assignment *remitv1.Assignment
	// Arguments are a tool task's. Returned is its call's result, if an interrupted attempt got that far.
	Arguments, Returned []byte
	// Approval is the id of a tool task's held call, until that is spent.
	Approval string
	// Capabilities are those that a decomposed task's parts may ask of hosted agents.
	Capabilities []string
}

// Job gives the work of a hosted agent's envelope.
func (r *Reader) Job(envelopeID string) (*Job, error) {
	e, node, err := r.Held(envelopeID)
	if err != nil {
		return nil, err
	}
	job := &Job{Spec: node.Spec, Capabilities: r.Plan.HostedCapabilities(node)}
	if node.Spec.ExecutionModel != plan.ModelTool {
		job.Assignment, err = r.showAssignment(e, &remitv1.Envelope{Id: envelopeID})
		return job, err
	}
	loaded, err := r.loadAll(e.Task.brief.GetArguments(), e.Task.returned)
	if err != nil {
		return nil, err
	}
	job.Arguments, job.Returned, job.Approval = loaded[0], loaded[1], e.Task.hold.unspent()
	return job, nil
}

// JobSize gives how many bytes the work of a hosted agent's envelope copies from its run, and its tool if it is a tool task's.
func (r *Reader) JobSize(envelopeID string) (tool string, bytes int) {
	e, node, err := r.Held(envelopeID)
	if err != nil {
		return "", 0
	}
	t := e.Task
	if node.Spec.ExecutionModel == plan.ModelTool {
		return node.Spec.Tool, int(t.brief.GetArguments().GetSize() + t.returned.GetSize())
	}
	shown, _ := r.shown(t) // it fails only as r.node does
	return "", shown.size() + int(t.brief.GetContextPrompt().GetSize()) + len(node.Spec.GetOutputSchema().GetText())
}

// Screening gives what verification needs to screen a task's artifact, all but the artifact.
func (r *Reader) Screening(t *Task) (*meshv1.ScreenRequest, error) {
	node, err := r.node(t)
	if err != nil {
		return nil, err
	}
	request := &meshv1.ScreenRequest{Task: node.Spec}
	if len(node.Spec.VerificationStages) > 0 {
		return request, nil
	}
	request.Verification = r.Plan.Spec.Verification
	// The flow's policy has judged a pipeline's parts. A model could choose parts that it never judges.
	if node.Spec.ExecutionModel == plan.ModelPipeline {
		request.Verification = &remitv1.Verification{DefaultPolicy: plan.PolicyAutomatic, Rules: request.Verification.Rules}
	}
	if len(request.Verification.Rules) == 0 {
		return request, nil
	}
	visible, err := r.visible(t)
	if err == nil {
		err = visible.checkSize()
	}
	if err != nil {
		return nil, err
	}
	request.Input, request.Inputs, err = r.forRules(visible)
	return request, err
}

// forRules gives only what the rules can read, or each instance of a fan-out would carry the whole list.
func (r *Reader) forRules(s variables) (input, inputs *remitv1.Json, err error) {
	prune := func(ref *ledgerv1.Payload, use string, reads *expr.Reads) ([]byte, error) {
		if ref == nil || reads.None() {
			return nil, nil
		}
		return derive(r, ref, use, reads.Prune)
	}
	var read []*Task
	for _, dependency := range s.inputs {
		if r.Plan.RuleInputs.Member(dependency.id) != nil {
			read = append(read, dependency)
		}
	}
	joined, err := join(read, false, func(t *Task) ([]byte, error) {
		return prune(t.Output, "inputs."+t.id, r.Plan.RuleInputs.Member(t.id))
	})
	if err != nil {
		return nil, nil, err
	}
	pruned, err := prune(s.input, "input", &r.Plan.RuleInput)
	return asJSON(pruned), asJSON(joined), err
}

// Unscreened is Screening for an artifact that has been recorded. It gives nil if that has been screened since.
func (r *Reader) Unscreened(name string, attempt uint32) (*meshv1.ScreenRequest, error) {
	t := r.tasks[name]
	if !r.awaitsScreening(t) || t.Attempt != attempt {
		return nil, nil
	}
	request, err := r.Screening(t)
	if err != nil {
		return nil, err
	}
	request.Output = r.content(t.Output)
	return request, nil
}

// QuestionSize gives how many bytes the model is sent at a task's open stage.
func (r *Reader) QuestionSize(name string) int {
	t := r.tasks[name]
	if r.Ended() {
		return 0
	}
	return int(t.OpenStage.GetPrompt().GetSize() + t.brief.GetContextPrompt().GetSize() + t.Output.GetSize())
}

// Question gives what the model is asked at a stage, or nil if the stage has closed.
func (r *Reader) Question(name string, attempt, stage uint32) (*meshv1.AskModelRequest, error) {
	t := r.tasks[name]
	if r.Ended() || t.Attempt != attempt || t.OpenStage.GetStage() != stage {
		return nil, nil
	}
	loaded, err := r.loadAll(t.OpenStage.Prompt, t.brief.GetContextPrompt())
	if err != nil {
		return nil, err
	}
	node, err := r.node(t)
	if err != nil {
		return nil, err
	}
	retry := attemptTimeout(node)
	if !t.stageEnds.IsZero() {
		retry = max(t.stageEnds.Sub(r.Now), time.Millisecond) // 0 would mean an older caller
	}
	return &meshv1.AskModelRequest{
		VerificationPrompt: string(loaded[0]), ContextPrompt: string(loaded[1]),
		Output: r.content(t.Output), RetrySecs: retry.Seconds(),
	}, nil
}

func (r *Reader) content(ref *ledgerv1.Payload) *meshv1.Content {
	return &meshv1.Content{Ref: ref, Data: r.Inline(ref.Digest)}
}
