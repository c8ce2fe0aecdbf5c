package access

import (
	"slices"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/scope"
)

// The rules for held calls.

// ownerApprover names the entity at the top of the caller's chain, and never an entity that is called so.
const ownerApprover = "owner"

// decidesCall allows a person whom the rule names. It never allows the calling grant, one below it, or an agent that works on the task.
func decidesCall(g *grant.Grant, call HeldCall) Decision {
	isOwner, wasOwner, worksOnIt := false, false, false
	for link := range call.Grant.Chain() {
		isOwner = link.Entity.GetId() == g.Entity.GetId() // the last link counts
		worksOnIt = worksOnIt || isOwner && link.Envelope != nil
		wasOwner = wasOwner || slices.Contains(link.EarlierSubmitters, g.Entity.GetId())
	}
	return all(approves(g, call.Namespace, call.Rule, isOwner),
		require(g, RuleOwnWork, !g.Under(call.Grant.ID) && !worksOnIt && (!isOwner && !wasOwner || !call.Rule.GetIndependent())))
}

func seesHeldCall(g *grant.Grant, call HeldCall) Decision {
	return either(all(sees(g, call.Namespace), may(g, scope.Admin)), decidesCall(g, call))
}

func seesPastCall(g *grant.Grant, call PastCall) Decision {
	d := all(sees(g, call.Namespace), may(g, scope.Admin))
	for _, rule := range call.Rules {
		d = either(d, approves(g, call.Namespace, rule, call.Owner == g.Entity.GetId()))
	}
	return d
}

// approves allows a person whom a rule names.
func approves(g *grant.Grant, namespace string, rule *ledgerv1.ApprovalRule, isOwner bool) Decision {
	listed := slices.ContainsFunc(rule.GetApprovers(), func(approver string) bool {
		if approver == ownerApprover {
			return isOwner
		}
		return answersTo(g, approver)
	})
	return all(sees(g, namespace), may(g, scope.Verify), require(g, RuleNamed, listed && g.Entity.GetKind() == grant.Human))
}
