package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/enforce"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// errStale has a call evaluated again. Its caller sees it only if the policy is replaced under every try.
var errStale = errors.New("the policy changed while the call was being recorded")

// applyPolicy evaluates the namespace's latest policy, and notes in the call what the fold needs to allow it.
// It gives a refusal, or an error if the policy cannot be applied. Either way the call is not sent.
func (b *Bridge) applyPolicy(ctx context.Context, c *call) (*refusal, error) {
	c.policy = b.fold.Policy(c.namespace)
	if err := b.findGivers(ctx, c); err != nil || c.policy == nil {
		return nil, err
	}
	compiled, err := c.policy.Compiled()
	if err != nil {
		return nil, fmt.Errorf("version %d of the policy does not compile, so it must be replaced: %s", c.policy.Number, err.Error())
	}
	facts := c.facts()
	var outage error // is no reason to deny or hold the call
	facts.Vouched = func(values []string) (vouched bool, err error) {
		vouched, err = b.vouched(ctx, c, values)
		outage = cmp.Or(outage, err)
		return vouched, err
	}
	outcome := compiled.Evaluate(facts)
	if outage != nil {
		return nil, outage
	}
	c.SourceLabels = compiled.Labels(c.Tool)
	c.PolicyVersion, c.approvals = c.policy.Number, outcome.Approvals
	for _, rule := range outcome.Reports {
		c.Reported = append(c.Reported, rule.Id)
	}
	if outcome.Denied != nil {
		return b.deniedBy(c, outcome.Denied), nil
	}
	if c.BudgetCharges, err = b.digestCharges(ctx, c.policy.Key, outcome.Charges); err != nil {
		return nil, err
	}
	spent, reported := b.fold.Overdrawn(c.namespace, c.PolicyVersion, c.BudgetCharges, time.Now())
	if c.Reported = append(c.Reported, reported...); spent != "" {
		return b.overBudget(c, spent), nil
	}
	return nil, nil
}

// facts gives what the policy's expressions see.
func (c *call) facts() policy.Call {
	facts := toolcall.Facts(c.grant, c.Tool, c.Args)
	facts.Labels = c.Labels.Names()
	return facts
}

// digestCharges keeps keys out of the record, since one may be an argument that expires.
func (b *Bridge) digestCharges(ctx context.Context, key *ledgerv1.Payload, charges []policy.Charge) ([]*ledgerv1.BudgetCharge, error) {
	recorded := make([]*ledgerv1.BudgetCharge, len(charges))
	for i, charge := range charges {
		recorded[i] = &ledgerv1.BudgetCharge{Budget: charge.Budget.Id, Amount: charge.Amount.String()}
		if charge.Budget.Per == "" {
			continue
		}
		if j := slices.IndexFunc(charges[:i], func(c policy.Charge) bool { return c.Budget.Per != "" && c.Key == charge.Key }); j >= 0 {
			recorded[i].Key = recorded[j].Key
			continue
		}
		secret, err := b.loadKey(ctx, key)
		if err != nil {
			return nil, err
		}
		recorded[i].Key = keyedDigest(secret, charge.Key)
	}
	return recorded, nil
}

// takeResult gives nil if the fold allowed a recorded call. Otherwise it settles the call as not sent.
func (b *Bridge) takeResult(ctx context.Context, c *call, sequence uint64) error {
	switch result := b.fold.Result(c.namespace, c.ID, sequence); result.Kind {
	case enforce.Allowed:
		return nil
	case enforce.OverBudget:
		r := b.overBudget(c, result.Budget)
		_ = b.settleUnsent(ctx, c, errors.New(r.reason))                                          // the caller is told of the budget instead
		_, _ = b.record(ctx, c, c.Refused(r.cause, r.reason).ByRule(r.rule, true).Under(r.under)) // the return says so too
		return r.err
	case enforce.Unapproved:
		_ = b.settleUnsent(ctx, c, errUnapproved)
		return errUnapproved
	default:
		_ = b.settleUnsent(ctx, c, errStale)
		return errStale
	}
}

// deniedBy tells only the caller how an expression failed, since that may quote the arguments.
func (b *Bridge) deniedBy(c *call, d *policy.Denial) *refusal {
	reason := withReason(fmt.Sprintf("the policy's rule %s denies this call to %s", d.Rule, c.Tool), d.Reason)
	if c.budget(d.Rule) != nil { // its author's reason is about its being spent
		reason = fmt.Sprintf("the policy's budget %s denies this call to %s", d.Rule, c.Tool)
	}
	reason = withOrigins(reason, c.Labels)
	message := reason
	if d.Err != nil {
		const unevaluated = "%s (it could not be evaluated for these arguments%s)"
		reason, message = fmt.Sprintf(unevaluated, reason, ""), fmt.Sprintf(unevaluated, reason, ": "+d.Err.Error())
	}
	return &refusal{
		cause: toolcall.CauseDenied, reason: reason, rule: d.Rule, under: b.policyRule(c, d.Rule),
		err: fault.Forbidden(fault.ReasonDenied, d.Rule, message),
	}
}

// budget gives nil if the id is a rule's.
func (c *call) budget(id string) *remitv1.Budget {
	for _, b := range c.policy.Spec.GetBudgets() {
		if b.Id == id {
			return b
		}
	}
	return nil
}

func (b *Bridge) overBudget(c *call, id string) *refusal {
	reason := withReason(fmt.Sprintf("the policy's budget %s has too little left for this call to %s", id, c.Tool), c.budget(id).GetReason())
	return &refusal{
		cause: toolcall.CauseBudgetSpent, reason: reason, rule: id, under: b.policyRule(c, id),
		err: fault.Forbidden(fault.ReasonBudgetSpent, id, reason),
	}
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + ": " + reason
}
