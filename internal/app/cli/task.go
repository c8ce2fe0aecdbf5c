package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/app/cli/runview"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/pkg/remitv1"
)

// shownInputBytes is where a line cuts a task's input off. --json has it whole.
const shownInputBytes = 1 << 10

func (a *app) showTask(ctx context.Context, gateway remote, id string) error {
	t, err := gateway.GetTask(ctx, &remitv1.GetTaskRequest{Id: id, History: new(true), Input: new(true)})
	if err != nil {
		return ifNotFound(err, "a task's id is RUN.NAME; `remit runs RUN` lists the names")
	}
	if a.json {
		return writeJSON(a.out, t)
	}
	clip := func(json *remitv1.Json) string { return hint.Clip(json.GetText(), shownInputBytes) }
	h, in := t.History, t.Input
	lines := []string{
		"task", t.TaskId, "flow", h.GetFlow(), "started by", h.GetSubmitter(), "state", t.State, "waits for", t.WaitingFor, "cancelled by", h.GetCancelledBy(),
		"input", clip(in.GetInput()), "item", clip(in.GetItem()), "inputs", clip(in.GetInputs()), "input missing", strings.ReplaceAll(in.GetMissing(), "_", " "),
	}
	if f := h.GetFirstFailure(); f != nil {
		lines = append(lines, "first failure", strings.TrimPrefix(f.TaskId, t.RunId+".")+": "+cmp.Or(f.Reason, f.Cause))
	}
	for _, allowance := range h.GetAllowances() {
		lines = append(lines, "may call", runview.Allowance(allowance))
	}
	return facts(a.out, slices.Concat(lines, historyFacts(h))...)
}

// historyFacts gives each verdict and failure so far, and what a rejection would do.
func historyFacts(h *remitv1.TaskHistory) (lines []string) {
	for _, attempt := range h.GetAttempts() {
		name := fmt.Sprintf("attempt %d", attempt.Attempt)
		by := cmp.Or(attempt.Agent, "no agent")
		for _, v := range attempt.Verdicts {
			verdict := map[bool]string{true: "passed", false: "rejected"}[v.Passed]
			lines = append(lines, name, strings.TrimSuffix(fmt.Sprintf("%s, %s by %s: %s", by, verdict, v.By, v.Reason), ": "))
		}
		if f := attempt.Failure; f != nil && (f.Cause != "rejected" || len(attempt.Verdicts) == 0) {
			lines = append(lines, name, by+", failed: "+cmp.Or(f.Reason, f.Cause))
		}
	}
	return append(lines, "if rejected", map[string]string{
		"next_attempt": "there is another attempt", "fail_task": "the task fails", "fail_run": "the run fails",
	}[h.GetOpenStage().GetIfRejected()])
}
