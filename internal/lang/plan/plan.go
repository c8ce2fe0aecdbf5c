// Package plan turns a FlowSpec into what execution runs. It does no I/O.
//
// A plan is a ceiling: the tasks that a delegate or a model adds during a run
// pass the same checks as authored ones, and can only narrow it. A plan is
// never changed once it is made, so runs may share it.
package plan

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/remitv1"
)

// Plan is a checked flow.
type Plan struct {
	// Spec is a normalised copy: keywords are in snake_case, defaults are filled
	// in, and Routing, its Weights and Verification are set. It compiles to the same plan.
	Spec  *remitv1.FlowSpec
	Tasks []*Task
	// RuleInput and RuleInputs are what verification.rules can read of `input` and `inputs`.
	RuleInput, RuleInputs expr.Reads

	byID        map[string]*Task
	inputSchema *schema.Schema
	agents      roster
	// What the flow as a whole needs; see findNeeds.
	tools, capabilities []string
	validators          map[string]bool
	modelTask           string
}

// Task is a checked task. Its expressions and templates are nil when absent.
type Task struct {
	// Spec is normalised, with verification_policy folded into verification_stages.
	// No stages means that the flow's rules and default apply.
	Spec     *remitv1.TaskSpec
	Children []*Task
	// Dependents are the ids of the siblings that depend on it.
	Dependents []string
	// Hosted is the hosted agent that takes it; "" for outside agents and pipelines.
	Hosted string
	// Eligible are the outside agents that may bid. Empty means anyone.
	Eligible []string
	// Tools is its ToolAccess grant. Each ${{ }} of a where has become bound[i],
	// whose value Bindings[i] gives.
	Tools    []*remitv1.ToolRule
	Bindings []*expr.Program

	When, ForEach                     *expr.Program
	ContextPrompt, VerificationPrompt *expr.Text
	Input, Arguments                  *expr.Template
	// ConditionUses covers when, for_each and a pipeline's bindings, ReviewUses the verification prompt,
	// and TemplateUses the other templates and the bindings.
	ConditionUses, TemplateUses, ReviewUses Uses
	// Narrow is set if it has clears, and an output_schema too narrow to carry instructions. Otherwise only a person's verdict lets it clear a label.
	Narrow bool

	byID map[string]*Task
	sees view
	// terms are those of its own stages, and of the tasks above it.
	terms stageTerms
	// shorthand is set if its one stage was written as verification_policy.
	shorthand bool
}

// Compile checks a flow and reports all its problems at once. It leaves spec as it was.
func Compile(spec *remitv1.FlowSpec) (*Plan, error) { return CompileUntil(context.Background(), spec) }

// CompileUntil is Compile that gives up when ctx ends. Its schemas take the turns that schema.For has put in ctx.
func CompileUntil(ctx context.Context, spec *remitv1.FlowSpec) (*Plan, error) {
	return compileSpec(ctx, spec, false)
}

// Reopen is CompileUntil for a spec that was accepted before, when names that match nothing may have been.
func Reopen(ctx context.Context, spec *remitv1.FlowSpec) (*Plan, error) {
	return compileSpec(ctx, spec, true)
}

func compileSpec(ctx context.Context, spec *remitv1.FlowSpec, recorded bool) (*Plan, error) {
	if spec == nil {
		spec = &remitv1.FlowSpec{}
	}
	if err := checkSize(spec, spec.GetTasks(), limit.Tasks); err != nil {
		return nil, err
	}
	p := &Plan{Spec: proto.CloneOf(spec)}
	c := &compiler{ctx: ctx, plan: p, recorded: recorded}
	c.flow(p.Spec)
	p.Tasks, p.byID = c.siblings("tasks", p.Spec.GetTasks(), setting{})
	if err := cmp.Or(context.Cause(ctx), c.err()); err != nil {
		return nil, err
	}
	if err := p.checkDescribable(); err != nil {
		return nil, err
	}
	p.findNeeds()
	return p, nil
}

// Single wraps one task in a flow that is named after it.
func Single(task *remitv1.TaskSpec) *remitv1.FlowSpec {
	const unnamed = "task"
	only := &remitv1.TaskSpec{}
	proto.Merge(only, task)
	only.Id = cmp.Or(only.GetId(), unnamed)
	spec := &remitv1.FlowSpec{Name: only.GetId(), Tasks: []*remitv1.TaskSpec{only}}
	if ids.CheckName("name", spec.GetName()) != nil {
		spec.Name = unnamed
	}
	return spec
}

// Task finds a top-level task, or gives nil.
func (p *Plan) Task(id string) *Task { return p.byID[id] }

// Child finds a task of a pipeline, or gives nil.
func (t *Task) Child(id string) *Task { return t.byID[id] }

// Input checks a run's input against input_schema, and gives it with that
// schema's defaults. No input counts as {}.
func (p *Plan) Input(ctx context.Context, json []byte) ([]byte, error) {
	if len(json) == 0 {
		json = []byte("{}")
	}
	if p.inputSchema == nil {
		return json, nil
	}
	json, err := p.inputSchema.Complete(ctx, json)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil && fault.Reason(err) != fault.ReasonTooLarge {
		err = fault.Invalid("input", "does not match the flow's input_schema: %v", err)
	}
	return json, err
}

func checkSize(whole proto.Message, tasks []*remitv1.TaskSpec, most int) error {
	count := 0
	for depth := 1; len(tasks) > 0; depth++ {
		if count += len(tasks); count > most {
			return fault.TooLarge("there are more tasks than the limit of %d", most)
		}
		if depth > limit.Depth {
			return fault.TooLarge("tasks are nested deeper than the limit of %d", limit.Depth)
		}
		var nested []*remitv1.TaskSpec
		for _, t := range tasks {
			nested = append(nested, t.GetTasks()...)
		}
		tasks = nested
	}
	if proto.Size(whole) > limit.SpecBytes {
		return fault.TooLarge("the spec is larger than the limit of %d MiB", limit.SpecBytes>>20)
	}
	return nil
}
