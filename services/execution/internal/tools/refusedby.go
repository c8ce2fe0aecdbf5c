package tools

import (
	"time"

	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
)

// What follows gives the rules behind a refusal, for the record. No error for a caller has them.

// grantRules gives the conditions that one grant of the caller's chain puts on the tool.
func (c *call) grantRules(id string) *remitv1.Allowance {
	shown := &remitv1.Allowance{Kind: "grant", Id: id}
	for link := range c.grant.Chain() {
		if link.ID != id {
			continue
		}
		shown.Holder = link.Holder().GetName()
		for _, rule := range link.Scope().GetTools() {
			if scope.Covers(rule.Name, c.Tool) {
				shown.Rules = append(shown.Rules, &remitv1.AllowanceRule{Tools: []string{rule.Name}, Condition: rule.Where})
			}
		}
	}
	return shown
}

// policyRule gives one of the policy's rules, or a budget with what it has left for the call.
func (b *Bridge) policyRule(c *call, id string) *remitv1.Allowance {
	shown := &remitv1.AllowanceRule{}
	for _, rule := range c.policy.Spec.GetRules() {
		if rule.Id == id {
			shown.Tools, shown.Condition = rule.Tools, rule.When
		}
	}
	if budget := c.budget(id); budget != nil {
		shown.Tools, shown.Total = budget.Tools, b.fold.Left(c.namespace, id, c.BudgetCharges, time.Now())
	}
	return &remitv1.Allowance{Kind: "policy", Id: id, Rules: []*remitv1.AllowanceRule{shown}}
}
