package flows_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/modeltest"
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

func TestTheModelIsSentOnlySoManyBytesAtOnce(t *testing.T) {
	const large, fit = 13 << 20, 2 // in four fifths of 48 MiB
	for due, task := range map[string]string{
		"TASK_ASSIGNED":        `execution_model: analysis`,
		"VERIFICATION_PENDING": `execution_model: tool, tool: look, arguments: {}, context_prompt: "${{ input }}", verification_stages: [{policy: model}]`,
	} {
		t.Run(due, func(t *testing.T) {
			arrived, release := make(chan struct{}, 100), make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if size, _ := io.Copy(io.Discard, r.Body); size > large {
					arrived <- struct{}{}
					select {
					case <-release:
					case <-t.Context().Done():
					}
				}
				modeltest.Counted(0, `{"passed":true,"reason":"fine"}`)(w, r)
			}))
			t.Cleanup(server.Close)
			w := newWorld(t, func(c *config.Config) { c.Model = config.Model{BaseURL: server.URL, Name: modeltest.Name} },
				withTools(t, map[string]func(object) (object, error){"look": func(args object) (object, error) { return args, nil }}))
			spec := fmt.Sprintf(`tasks: [{id: a, %s}, {id: b, %[1]s}, {id: c, %[1]s}]`, task)
			run := w.start(spec, `"`+strings.Repeat("a", large)+`"`)
			for range fit {
				<-arrived
			}
			w.await(run, due, 3)
			for range 50 { // they do not wait, and give a third large one time to come
				w.complete(spec, `"small"`)
			}
			w.equal("large requests past those that fit", len(arrived), 0)
			close(release)
			w.finish(run, "completed")
		})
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
