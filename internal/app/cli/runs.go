package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/app/cli/runview"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/pkg/remitv1"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := everywhere(&cobra.Command{
		Use:     "runs [RUN|TASK]",
		Short:   "List runs, newest first, or show one with its tasks, or a task with its attempts",
		Example: "  remit runs --state running\n  remit runs $RUN\n  remit runs $RUN.briefing",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: complete(offerRuns),
	})
	flow := cmd.Flags().String("flow", "", "only runs of the flow with this `NAME`")
	state := cmd.Flags().String("state", "", "only runs in this `STATE`: running, completed, failed or cancelled")
	since := cmd.Flags().String("since", "", "only runs started at or after this `TIME`: a date, a time in RFC 3339, or an age such as 24h")
	until := cmd.Flags().String("until", "", "only runs started before this `TIME`")
	maxRuns := cmd.Flags().Uint("limit", 20, "list at most `N`; 0 means all")
	choices(cmd, "state", "running", "completed", "failed", "cancelled")
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		if len(args) == 1 && strings.Contains(args[0], ".") {
			return a.showTask(ctx, gateway, args[0])
		}
		if len(args) == 1 {
			return a.showRun(ctx, gateway, args[0])
		}
		request := &remitv1.ListRunsRequest{Namespace: gateway.Namespace, AllNamespaces: gateway.everywhere, Flow: *flow, State: strings.ToLower(*state), PageSize: largestPage}
		var sinceErr, untilErr error
		request.Since, sinceErr = pastTime("--since", *since)
		request.Until, untilErr = pastTime("--until", *until)
		if err := cmp.Or(notEmpty(cmd, "since", "until"), sinceErr, untilErr); err != nil {
			return err
		}
		all := &remitv1.ListRunsResponse{}
		for more := true; more; {
			if *maxRuns > 0 {
				request.PageSize = uint32(min(*maxRuns-uint(len(all.Runs)), largestPage))
			}
			reply, err := gateway.ListRuns(ctx, request)
			if err != nil {
				return err
			}
			all.Runs, all.NextPageToken, request.PageToken = append(all.Runs, reply.Runs...), reply.NextPageToken, reply.NextPageToken
			more = reply.NextPageToken != "" && (*maxRuns == 0 || uint(len(all.Runs)) < *maxRuns)
		}
		rows := [][]string{{"RUN", "FLOW", "STATE", "SUBMITTER", "STARTED"}}
		for _, run := range all.Runs {
			rows = append(rows, []string{run.RunId, run.Flow, run.State, run.Submitter, when(run.StartedAt)})
		}
		if all.NextPageToken != "" {
			defer a.say("There are more: raise --limit.")
		}
		return a.list(all, withNamespaces(gateway, rows, all.Runs), "No runs. Start one with `remit run`.")
	})
}

func (a *app) showRun(ctx context.Context, gateway remote, id string) error {
	run, err := gateway.GetRun(ctx, &remitv1.GetRunRequest{Id: id})
	if err != nil {
		return ifNotFound(err, "see `remit runs`")
	}
	if !a.json {
		_ = facts(a.out, "run", run.RunId, "flow", run.Flow, "retries", retries(run), "state", run.State, "reason", run.Reason,
			"submitter", run.Submitter, "started", when(run.StartedAt), "ended", when(run.EndedAt), "deadline", when(run.Deadline))
		fmt.Fprintln(a.out)
	}
	rows := [][]string{{"TASK", "STATE", "ATTEMPT", "AGENT", "WAITS FOR", "UNTIL", "REASON"}}
	for _, t := range run.Tasks {
		rows = append(rows, []string{t.Name, t.State, fmt.Sprint(t.Attempt), t.Agent, t.WaitingFor, until(run, t), cmp.Or(runview.Kept(t.Kept), hint.Clip(t.Reason, 200))})
	}
	if err := a.list(run, rows, "It has no tasks."); err != nil || a.json {
		return err
	}
	rows = [][]string{{"TASK", "LABEL"}}
	for _, t := range run.Tasks {
		for _, l := range t.LabelOrigins {
			rows = append(rows, []string{t.Name, label.Describe(l)})
		}
	}
	if len(rows) == 1 {
		return nil
	}
	fmt.Fprintln(a.out)
	return table(a.out, rows...)
}

// until gives the end of a task's wait. One that waits for other tasks has none of its own.
func until(run *remitv1.Run, t *remitv1.Task) string {
	switch {
	case t.WaitingFor == "":
		return ""
	case run.Deadline != nil && (t.Deadline == nil || run.Deadline.AsTime().Before(t.Deadline.AsTime())):
		return when(run.Deadline)
	case t.Deadline == nil && t.State == "verifying":
		return "no deadline"
	}
	return when(t.Deadline)
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel RUN", Short: "End a run and retire its envelopes",
		Example: `  remit cancel $RUN --reason "wrong region"`, Args: exactly("RUN"), ValidArgsFunction: complete(offerRuns),
	}
	reason := cmd.Flags().String("reason", "", "the `TEXT` to record")
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		run, err := gateway.CancelRun(ctx, &remitv1.CancelRunRequest{Id: args[0], Reason: *reason})
		if err != nil {
			return ifNotFound(err, "see `remit runs --state running`; only its submitter or an admin may cancel a run")
		}
		return a.show(run, "%s is %s.", run.RunId, run.State)
	})
}

func (a *app) artifactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "artifact TASK",
		Short:   "Print what a task made, as JSON",
		Long:    "A task's id is its run's id, a dot and its name. A validator may also read the\nartifact that waits for its verdict.",
		Example: "  remit artifact $RUN.briefing | jq -r .markdown\n  remit artifact $RUN.briefing --attempt 1",
		Args:    exactly("TASK"), ValidArgsFunction: complete(offerApprovals),
	}
	attempt := cmd.Flags().Uint32("attempt", 0, "print what attempt `N` delivered, even if it was rejected; needs the action observe")
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		artifact, err := gateway.GetArtifact(ctx, &remitv1.GetArtifactRequest{Id: args[0], Attempt: *attempt})
		if err != nil && *attempt > 0 {
			return ifNotFound(err, "--attempt takes the action observe, and a run whose payloads are still kept; see `remit whoami` and `remit runs RUN`")
		} else if err != nil {
			return ifNotFound(err, "a task's id is RUN.NAME; `remit runs RUN` lists the names and their states")
		}
		if *attempt > 0 {
			a.say("This is what attempt %d delivered. Treat it as unverified. Its digest is %s.", *attempt, artifact.Digest)
		} else if !artifact.Verified {
			a.say("This artifact is not verified yet. Its digest is %s.", artifact.Digest)
		}
		return a.show(artifact, "%s", indented(artifact.Output))
	})
}
