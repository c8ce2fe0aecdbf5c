//go:build linux

package limits_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func unthrottled() object { return object{"limits": object{"token_rate": 1e6, "entity_rate": 1e6}} }

func TestTheTasksOfASpec(t *testing.T) {
	g := start(t, unthrottled())
	submit := func(tasks int) (*remitv1.Run, error) {
		spec := &remitv1.FlowSpec{Name: "wide"}
		for i := range tasks {
			spec.Tasks = append(spec.Tasks, &remitv1.TaskSpec{Id: fmt.Sprint("t", i)})
		}
		return g.RunFlowAndWait(g.ctx, &remitv1.RunRequest{Spec: spec})
	}
	for _, tasks := range []int{5001, 150_000} {
		_, err := submit(tasks)
		g.refused(fmt.Sprint(tasks, " tasks"), err, "TOO_LARGE", "5000")
	}
	g.peakedUnder(whileRefusing)

	g.serve(relay)
	if run := must.Get(submit(5000)); run.State != "completed" {
		t.Errorf("the run of 5000 tasks is %s: %s", run.State, run.Reason)
	}
	g.peakedUnder(whileWorking)
}

func TestTheItemsOfAForEach(t *testing.T) {
	g := start(t, unthrottled())
	const each = `tasks: [{id: each, for_each: input}]`
	for _, items := range []int{10_001, 2_000_000} {
		g.run(each, list(items), "failed", "10000")
	}
	g.peakedUnder(whileRefusing)

	g.serve(func(_ context.Context, task *agent.Task) (any, error) { return task.Item, nil })
	if g.output(g.run(each, list(10_000), "completed", "")) != list(10_000) {
		t.Error("the outputs are not the items")
	}
	g.peakedUnder(whileWorking)
}

func TestTheNestingOfJSON(t *testing.T) {
	g := start(t, nil)
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, depth := range []int{129, 10_000_000} {
		status, reply := g.post(g.token, "/task/run", strings.NewReader(`{"task":{"id":"a"},"input":`+nested(depth)+`}`))
		if status != http.StatusRequestEntityTooLarge || !strings.Contains(reply, "128") {
			t.Errorf("%d deep: got %d %.300s", depth, status, reply)
		}
	}
	g.peakedUnder(whileRefusing)

	g.serve(relay)
	if got := g.output(g.run(`tasks: [{id: a}]`, nested(128), "completed", "")); got != nested(128) {
		t.Errorf("128 deep came back as %s", got)
	}
}

func TestTheDepthOfDelegation(t *testing.T) {
	g := start(t, nil)
	for _, depth := range []uint32{17, 1 << 30} {
		_, err := g.RunTask(g.ctx, &remitv1.RunRequest{Task: &remitv1.TaskSpec{Id: "a", MaxDepth: depth}})
		g.refused(fmt.Sprint("max_depth ", depth), err, "INVALID_ARGUMENT", "16")
	}
	// Each task delegates for as long as it may, and counts the levels below it.
	g.serve(func(ctx context.Context, task *agent.Task) (any, error) {
		left, below := task.Assignment.Envelope.MaxDepth, 0
		err := task.Delegate(ctx, &remitv1.TaskSpec{Id: "d", MaxDepth: max(left, 1) - 1}, &below)
		if left == 0 && client.Reason(err) == "NOT_FOUND" {
			return 0, nil
		}
		return below + 1, err
	})
	if got := g.output(g.run(`tasks: [{id: a, max_depth: 16}]`, "{}", "completed", "")); got != "16" {
		t.Errorf("the chain is %s deep", got)
	}

	scope := &remitv1.Scope{Actions: []string{"run"}}
	holder := g.entity("holder", scope)
	for range 16 {
		holder = g.WithToken(must.Get(holder.DeriveToken(g.ctx, &remitv1.DeriveTokenRequest{Scope: scope})).Token)
	}
	_, err := holder.DeriveToken(g.ctx, &remitv1.DeriveTokenRequest{Scope: scope})
	g.refused("a 17th derived token", err, "TOO_LARGE", "16")
	g.peakedUnder(whileRefusing)
}

func TestTheCostOfAnExpression(t *testing.T) {
	g := start(t, nil)
	when := func(condition string) string { return `tasks: [{id: a, when: "` + condition + `"}]` }
	// Left to finish, the first would take 10^15 steps, and the second would make 10^10 values.
	g.run(when("input.all(a, input.all(b, input.all(c, a == c)))"), list(100_000), "failed", "cost limit")
	g.run(when("input.map(a, input.map(b, b)).size() > 0"), list(100_000), "failed", "cost limit")
	g.peakedUnder(whileRefusing)

	g.serve(relay)
	g.run(when("input.all(a, input.all(b, a == b))"), list(200), "completed", "")
	g.run(when("input.all(a, a == 0)"), list(500_000), "completed", "")
	g.peakedUnder(whileWorking)
}
