package flows_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestRunsWaitForMemoryAndNewOnesAreRefused(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.RunsMiB = 1 })
	const wide = `{name: wide, tasks: [{id: each, for_each: "lists.range(int(input))"}]}`
	first := w.start(wide, `200`)
	w.await(first, "TASK_POSTED", 200)
	second := w.start(wide, `400`)
	w.Restart()
	w.equal("the tasks of a run that waits", len(must.Get(w.Operator.GetRun(w.ctx, &remitv1.GetRunRequest{Id: second})).Tasks), 1)

	large := &remitv1.RunRequest{Task: &remitv1.TaskSpec{ContextPrompt: strings.Repeat("a", 120<<10)}}
	_, err := w.Operator.RunFlow(w.ctx, large)
	w.refused("a run past the limit", err, "UNAVAILABLE")
	if err == nil {
		t.FailNow()
	}
	w.contains("its error", fmt.Sprint(err), "limits.runs_mib; try again")
	large.Namespace = "other"
	must.Get(w.Operator.RunFlow(w.ctx, large))

	must.Get(w.Operator.CancelRun(w.ctx, &remitv1.CancelRunRequest{Id: first}))
	w.await(second, "TASK_POSTED", 400)
}

func TestWideRunsAllFinishWithinTheHostedTasks(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.HostedTasks = 5 }, withTools(t, map[string]func(object) (object, error){
		"look": func(args object) (object, error) { return args, nil },
	}))
	const wide = `{name: wide, tasks: [{id: each, for_each: lists.range(70), execution_model: tool, tool: look}]}`
	for _, id := range []string{w.start(wide, `{}`), w.start(wide, `{}`)} {
		w.finish(id, "completed")
		open, most := 0, 0
		for _, event := range w.history(id, "") {
			open += map[string]int{"ENVELOPE_ISSUED": 1, "ENVELOPE_RETIRED": -1}[event.Type]
			most = max(most, open)
		}
		w.equal("from one to four tasks were open at once", most >= 1 && most <= 4, true)
	}
}

func TestARunOfSlowConditionsCanBeReadAndCancelled(t *testing.T) {
	w := newWorld(t)
	slow := request(`{name: slow, tasks: [{id: first}]}`, `[`+strings.Repeat("0,", 100_000)+`0]`)
	for i := range 4000 {
		slow.Spec.Tasks = append(slow.Spec.Tasks, &remitv1.TaskSpec{Id: fmt.Sprint("t", i), When: "input.exists(n, n < 0)"})
	}
	id := must.Get(w.Operator.RunFlow(w.ctx, slow)).RunId
	w.equal("the run", must.Get(w.Operator.CancelRun(w.ctx, &remitv1.CancelRunRequest{Id: id})).State, "cancelled")
	w.equal("most conditions were never evaluated", len(w.history(id, "TASK_SKIPPED")) < 1000, true)
}
