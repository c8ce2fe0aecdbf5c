package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/pkg/remitv1"
)

func listApprovals(ctx context.Context, gateway remote, request *remitv1.ListApprovalsRequest) (*remitv1.ListApprovalsResponse, error) {
	reply, err := allPages(ctx, gateway.ListApprovals, request)
	return reply, ifNotFound(err, "giving verdicts takes the action verify; see `remit whoami`")
}

func (a *app) approvalsCommand() *cobra.Command {
	cmd := everywhere(&cobra.Command{
		Use:     "approvals [CALL|TASK]",
		Short:   "List the calls and artifacts that wait for you, or show one",
		Example: "  remit approvals\n  remit approvals --all\n  remit approvals $RUN.briefing",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: complete(offerApprovals),
	})
	all := cmd.Flags().Bool("all", false, "for an admin: also what waits for others, and calls that are approved but not yet sent")
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		if len(args) == 1 && isHeldCall(args[0]) {
			return a.showHeldCall(ctx, gateway, args[0], *all)
		}
		if len(args) == 1 {
			approval, artifact, err := findApproval(ctx, gateway, args[0])
			if err != nil {
				return err
			}
			if a.json {
				return writeJSON(a.out, approval)
			}
			defer a.say("To sign exactly this: remit approve %s --digest %s --attempt %d --stage %d",
				shellWord(approval.TaskId), artifact.Digest, approval.Attempt, approval.Stage)
			return a.present(ctx, gateway, approval, artifact)
		}
		request := &remitv1.ListApprovalsRequest{All: *all, AllNamespaces: gateway.everywhere}
		if *all || cmd.Flags().Changed("namespace") { // a saved namespace hides nothing that waits for the operator
			request.Namespace = gateway.Namespace
		}
		return a.listWaiting(ctx, gateway, request)
	})
}

// findApproval takes a task's id or, if it fits only one, a task's name or a run's id.
func findApproval(ctx context.Context, gateway remote, name string) (*remitv1.Approval, *remitv1.Artifact, error) {
	reply, err := listApprovals(ctx, gateway, &remitv1.ListApprovalsRequest{})
	if err != nil {
		return nil, nil, err
	}
	const next = "`remit approvals` lists what waits for this token, by task id"
	found := slices.DeleteFunc(reply.Approvals, func(p *remitv1.Approval) bool { return name != p.TaskId && name != p.Name && name != p.RunId })
	switch {
	case len(found) == 0:
		return nil, nil, &failure{fmt.Errorf("%s does not wait for your verdict", hint.Quote(name)), exitNotFound, next}
	case len(found) > 1:
		return nil, nil, &failure{fmt.Errorf("%s fits %d tasks", hint.Quote(name), len(found)), exitInvalid, next}
	}
	artifact, err := gateway.GetArtifact(ctx, &remitv1.GetArtifactRequest{Id: found[0].TaskId})
	if err == nil && artifact.Digest != found[0].Digest {
		err = &failure{fmt.Errorf("%s has just moved on to another artifact", found[0].TaskId), exitConflict, "try again"}
	}
	return found[0], artifact, err
}

// present puts the digest and the question after the artifact, where a long one cannot scroll them away.
func (a *app) present(ctx context.Context, gateway remote, p *remitv1.Approval, artifact *remitv1.Artifact) error {
	if err := quote(a.preview(), artifact.Output); err != nil {
		return err
	}
	task, _ := gateway.GetTask(ctx, &remitv1.GetTaskRequest{Id: p.TaskId, History: new(true)}) // an agent, or an older gateway, has none
	return facts(a.preview(), slices.Concat(
		[]string{"task", p.TaskId, "about", p.Title, "flow", p.Flow, "started by", p.Submitter, "made by", fmt.Sprintf("%s, attempt %d", p.Agent, p.Attempt)},
		historyFacts(task.GetHistory()), labelFacts(p.LabelOrigins), clearsFact(p.Clears),
		[]string{"stage", fmt.Sprint(p.Stage), "digest", artifact.Digest, "passed by", strings.Join(p.PassedBy, ", "), "to check", p.VerificationPrompt},
	)...)
}

func (a *app) approveCommand() *cobra.Command {
	return a.verdictCommand(true, "Approve", &cobra.Command{
		Use: "approve CALL|TASK", Short: "Read a held call or an artifact, and approve it",
		Example: "  remit approve briefing\n  remit approve $RUN.briefing --digest $DIGEST --yes",
	})
}

func (a *app) rejectCommand() *cobra.Command {
	return a.verdictCommand(false, "Reject", &cobra.Command{
		Use: "reject CALL|TASK", Short: "Read a held call or an artifact, and reject it",
		Example: `  remit reject briefing --reason "name a next step for each account"`,
	})
}

func (a *app) verdictCommand(passed bool, verb string, cmd *cobra.Command) *cobra.Command {
	cmd.Long = `Shows the artifact, asks if there is a terminal, and gives the verdict on that
artifact's digest, attempt and stage: if the task has moved on, it is refused.
TASK is a task's id or, if only one fits, a task's name or a run's id.

CALL is a held call's id. The command shows its exact arguments, and decides their digest.`
	cmd.Args, cmd.ValidArgsFunction = exactly("CALL|TASK"), complete(offerApprovals)
	reason := cmd.Flags().String("reason", "", "the `TEXT` to record; after a rejection, the caller or the next attempt gets it")
	attempt := cmd.Flags().Uint32("attempt", 0, "refuse unless attempt `N` is the one that waits")
	stage := cmd.Flags().Uint32("stage", 0, "refuse unless it waits at stage `N`")
	expect, confirm := digestFlag(cmd, "call or artifact"), a.confirmFlag(cmd)
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		if isHeldCall(args[0]) {
			if *attempt != 0 || *stage != 0 {
				return invalid("--attempt and --stage are for a task, and %s is a held call", args[0])
			}
			return a.decideCall(ctx, gateway, &remitv1.DecideCallRequest{Id: args[0], Approved: &passed, Reason: *reason}, func(digest string) error {
				if err := expect(digest, fmt.Sprintf("read it with `remit approvals %s`", args[0])); err != nil {
					return err
				}
				return confirm(ctx, "\n"+verb+" this call?")
			})
		}
		approval, artifact, err := findApproval(ctx, gateway, args[0])
		if err != nil {
			return err
		}
		reread := fmt.Sprintf("read what waits now with `remit approvals %s`", shellWord(approval.TaskId))
		if err := expect(artifact.Digest, reread); err != nil {
			return err
		}
		if cmp.Or(*attempt, approval.Attempt) != approval.Attempt || cmp.Or(*stage, approval.Stage) != approval.Stage {
			return &failure{fmt.Errorf("attempt %d now waits, at stage %d", approval.Attempt, approval.Stage), exitConflict, reread}
		}
		if err := a.present(ctx, gateway, approval, artifact); err != nil {
			return err
		}
		question := verb + " this artifact?"
		if passed && len(approval.Clears) > 0 {
			question = verb + " this artifact, and clear " + hint.Printable(strings.Join(approval.Clears, ", ")) + "?"
		}
		if err := confirm(ctx, "\n"+question); err != nil {
			return err
		}
		task, err := gateway.Verify(ctx, &remitv1.VerifyRequest{
			Id: approval.TaskId, Attempt: approval.Attempt, Stage: approval.Stage, Digest: artifact.Digest, Passed: &passed, Reason: *reason,
		})
		if err != nil {
			return withNextStep(withNextStep(err, codes.Aborted, reread), codes.FailedPrecondition, reread)
		}
		return a.show(task, "\n%sed. The task is now %s.", strings.TrimSuffix(verb, "e"), task.State)
	})
}
