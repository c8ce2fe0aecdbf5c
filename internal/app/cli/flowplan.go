package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
)

const (
	// warningsTimeout is short, since the plan itself needs no gateway.
	warningsTimeout = 3 * time.Second
	// exposuresTimeout is for when the exit code depends on the gateway's answer.
	exposuresTimeout = 30 * time.Second
)

type planFlags struct {
	format, policy string
	failOnExposure bool
}

func (a *app) flowPlanCommand() *cobra.Command {
	cmd := calling(namespaced(&cobra.Command{
		Use:   "plan FILE|FLOW",
		Short: "Show the most that each task could do",
		Long: "Shows who may take each task, with which tools, and who verifies it. Nothing\n" +
			"runs, and a file needs no gateway. Given a token, it asks the gateway whether the\n" +
			"flow's tools, their arguments, its agents and its validators exist, and what the\n" +
			"namespace's policy adds to each task. Under a policy it shows the exposures: each\n" +
			"task where a label can reach a tool that is not read-only.",
		Example: "  remit flow plan flow.yaml\n  remit flow plan flow.yaml --format mermaid\n  remit flow plan flow.yaml --policy policy.yaml --fail-on-exposure",
		Args:    exactly("FILE or FLOW"), ValidArgsFunction: completing(cobra.ShellCompDirectiveDefault, offerFlows),
	}), nil)
	var flags planFlags
	formats := []string{"text", "json", "mermaid"}
	cmd.Flags().StringVar(&flags.format, "format", "text", hint.Or(formats))
	cmd.Flags().StringVar(&flags.policy, "policy", "", "plan under the policy in `FILE`, not the gateway's")
	cmd.Flags().BoolVar(&flags.failOnExposure, "fail-on-exposure", false, "exit with 10 if an exposure has no guard, or 2 if a source is missing")
	choices(cmd, "format", formats...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.format = strings.ToLower(flags.format); !slices.Contains(formats, flags.format) {
			return invalid("--format must be %s", hint.Or(formats))
		}
		described, err := a.plan(cmd, args[0], flags)
		if err != nil {
			return err
		}
		if err := a.showPlan(described, flags.format); err != nil {
			return err
		}
		if n := len(flow.Unguarded(described)); n > 0 && flags.failOnExposure {
			return &failure{fmt.Errorf("%s with no guard", counted(n, "exposure")), exitExposed, "add a rule that reads the label for that tool, or keep the label from the task"}
		}
		if len(described.SourceGaps) > 0 && flags.failOnExposure {
			return invalid("--fail-on-exposure cannot rely on these sources:\n%w", asProblems(described.SourceGaps))
		}
		return nil
	}
	return cmd
}

func (a *app) showPlan(described *remitv1.Plan, format string) error {
	if format == "json" {
		return writeJSON(a.out, described)
	}
	defer a.warn(described.Warnings)
	if format == "mermaid" {
		chart := flow.Mermaid(described)
		return a.show(map[string]string{"mermaid": chart}, "%s", strings.TrimSpace(chart))
	}
	return a.show(described, "%s", strings.TrimSpace(flow.Text(described)))
}

// plan plans a file or a stored flow, with the gateway's warnings, policy and exposures if there is a token to ask with.
func (a *app) plan(cmd *cobra.Command, arg string, flags planFlags) (_ *remitv1.Plan, err error) {
	request := &remitv1.PlanFlowRequest{}
	if cmd.Flags().Changed("policy") {
		if request.Policy, err = readPolicy(flags.policy); err != nil {
			return nil, err
		}
	}
	gateway, unconnected := connect(cmd)
	if unconnected == nil {
		defer gateway.Close()
	} else if !isFile(arg) {
		return nil, unconnected
	}
	if request.Spec, err = a.fileOrStored(cmd.Context(), gateway, arg); err != nil {
		return nil, err
	}
	compiled, err := plan.Reopen(cmd.Context(), request.Spec) // readFlow has checked a file already
	if err != nil {
		return nil, invalid("%w", err)
	}
	described := compiled.Describe()
	if unconnected == nil {
		if err := a.askGateway(cmd.Context(), gateway, request, described, flags.failOnExposure); err != nil {
			return nil, err
		}
	}
	switch {
	case described.ExposureBasis == "" && request.Policy != nil:
		if flags.failOnExposure {
			a.say("warning: with no gateway, nothing checks that the tools in the policy's sources exist")
		}
		return described, planOffline(compiled, described, request.Policy, !isFile(arg))
	case described.ExposureBasis == plan.UnderPolicy || !flags.failOnExposure:
		return described, nil
	case unconnected != nil:
		return nil, invalid("--fail-on-exposure needs a policy: give --policy FILE, or a token for a gateway that has one")
	case described.ExposureBasis == plan.UnderNoPolicy:
		return nil, invalid("--fail-on-exposure needs a policy, and the namespace has none: store one, or give --policy FILE")
	}
	return nil, invalid("--fail-on-exposure needs exposures, and the gateway is too old to report them: upgrade it, or give --policy FILE")
}

// askGateway adds what only a gateway knows. A validation error is always one. Any other refusal matters only if
// the answer is needed, and the gateway's absence only if no file stands in.
func (a *app) askGateway(ctx context.Context, gateway remote, request *remitv1.PlanFlowRequest, described *remitv1.Plan, needed bool) error {
	timeout := warningsTimeout
	if needed {
		timeout = exposuresTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request.Namespace = gateway.Namespace
	ask := gateway.PlanFlow
	if request.Policy != nil {
		ask = gateway.PlanDraft
	}
	reply, err := ask(ctx, request)
	absent := slices.Contains([]codes.Code{codes.Unavailable, codes.Unimplemented, codes.NotFound}, status.Code(err)) // an old one lacks the route
	switch {
	case status.Code(err) == codes.InvalidArgument, status.Code(err) == codes.OutOfRange, err != nil && needed && (request.Policy == nil || !absent):
		return err
	case err != nil:
		a.say("The gateway did not check the flow's tools and validators: %s", hint.Printable(client.Message(err)))
	}
	described.Warnings, described.Exposures, described.ExposureBasis = reply.GetWarnings(), reply.GetExposures(), reply.GetExposureBasis()
	described.SourceGaps = reply.GetSourceGaps()
	if len(reply.GetTasks()) == len(described.Tasks) {
		described.Policy, described.PolicyVersion = reply.GetPolicy(), reply.GetPolicyVersion()
		for i, task := range reply.GetTasks() {
			described.Tasks[i].PolicyRules, described.Tasks[i].Clears = task.PolicyRules, task.Clears
		}
	}
	return nil
}

// planOffline knows no tool, so none counts as read-only.
func planOffline(compiled *plan.Plan, described *remitv1.Plan, spec *remitv1.Policy, stored bool) error {
	rules, err := policy.Compile(spec)
	if err == nil {
		err = compiled.Fit(described, rules, stored)
	}
	if err == nil {
		err = compiled.AddExposures(described, plan.Namespace{Policy: rules, Holds: func(string) bool { return true }})
	}
	if err == nil {
		err = plan.AddPolicy(described, rules, 0)
	}
	if err != nil {
		return invalid("%w", err)
	}
	described.Warnings = slices.Concat(described.Warnings, compiled.LabelWarnings(rules), compiled.PolicyWarnings(rules, nil))
	described.SourceGaps = compiled.SourceGaps(plan.Namespace{Policy: rules, Holds: func(string) bool { return false }}, true) // no tool can be judged
	return nil
}

func (a *app) fileOrStored(ctx context.Context, gateway remote, arg string) (*remitv1.FlowSpec, error) {
	if isFile(arg) {
		return a.readFlow(arg)
	}
	stored, err := gateway.GetFlow(ctx, &remitv1.GetFlowRequest{Name: arg, Namespace: gateway.Namespace})
	return stored.GetSpec(), ifNotFound(err, "see `remit flow list`; a file's name needs a / or the ending .yaml or .json")
}

func (a *app) warn(warnings []*remitv1.Warning) {
	for _, problem := range asProblems(warnings) {
		a.say("warning: %s", problem)
	}
}

func asProblems(warnings []*remitv1.Warning) (problems flow.Problems) {
	for _, w := range warnings {
		problems = append(problems, flow.Problem{Field: w.Field, Message: w.Message, Suggestion: w.Suggestion})
	}
	return problems
}
