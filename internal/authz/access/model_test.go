package access_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/scope"
)

// The naive model goes by action and by permission, as the manual does, where the table goes by method.

const (
	submits = "RunFlow RunFlowAndWait RunTask RunTaskAndWait"
	reads   = "ListAgents ListFlows GetFlow GetRun GetTask GetArtifact ListRuns StreamEvents ListApprovals ListHeldCalls"
)

var opens = map[string]string{
	"every token":    "WhoAmI Revoke CallTool StreamToolCall",
	"API token":      "ListNamespaces DeriveToken RotateEntity ListGrants ListChannels Publish StreamChannel ListTools StreamToolChanges BeginConnection FinishConnection ListConnections EndConnection",
	scope.Admin:      "ListApprovals PlanFlow PlanDraft GetPolicy CreateEntity UpdateEntity PutGroup ListGroups DeleteGroup ListEntities DeleteEntity BlockPerson UnblockPerson ListBlocks CreateChannel ListAgents CancelRun Erase PinTool ListHeldCalls",
	scope.Author:     "GetPolicy ListAgents PutFlow DeleteFlow ListFlows GetFlow PlanFlow PlanDraft",
	scope.Run:        "PlanFlow PlanDraft CancelRun RetryRun " + submits + " " + reads,
	scope.Observe:    reads,
	scope.Audit:      "PlanFlow PlanDraft GetPolicy GetCheckpoint ExportAudit SearchAudit StreamAudit",
	scope.Govern:     "PlanFlow PlanDraft PutPolicy GetPolicy ReplayPolicy Unlabel",
	scope.Bid:        "ListAgents StreamFeed PlaceBid",
	scope.Verify:     "StreamFeed GetTask GetArtifact Verify ListApprovals ListHeldCalls DecideCall",
	grant.Delegation: "GetTask GetArtifact GetAssignment Delegate",
	grant.Results:    "Verify SubmitResult FailTask",
	grant.Monitoring: "ReportProgress",
	grant.ToolAccess: "ListTools StreamToolChanges",
}

func (n *node) reachesMethod(method string) bool {
	if n.audits != "" && !among(method, "GetPolicy GetCheckpoint ExportAudit SearchAudit StreamAudit ListNamespaces WhoAmI DeriveToken RotateEntity ListGrants Revoke") {
		return false
	}
	for key, methods := range opens {
		isAPIToken := n.winner == nil && (n.has[key] || key == "API token")
		if among(method, methods) && (key == "every token" || isAPIToken || n.winner != nil && slices.Contains(permissions, key) && !n.revoked[key]) {
			return true
		}
	}
	return false
}

func (w *world) allows(n *node, method string, resource access.Resource) bool {
	if !n.reachesMethod(method) {
		return false
	}
	is := func(methods string) bool { return among(method, methods) }
	switch r := resource.(type) {
	case access.Any:
		return true
	case access.Gateway:
		return is("CreateEntity") && n.operator
	case access.NamespaceName:
		return is("ListNamespaces") && n.in(string(r))
	case access.Inbox:
		return is("ListApprovals") && (n.has[scope.Run] || n.has[scope.Observe] || n.has[scope.Verify])
	case access.Waiting:
		return is("ListApprovals") && n.has[scope.Admin] && n.in(r.Namespace)
	case access.Flow:
		if is("ListNamespaces") {
			return (n.has[scope.Admin] || n.has[scope.Audit]) && n.has["flow:"+string(r)]
		}
		return is("PutFlow DeleteFlow ListFlows GetFlow ExportAudit SearchAudit StreamAudit "+submits) && n.has["flow:"+string(r)]
	case access.Spec:
		return is(submits) && n.has[scope.Author]
	case access.Agents:
		return is("ListAgents") && (n.has[scope.Admin] || n.has[scope.Observe])
	case access.Tool:
		return is("PinTool Erase") && n.has["tool:"+string(r)] || is("ListTools") && n.uses("tool:"+string(r))
	case access.Call:
		by := n.winner == nil && n.has[scope.Call] || n.winner != nil && !n.revoked[grant.ToolAccess]
		return is("CallTool StreamToolCall") && by && n.uses("tool:"+r.Tool) && (r.Args.(map[string]any)["ok"] == true || n.has["any call:"+r.Tool])
	case access.Channel:
		in, out := "publish:"+string(r), "subscribe:"+string(r)
		return is("CreateChannel ListChannels") && (n.has[in] || n.has[out]) || is("Publish") && n.uses(in) || is("StreamChannel") && n.uses(out)
	case access.Grant:
		target := w.node(r.Grant)
		admin := n.has[scope.Admin] && (n.operator || target.audits == "" && n.in(target.Namespace))
		return is("Revoke ListGrants DeleteEntity") && (admin || slices.Contains(target.above, n.ID)) ||
			is("RotateEntity UpdateEntity") && (n == target || admin && !target.operator && n.covers(target)) ||
			is("ListAgents") && (n.has[scope.Admin] || n.has[scope.Observe] || n.Entity == target.Entity)
	case access.Posting:
		return is("PlaceBid") && n.in(r.Namespace) && (len(r.Names) == 0 || r.Names[0] == n.Entity.Name) &&
			!slices.ContainsFunc(r.Capabilities, func(name string) bool { return !n.has["capability:"+name] })
	case access.Run:
		return is("GetRun ListRuns StreamEvents RetryRun") && n.reads(r) || is("CancelRun") && (n.owns(r) || n.over(scope.Admin, r)) ||
			is("ExportAudit SearchAudit StreamAudit") && n.over(scope.Audit, r) || is("Erase") && n.over(scope.Admin, r)
	case access.TaskID:
		return is("GetAssignment Delegate SubmitResult FailTask ReportProgress") && n.Envelope.TaskID == string(r)
	case access.Task:
		return is("GetTask") && slices.Contains(r.Envelopes, n.ID) || is("GetTask GetArtifact") && (r.Delegator == n.ID || n.reads(r.Run)) ||
			is("GetTask GetArtifact Verify") && n.validates(r)
	case access.Attempts:
		return is("GetArtifact GetTask StreamEvents") && n.over(scope.Observe, access.Run(r))
	case access.History:
		return is("GetTask") && (n.reads(r.Run) || n.Envelope == nil && n.Entity.Kind == grant.Human && n.validates(access.Task(r)))
	case access.PastCall:
		return is("ListHeldCalls") && n.in(r.Namespace) && (n.has[scope.Admin] || n.approves(r.Rules[0].Approvers, r.Owner == n.Entity.Id))
	case access.Unverified:
		return is("GetArtifact Verify") && n.validates(access.Task(r))
	case access.Verdict:
		if n.winner != nil && n.Envelope.Review {
			n = n.winner
		}
		return is("Verify ListApprovals") && n.named(r.Namespace, r.Stage) && r.Stage.Producers[0] != n.Entity.Id && r.Stage.Submitter != n.Entity.Id
	case access.Connection:
		own := r.Person == n.Entity.Id && (is("ListConnections") || n.Parent == nil)
		return is("ListConnections EndConnection") && n.in(r.Namespace) && (own || n.has[scope.Admin])
	case access.HeldCall:
		return n.in(r.Namespace) && (is("ListHeldCalls") && n.has[scope.Admin] || is("ListHeldCalls DecideCall") && w.decides(n, r))
	}
	return false
}

func (w *world) decides(n *node, call access.HeldCall) bool {
	top, won := call.Grant, false
	for ; top.Parent != nil; top = top.Parent {
		won = won || top.Envelope != nil && top.Entity.Id == n.Entity.Id
	}
	owner := top.Entity.Id == n.Entity.Id
	return n.approves(call.Rule.Approvers, owner) && !won && !slices.Contains(n.above, call.Grant.ID) && (!owner || !call.Rule.Independent)
}

func (n *node) approves(approvers []string, owner bool) bool {
	listed := approvers[0] == n.Entity.Name || approvers[1] == "group:finance" && len(n.Entity.Groups) > 0 || approvers[1] == "owner" && owner
	return listed && n.has[scope.Verify] && n.Entity.Kind == grant.Human
}

func (n *node) in(namespace string) bool {
	return n.operator || n.audits == "*" || n.audits == namespace || n.audits == "" && n.Namespace == namespace
}

func (n *node) uses(permission string) bool { return n.has[permission] && !n.revoked[permission] }

// covers reports whether n holds all of another's own scope, and has lost none of it.
func (n *node) covers(other *node) bool {
	for held := range maps.Keys(other.scopes[0]) {
		for _, s := range n.scopes {
			if n.revoked[held] || !s[held] && (!strings.HasPrefix(held, "run:") || !s["flow:*"]) {
				return false
			}
		}
	}
	return true
}

func (n *node) owns(run access.Run) bool {
	return n.in(run.Namespace) && n.has[scope.Run] && slices.Contains(run.Owners, n.ID)
}

func (n *node) over(action string, run access.Run) bool {
	return n.in(run.Namespace) && n.has[action] &&
		!slices.ContainsFunc(n.scopes, func(s map[string]bool) bool { return !s["flow:"+run.Flow] && !s["run:"+run.ID] })
}

func (n *node) reads(run access.Run) bool { return n.owns(run) || n.over(scope.Observe, run) }

func (n *node) validates(task access.Task) bool {
	return n.winner != nil && n.Envelope.Review && slices.Contains(task.Envelopes, n.ID) ||
		slices.ContainsFunc(task.Stages, func(stage *ledgerv1.VerificationPending) bool { return n.named(task.Run.Namespace, stage) })
}

func (n *node) named(namespace string, stage *ledgerv1.VerificationPending) bool {
	listed := stage.Gate.Validators[0] == n.Entity.Name || stage.Gate.Validators[1] == "group:finance" && len(n.Entity.Groups) > 0
	return listed && n.in(namespace) && n.has[scope.Verify] && (stage.Gate.Policy == "agent" || n.Entity.Kind == grant.Human)
}
