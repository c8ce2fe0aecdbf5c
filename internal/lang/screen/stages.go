package screen

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/pkg/remitv1"
)

// chooseStages gives the task's own, else the first matching rule's, else the flow's default.
func chooseStages(ctx context.Context, request *meshv1.ScreenRequest, output func() (any, error)) ([]*remitv1.VerificationStage, error) {
	own, flow := request.GetTask().GetVerificationStages(), request.GetVerification()
	if len(own) > 0 || flow == nil {
		return own, nil
	}
	var vars expr.Vars
	for i, rule := range flow.GetRules() {
		if vars == nil {
			vars = expr.Vars{
				"task":   sync.OnceValues(func() (any, error) { return describe(request.GetTask()), nil }),
				"input":  decoded(request.GetInput()),
				"inputs": decoded(request.GetInputs()),
				"output": output,
			}
		}
		matches, err := evaluate(ctx, rule.GetWhen(), vars, "task", "input", "inputs", "output")
		if err != nil {
			return nil, fmt.Errorf("verification.rules[%d].when cannot be evaluated: %w", i, err)
		}
		if matches {
			return []*remitv1.VerificationStage{{Policy: rule.GetPolicy(), Validators: rule.GetValidators(), Quorum: rule.GetQuorum()}}, nil
		}
	}
	return []*remitv1.VerificationStage{{Policy: flow.GetDefaultPolicy(), Validators: flow.GetValidators(), Quorum: flow.GetQuorum()}}, nil
}

// needingVerdict leaves out the automatic stages, which the schema and checks have settled.
func needingVerdict(stages []*remitv1.VerificationStage) (kept []*remitv1.VerificationStage) {
	for _, stage := range stages {
		if cmp.Or(stage.GetPolicy(), plan.PolicyAutomatic) != plan.PolicyAutomatic {
			stage = proto.CloneOf(stage)
			stage.Quorum = max(stage.Quorum, 1)
			kept = append(kept, stage)
		}
	}
	return kept
}

// decoded reads a missing value as an empty object, so that a rule can ask what it has.
func decoded(json *remitv1.Json) func() (any, error) {
	return sync.OnceValues(func() (any, error) { return expr.Variable([]byte(cmp.Or(json.GetText(), "{}"))) })
}

// describe gives the task as a rule sees it. A rule meets every task of its
// flow, so a field that one leaves out is empty there, and not an error.
func describe(task *remitv1.TaskSpec) any {
	tools := make([]any, len(task.GetTools()))
	for i, rule := range task.GetTools() {
		tools[i] = map[string]any{"name": rule.GetName(), "where": rule.GetWhere()}
	}
	return map[string]any{
		"id":                    task.GetId(),
		"execution_model":       task.GetExecutionModel(),
		"required_capabilities": list(task.GetRequiredCapabilities()),
		"depends_on":            list(task.GetDependsOn()),
		"tool":                  task.GetTool(),
		"tools":                 tools,
		"assign":                task.GetAssign(),
		"monitoring_mode":       task.GetMonitoringMode(),
		"max_depth":             int64(task.GetMaxDepth()),
		"max_attempts":          int64(task.GetMaxAttempts()),
		"timeout_secs":          task.GetTimeoutSecs(),
	}
}

func list(names []string) []any {
	items := make([]any, len(names))
	for i, name := range names {
		items[i] = name
	}
	return items
}
