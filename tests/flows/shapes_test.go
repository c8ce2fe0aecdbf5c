package flows_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestAJoinSeesNullForASkippedBranch(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", echo)
	run := w.complete(`
tasks:
  - {id: left, input: {n: "${{ input.n }}", big: "${{ input.big }}"}}
  - {id: right, when: input.n > 100}
  - {id: join, depends_on: [left, right]}
  - {id: after_right, depends_on: [right]}
`, `{"n":42,"big":123456789012345678901234567890}`)
	w.equal("the join", w.output(run+".join"),
		`{"input":{"n":42,"big":123456789012345678901234567890},"inputs":{"left":{"input":{"n":42,"big":123456789012345678901234567890}},"right":null}}`)
	w.equal("a task with only skipped dependencies", w.task(run+".after_right").State, "skipped")
}

func TestBranchesRunAtOnce(t *testing.T) {
	w := newWorld(t)
	var both sync.WaitGroup
	both.Add(2)
	w.agent("worker", func(context.Context, *agent.Task) (any, error) { both.Done(); both.Wait(); return 1, nil })
	w.complete(`tasks: [{id: a}, {id: b}]`, `{}`)
}

func TestAResultIsNeverExpanded(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", relay)
	run := w.complete(`
tasks:
  - {id: a, input: "${{ input.text }}"}
  - {id: b, depends_on: [a], input: "said ${{ inputs.a }}"}
`, `{"text":"${{ input.secret }}","secret":"hidden"}`)
	w.equal("the output", w.output(run+".b"), `"said ${{ input.secret }}"`)
}

func TestAPipelineJoinsItsTasks(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", relay)
	run := w.complete(`
tasks:
  - id: each
    for_each: input.numbers
    execution_model: pipeline
    tasks:
      - {id: double, input: "${{ item * 2 }}"}
      - {id: next, depends_on: [double], input: "${{ inputs.double + 1 }}", when: item != 2}
  - {id: last, depends_on: [each], input: "${{ inputs.each[2].next }}"}
`, `{"numbers":[1,2,3]}`)
	w.equal("the list", w.output(run+".each"), `[{"double":2,"next":3},{"double":4,"next":null},{"double":6,"next":7}]`)
	w.equal("the last", w.output(run+".last"), `7`)
}

func TestForEachKeepsToMaxParallel(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", echo)
	run := w.complete(`tasks: [{id: each, for_each: lists.range(20), max_parallel: 3}, {id: none, for_each: "[]"}]`, `{"hidden":true}`)
	open, most := 0, 0
	for _, event := range w.history(run, "") {
		if strings.HasPrefix(event.Task, "each.") {
			open += map[string]int{"TASK_POSTED": 1, "TASK_COMPLETED": -1}[event.Type]
			most = max(most, open)
		}
	}
	w.equal("the most under way", most, 3)
	w.equal("an instance", w.output(run+".each.7"), `{"item":7}`)
	w.equal("no items", w.output(run+".none"), `[]`)
}

func TestOnItemFailure(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", func(_ context.Context, task *agent.Task) (any, error) {
		if task.Item.GetText() == "2" {
			return nil, errors.New("two is too hard")
		}
		return task.Item, nil
	})
	const spec = `tasks: [{id: each, for_each: "[1, 2, 3]", max_attempts: 1, on_item_failure: %s}]`
	w.equal("continue", w.output(w.complete(fmt.Sprintf(spec, "continue"), `{}`)+".each"), `[1,null,3]`)
	w.contains("fail", w.finish(w.start(fmt.Sprintf(spec, "fail"), `{}`), "failed").Reason, "two is too hard")
}

func TestVerifiedArtifactsOutliveAFailedRun(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", relay)
	run := w.start(`tasks: [{id: good}, {id: bad, depends_on: [good], checks: [output.n > 1]}, {id: never, depends_on: [bad]}]`, `{"n":1}`)
	w.contains("the reason", w.finish(run, "failed").Reason, "output.n > 1")
	w.Restart()
	w.equal("the verified artifact", w.output(run+".good"), `{"n":1}`)
	w.equal("the attempts", w.task(run+".bad").Attempt, uint32(3))
	_, err := w.Operator.GetArtifact(w.ctx, &remitv1.GetArtifactRequest{Id: run + ".bad"})
	w.refused("a rejected artifact", err, "NOT_VERIFIED")
	w.equal("the task after it", w.task(run+".never").State, "cancelled")
}

// stall tells of each start, and of why each attempt was ended.
func stall(started chan<- string, ended chan<- error) agent.Handler {
	return func(ctx context.Context, task *agent.Task) (any, error) {
		started <- task.ID
		<-ctx.Done()
		ended <- context.Cause(ctx)
		return nil, ctx.Err()
	}
}

func TestTimeouts(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", stall(make(chan string, 9), make(chan error, 9)))
	attempt := w.start(`tasks: [{id: slow, timeout_secs: 0.2, max_attempts: 2}]`, `{}`)
	whole := w.start(`{timeout_secs: 0.3, tasks: [{id: slow}]}`, `{}`)
	w.contains("an attempt's", w.finish(attempt, "failed").Reason, "deadline")
	w.equal("the attempts", w.task(attempt+".slow").Attempt, uint32(2))
	w.contains("a run's", w.finish(whole, "failed").Reason, "timeout_secs")
}

func TestCancellingStopsTheAgent(t *testing.T) {
	w := newWorld(t)
	started, ended := make(chan string, 1), make(chan error, 1)
	w.agent("worker", stall(started, ended))
	run := w.start(`tasks: [{id: slow}]`, `{}`)
	<-started
	w.equal("the reason", must.Get(w.Operator.CancelRun(w.ctx, &remitv1.CancelRunRequest{Id: run, Reason: "not needed"})).Reason, "not needed")
	if closed, ok := errors.AsType[*agent.ClosedError](<-ended); !ok || closed.Reason != "cancelled" {
		t.Errorf("the handler ended with %v", closed)
	}
	w.equal("the task", w.task(run+".slow").State, "cancelled")
}

func TestLargeValuesGoByReference(t *testing.T) {
	w := newWorld(t)
	w.agent("worker", relay)
	large := `"` + strings.Repeat("0123456789abcdef", 3<<16) + `"` // three times NATS's limit on a message
	run := w.complete(`tasks: [{id: a, checks: [size(output) > 1000000]}, {id: b, depends_on: [a], input: "${{ inputs.a }}"}]`, large)
	if w.output(run+".b") != large {
		t.Error("the artifact changed on its way")
	}
}

func TestAListPastTheLimitFailsItsTask(t *testing.T) {
	w := newWorld(t)
	input := "[" + strings.Repeat("0,", 10_000) + "0]"
	w.contains("the reason", w.finish(w.start(`tasks: [{id: each, for_each: input}]`, input), "failed").Reason, "the limit is 10000")
}
