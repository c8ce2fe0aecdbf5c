package flows_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

func TestADelegateHasNoMoreThanItsDelegator(t *testing.T) {
	var calls atomic.Int32
	w := newWorld(t, lookup(t, &calls))
	w.agent("lead", func(ctx context.Context, task *agent.Task) (any, error) {
		var report []string
		err := task.Delegate(ctx, request(`tasks: [{id: part, assign: helper, tools: [{name: lookup}]}]`, ``).Spec.Tasks[0], &report)
		return append(report, client.Reason(task.CallTool(ctx, "lookup", object{"key": "k"}, nil))), err
	})
	w.agent("helper", func(ctx context.Context, task *agent.Task) (any, error) {
		report := []string{task.Input.GetText()}
		for _, key := range []string{"other", "k"} {
			report = append(report, client.Reason(task.CallTool(ctx, "lookup", object{"key": key}, nil)))
		}
		_, err := task.Client.GetTask(ctx, &remitv1.GetTaskRequest{Id: strings.TrimSuffix(task.ID, ".part")})
		return append(report, client.Reason(err)), nil
	})
	run := w.complete(`
tasks:
  - id: a
    assign: lead
    input: ${{ input.key }}
    tools: [{name: lookup, where: "args.key == ${{ input.key }}"}]
    max_tool_calls: 1
    max_depth: 1
`, `{"key":"k","hidden":true}`)
	w.equal("the input, a call outside the where, one within it, reading the parent, and the lead's own call",
		w.output(run+".a"), `["\"k\"","NOT_FOUND","","NOT_FOUND","NOT_FOUND"]`)
	w.equal("the calls made", calls.Load(), int32(1))
}
