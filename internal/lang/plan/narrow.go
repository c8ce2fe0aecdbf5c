package plan

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/remitv1"
)

// MostProposed bounds the tasks that a model may propose at once, nested ones included.
const MostProposed = 100

// mostAddedAttempts keeps an added task that fails at once from filling the ledger.
const mostAddedAttempts = 100

// narrowing holds what a task added during a run may not exceed, beside its parent's tools.
type narrowing struct {
	parent   *Task
	maxDepth uint32
	// proposed is true for a model's tasks, and false for a delegate's.
	proposed bool
}

// Delegated checks a sub-task that the holder of parent's DCT hands on.
func (p *Plan) Delegated(namespace string, parent *Task, spec *remitv1.TaskSpec) (*Task, error) {
	return p.delegated(namespace, parent, spec, false)
}

// Decomposed checks the tasks that a model proposes for parent.
func (p *Plan) Decomposed(namespace string, parent *Task, specs []*remitv1.TaskSpec) ([]*Task, error) {
	return p.decomposed(namespace, parent, specs, false)
}

// ReopenAdded is Reopen for what a run has recorded: a delegated task, or a proposal with its tasks inside.
func (p *Plan) ReopenAdded(namespace string, parent *Task, spec *remitv1.TaskSpec, proposal bool) ([]*Task, error) {
	if proposal {
		return p.decomposed(namespace, parent, spec.GetTasks(), true)
	}
	t, err := p.delegated(namespace, parent, spec, true)
	return []*Task{t}, err
}

// narrower compiles schemas in the namespace's turn, and to their end, since a run's step cannot be left half made.
func (p *Plan) narrower(namespace string, recorded bool, n narrowing) *compiler {
	return &compiler{ctx: schema.For(context.Background(), namespace), plan: p, recorded: recorded, narrowing: &n}
}

func (p *Plan) delegated(namespace string, parent *Task, spec *remitv1.TaskSpec, recorded bool) (*Task, error) {
	const path = "task"
	if spec == nil {
		return nil, fault.Invalid(path, "is required")
	}
	if parent.Spec.GetMaxDepth() == 0 {
		return nil, fault.Invalid(path, "%s may not be sub-delegated: its max_depth is 0", hint.Quote(parent.Spec.GetId()))
	}
	if err := checkSize(spec, spec.GetTasks(), MostProposed); err != nil {
		return nil, err
	}
	c := p.narrower(namespace, recorded, narrowing{parent: parent, maxDepth: parent.Spec.GetMaxDepth() - 1})
	spec = proto.CloneOf(spec)
	fields := spec.ProtoReflect().Descriptor().Fields()
	for _, name := range []protoreflect.Name{"depends_on", "for_each", "when", "tasks"} {
		if field := fields.ByName(name); spec.ProtoReflect().Has(field) {
			c.problem(path+"."+string(name), "is not for a delegated task")
			spec.ProtoReflect().Clear(field)
		}
	}
	t := c.task(path, spec, setting{parent.childView(), parent, parent.terms})
	if err := c.err(); err != nil {
		return nil, err
	}
	return t, nil
}

func (p *Plan) decomposed(namespace string, parent *Task, specs []*remitv1.TaskSpec, recorded bool) ([]*Task, error) {
	proposal := &remitv1.FlowSpec{Tasks: specs}
	if err := checkSize(proposal, specs, MostProposed); err != nil {
		return nil, err
	}
	c := p.narrower(namespace, recorded, narrowing{parent: parent, maxDepth: parent.Spec.GetMaxDepth(), proposed: true})
	tasks, _ := c.siblings("tasks", proto.CloneOf(proposal).GetTasks(), setting{parent.childView(), parent, parent.terms})
	if err := c.err(); err != nil {
		return nil, err
	}
	return tasks, nil
}

func (c *compiler) narrow(path string, t *Task) {
	n, p, spec := c.narrowing, c.plan, t.Spec
	switch model := spec.GetExecutionModel(); {
	case model == ModelDecompose, model == ModelPipeline && !n.proposed:
		c.problem(path+".execution_model", "%s is only for a task that the flow's author wrote", model)
	case model == ModelAnalysis && !n.proposed && len(p.agents.hosted[HostedAnalysis]) == 0:
		c.problem(path+".execution_model", "the flow declares no hosted analysis agent")
	}
	if spec.GetMaxDepth() > n.maxDepth {
		c.problem(path+".max_depth", "must be at most %d, as %s has %d", n.maxDepth, hint.Quote(n.parent.Spec.GetId()), n.parent.Spec.GetMaxDepth())
	}
	if spec.GetMaxAttempts() > mostAddedAttempts {
		c.problem(path+".max_attempts", "must be at most %d in a task that is added during a run", mostAddedAttempts)
	}
	spec.TimeoutSecs = min(spec.GetTimeoutSecs(), n.parent.Spec.GetTimeoutSecs())
	// A validator is shown the artifact, and may be given tools.
	for _, name := range t.validators() {
		if len(p.agents.names) > 0 && !slices.Contains(p.agents.outside, name) && !p.validators[name] {
			c.problem(path+".validators", "%s is not among the flow's agents or validators", hint.Quote(name))
		}
	}
	if missing := lacking(p.capabilities, p.HostedCapabilities(t)); len(missing) > 0 {
		c.problem(path+".required_capabilities", "no hosted agent of the flow has %s", hint.Quote(missing[0]))
	}
	if asksModel(spec.GetVerificationStages()) && p.modelTask == "" {
		c.problem(path+".verification_policy", "the flow uses no model, so a task added to it cannot")
	}
	// A task's own policy beats the flow's, and a proposed task's output goes on to other tasks.
	v := p.Spec.GetVerification()
	if n.proposed && len(spec.GetVerificationStages()) > 0 && (v.GetDefaultPolicy() != PolicyAutomatic || len(v.GetRules()) > 0) {
		c.problem(path+".verification_policy", "cannot replace the flow's own verification%sleave it out", hint.Mark)
	}
}
