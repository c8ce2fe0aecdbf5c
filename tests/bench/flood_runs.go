package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/pkg/remitv1"
)

func init() {
	floodings["items"] = flooding{pour: wideRuns(134, 10_000, &remitv1.TaskSpec{})}
	floodings["tool-items"] = flooding{pour: wideRuns(442, 1000, &remitv1.TaskSpec{
		ExecutionModel: "tool", Tool: "echo", Arguments: &remitv1.Json{Text: `{"text":"${{ string(item) }}"}`},
	})}
	floodings["conditions"] = flooding{pour: costlyConditions}
}

// wideRuns submits runs that each do a task for many items. The flooding team has no agent.
func wideRuns(runs, items int, task *remitv1.TaskSpec) func(context.Context, *flooder) error {
	return func(ctx context.Context, f *flooder) error {
		task.Id, task.ForEach = "each", fmt.Sprintf("lists.range(%d)", f.scaled(items))
		return f.repeat(ctx, f.scaled(runs), 16, func(ctx context.Context) error {
			_, err := f.client.RunTask(ctx, &remitv1.RunRequest{Task: task})
			return err
		})
	}
}

// costlyConditions submits two runs whose every task scans a long list, and times reading and cancelling one of them.
func costlyConditions(ctx context.Context, f *flooder) error {
	request := &remitv1.RunRequest{
		Spec:  &remitv1.FlowSpec{Name: "choosy"},
		Input: &remitv1.Json{Text: `{"items":[` + strings.Repeat("0,", f.scaled(100_000)) + `0]}`},
	}
	for i := range f.scaled(5000) {
		request.Spec.Tasks = append(request.Spec.Tasks, &remitv1.TaskSpec{Id: fmt.Sprint("t", i), When: "input.items.exists(n, n < 0)"})
	}
	var run *remitv1.Run
	err := f.repeat(ctx, 2, 1, func(ctx context.Context) (err error) {
		run, err = f.client.RunFlow(ctx, request)
		return err
	})
	if run == nil || err != nil || backoff.Sleep(ctx, time.Second) != nil {
		return err
	}
	took, err := timed(func() error {
		_, err := f.client.GetRun(f.ctx, &remitv1.GetRunRequest{Id: run.RunId})
		if err == nil && f.percent >= 100 { // a smaller one may have ended
			_, err = f.client.CancelRun(f.ctx, &remitv1.CancelRunRequest{Id: run.RunId})
		}
		return err
	})()
	report("conditions: reading and cancelling such a run", "ms", took, atMost(1000))
	return err
}
