package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/pkg/remitv1"
)

func isHeldCall(name string) bool { return isID("apr", name) }

// isID tells an id of some kind from a name by its whole shape.
func isID(kind, name string) bool {
	rest, ok := strings.CutPrefix(name, kind+"_")
	return ok && len(rest) == 24 && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

func listHeldCalls(ctx context.Context, gateway remote, id string, all bool) (*remitv1.ListHeldCallsResponse, error) {
	return allPages(ctx, gateway.ListHeldCalls, &remitv1.ListHeldCallsRequest{Namespace: gateway.Namespace, AllNamespaces: gateway.everywhere, Id: id, All: all})
}

// listWaiting lists held calls and then artifacts. A token may reach either list alone.
func (a *app) listWaiting(ctx context.Context, gateway remote, request *remitv1.ListApprovalsRequest) error {
	artifacts, err := listApprovals(ctx, gateway, request)
	calls, callsErr := listHeldCalls(ctx, gateway, "", request.All)
	// The operator's lists cover every namespace unless it names one.
	gateway.everywhere = gateway.everywhere || request.All && inSeveral(calls.GetCalls(), artifacts.GetApprovals())
	switch {
	case err != nil && (status.Code(err) != codes.NotFound || callsErr != nil):
		return err
	case callsErr != nil && status.Code(callsErr) != codes.NotFound:
		return callsErr
	case a.json:
		return writeMerged(a.out, artifacts, calls)
	case len(calls.GetCalls()) == 0 && len(artifacts.GetApprovals()) == 0:
		if request.All {
			a.say("Nothing waits that this token may see.")
		} else {
			a.say("Nothing waits for your verdict or decision.")
		}
		return nil
	}
	if len(calls.GetCalls()) > 0 {
		rows := [][]string{{"CALL", "TOOL", "CALLER", "RULE", "EXPIRES", "LABELS", "ARGUMENTS"}}
		for _, c := range calls.Calls {
			rows = append(rows, []string{c.Id, c.Tool, c.Caller, c.Rule, when(c.ExpiresAt),
				strings.Join(c.Labels, ", "), hint.Printable(hint.Clip(c.Arguments.GetText(), 60))})
		}
		if request.All {
			rows = withColumn(rows, "WAITS FOR", calls.Calls, callWaitsFor)
		}
		if err := a.list(nil, withNamespaces(gateway, rows, calls.Calls), ""); err != nil || len(artifacts.GetApprovals()) == 0 {
			return err
		}
		fmt.Fprintln(a.out)
	}
	rows := [][]string{{"TASK", "FLOW", "AGENT", "PASSED", "SINCE", "LABELS"}}
	for _, p := range artifacts.Approvals {
		rows = append(rows, []string{p.TaskId, p.Flow, p.Agent, fmt.Sprintf("%d/%d", len(p.PassedBy), max(p.Quorum, 1)),
			when(p.Since), strings.Join(p.Labels, ", ")})
	}
	if slices.ContainsFunc(artifacts.Approvals, func(p *remitv1.Approval) bool { return len(p.Clears) > 0 }) {
		rows[0] = append(rows[0], "APPROVING CLEARS")
		for i, p := range artifacts.Approvals {
			rows[i+1] = append(rows[i+1], strings.Join(p.Clears, ", "))
		}
	}
	if request.All {
		rows = withColumn(rows, "WAITS FOR", artifacts.Approvals, func(p *remitv1.Approval) string { return strings.Join(p.WaitingFor, ", ") })
	}
	if slices.ContainsFunc(artifacts.Approvals, func(p *remitv1.Approval) bool { return p.Title != "" }) {
		rows = withColumn(rows, "ABOUT", artifacts.Approvals, (*remitv1.Approval).GetTitle)
	}
	return a.list(nil, withNamespaces(gateway, rows, artifacts.Approvals), "")
}

// withColumn adds a column after the first three, and so before any user's text.
func withColumn[T any](rows [][]string, heading string, items []T, cell func(T) string) [][]string {
	rows[0] = slices.Insert(rows[0], 3, heading)
	for i, item := range items {
		rows[i+1] = slices.Insert(rows[i+1], 3, cell(item))
	}
	return rows
}

func callWaitsFor(call *remitv1.HeldCall) string {
	for _, rule := range call.Rules {
		if rule.Id == call.Rule {
			left := slices.DeleteFunc(slices.Clone(rule.Approvers), func(name string) bool { return slices.Contains(rule.ApprovedBy, name) })
			return strings.Join(left, ", ")
		}
	}
	return "its caller (approved)"
}

func inSeveral(calls []*remitv1.HeldCall, artifacts []*remitv1.Approval) bool {
	namespaces := map[string]bool{}
	for _, call := range calls {
		namespaces[call.Namespace] = true
	}
	for _, artifact := range artifacts {
		namespaces[artifact.Namespace] = true
	}
	return len(namespaces) > 1
}

func findHeldCall(ctx context.Context, gateway remote, id string, all bool) (*remitv1.HeldCall, error) {
	reply, err := listHeldCalls(ctx, gateway, id, all)
	if err != nil {
		return nil, ifNotFound(err, "deciding a call takes the action verify; see `remit whoami`")
	}
	if len(reply.Calls) == 0 {
		return nil, &failure{fmt.Errorf("%s does not wait for your decision", id), exitNotFound,
			"it may have been decided or have expired; `remit approvals` lists what waits for this token"}
	}
	return reply.Calls[0], nil
}

func (a *app) showHeldCall(ctx context.Context, gateway remote, id string, all bool) error {
	call, err := findHeldCall(ctx, gateway, id, all)
	switch {
	case err != nil:
		return err
	case a.json:
		return writeJSON(a.out, call)
	case call.CanDecide:
		defer a.say("To approve exactly this: remit approve %s --digest %s", id, call.Digest)
	}
	return a.presentCall(call)
}

// presentCall puts what the gateway knows after the arguments, where long ones cannot scroll it away.
func (a *app) presentCall(call *remitv1.HeldCall) error {
	if err := quote(a.preview(), call.Arguments); err != nil {
		return err
	}
	pairs := []string{"call", call.Id, "tool", call.Tool, "caller", call.Caller, "owner", call.Owner, "task", call.TaskId}
	pairs = append(pairs, labelFacts(call.LabelOrigins)...)
	for _, rule := range call.Rules {
		pairs = append(pairs, "rule", fmt.Sprintf("%s, approved by %d of %d", rule.Id, len(rule.ApprovedBy), rule.Quorum),
			"reason", rule.Reason, "approvers", strings.Join(rule.Approvers, ", "), "approved by", strings.Join(rule.ApprovedBy, ", "))
	}
	return facts(a.preview(), append(pairs, "expires", when(call.ExpiresAt), "digest", call.Digest)...)
}

// decideCall shows a call, and decides the digest that it showed. agreed checks that digest and asks the person.
func (a *app) decideCall(ctx context.Context, gateway remote, request *remitv1.DecideCallRequest, agreed func(digest string) error) error {
	call, err := findHeldCall(ctx, gateway, request.Id, false)
	if err != nil {
		return err
	}
	if !call.CanDecide {
		return &failure{fmt.Errorf("%s waits for other people", call.Id), exitNotFound, fmt.Sprintf("`remit approvals %s` shows who may decide it", call.Id)}
	}
	if err := a.presentCall(call); err != nil {
		return err
	}
	if err := agreed(call.Digest); err != nil {
		return err
	}
	request.Digest = call.Digest
	decided, err := gateway.DecideCall(ctx, request)
	switch {
	case err != nil:
		return ifNotFound(err, "the call has just expired, or its caller's token has ended")
	case decided.State == "pending":
		return a.show(decided, "\nApproved. The call still waits for others, under the rule %s.", decided.Rule)
	case decided.State == "approved":
		return a.show(decided, "\nApproved. The call is made once, when its caller waits for it or repeats it.")
	}
	return a.show(decided, "\nRejected. The call will not be made.")
}
