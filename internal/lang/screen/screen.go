// Package screen applies a task's schema and checks to its output, and picks
// the stages that follow. It loads and decodes only what one of them reads.
package screen

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/remitv1"
)

// namedChecks bounds the failed checks that a reason spells out.
const namedChecks = 5

// Screen judges the output that load gives. Its only errors are load's and ctx's, which are no verdict.
func Screen(ctx context.Context, request *meshv1.ScreenRequest, load func() ([]byte, error)) (*meshv1.Judgement, error) {
	var loadErr error
	text := sync.OnceValue(func() (text []byte) {
		text, loadErr = load()
		return text
	})
	judgement := judge(ctx, request, text)
	if err := cmp.Or(loadErr, ctx.Err()); err != nil {
		return nil, err
	}
	judgement.Reason = hint.Clip(judgement.Reason, limit.NoteBytes)
	return judgement, nil
}

func judge(ctx context.Context, request *meshv1.ScreenRequest, text func() []byte) *meshv1.Judgement {
	task := request.GetTask()
	if source := task.GetOutputSchema().GetText(); source != "" {
		compiled, err := schema.CompileWithin(ctx, []byte(source), nil)
		if err != nil {
			return &meshv1.Judgement{Fatal: true, Reason: "output_schema: " + err.Error()}
		}
		if err := compiled.Validate(ctx, text()); err != nil {
			return &meshv1.Judgement{Reason: "the output does not fit output_schema: " + err.Error()}
		}
	}
	output := sync.OnceValues(func() (any, error) { return expr.Variable(text()) })
	if reason := failedChecks(ctx, task, output); reason != "" {
		return &meshv1.Judgement{Reason: reason}
	}
	stages, err := chooseStages(ctx, request, output)
	if err != nil {
		return &meshv1.Judgement{Fatal: true, Reason: err.Error()}
	}
	return &meshv1.Judgement{Passed: true, Stages: needingVerdict(stages)}
}

// failedChecks names several failures at once, so that one more attempt can mend them all.
func failedChecks(ctx context.Context, task *remitv1.TaskSpec, output func() (any, error)) string {
	var failures []string
	for i, check := range task.GetChecks() {
		holds, err := evaluate(ctx, check, expr.Vars{"output": output}, "output")
		if err != nil {
			failures = append(failures, fmt.Sprintf("checks[%d] cannot be evaluated: %v", i, err))
		} else if !holds {
			failures = append(failures, fmt.Sprintf("checks[%d] is false: %s", i, strings.Join(strings.Fields(check), " ")))
		}
		if len(failures) == namedChecks {
			break
		}
	}
	return strings.Join(failures, "; ")
}

func evaluate(ctx context.Context, condition string, vars expr.Vars, names ...string) (bool, error) {
	program, err := expr.Compile(condition, names...)
	if err != nil {
		return false, err
	}
	return program.BoolUntil(ctx, vars)
}
