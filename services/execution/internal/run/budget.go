package run

import (
	"fmt"
	"slices"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// budget counts the calls that one rule allowed, or with anyRule all of an account's.
type budget struct {
	account string
	rule    int
}

const anyRule = -1

// spending is what has been charged to a budget.
type spending struct {
	calls int
	total policy.Decimal
}

// allowance is the conditions and budgets of one task, or of one validator.
type allowance struct {
	account  string
	rules    []*remitv1.ToolRule
	bindings *ledgerv1.Payload
	most     *uint32
}

// allowances gives all that a task's call is charged to. The envelope matters only if it is a validator's.
func (r *Reader) allowances(t *Task, e *Envelope) (all []allowance, err error) {
	if e != nil && e.Review {
		all, t = []allowance{{account: e.EnvelopeId, rules: t.OpenStage.GetGate().GetTools()}}, t.Parent
	}
	for ; t != nil; t = t.Parent {
		if t.expansion.GetItems() != nil { // a for_each's allowance is each instance's
			continue
		}
		node, err := r.node(t)
		if err != nil {
			return nil, err
		}
		a := allowance{t.Name, node.Tools, t.brief.GetBindings(), node.Spec.MaxToolCalls}
		if node.Spec.ExecutionModel == plan.ModelPipeline && len(a.rules) == 0 {
			a.rules = []*remitv1.ToolRule{{Name: "*"}} // it sets no ceiling on its authored tasks
		}
		all = append(all, a)
	}
	return all, nil
}

// bound gives the values of the ${{ }} in an allowance's conditions.
func (r *Reader) bound(a allowance) ([]any, error) {
	bindings, err := r.value(a.bindings)
	bound, _ := bindings.([]any)
	return bound, err
}

// refusal is why an allowance does not pay for a call.
type refusal struct {
	cause, reason string
	// byTotal is set if a max_total refused.
	byTotal bool
}

// findRule charges a call to the first rule that allows it and has room for it, or gives a refusal.
func (r *Reader) findRule(a allowance, call toolcall.Call) (*ledgerv1.Charge, *refusal, error) {
	bound, err := r.bound(a)
	if err != nil {
		return nil, nil, err
	}
	var refused *refusal
	for i, rule := range a.rules {
		if !scope.RuleAllows(rule, call.Tool, call.Args, bound) {
			continue
		}
		if !r.within(budget{a.account, anyRule}, a.most) || !r.within(budget{a.account, i}, rule.MaxCalls) {
			refused = &refusal{cause: causeBudget, reason: fmt.Sprintf("the budget of %s is spent", a.account)}
			continue
		}
		amount, err := r.amount(budget{a.account, i}, rule.MaxTotal, call)
		if err == nil {
			return &ledgerv1.Charge{Account: a.account, Rule: uint32(i), Amount: amount}, nil, nil
		}
		refused = &refusal{causeBudget, fmt.Sprintf("the max_total of %s does not allow it: %v", a.account, err), true}
	}
	if refused == nil {
		refused = &refusal{cause: causeNotAdmitted, reason: fmt.Sprintf("no tool rule of %s allows these arguments", a.account)}
	}
	return nil, refused, nil
}

func (r *Reader) within(b budget, most *uint32) bool {
	return most == nil || r.spent[b].calls < int(*most)
}

// amount gives what a call adds to a max_total, if there is one. It fails if the amount is unusable or too large.
func (r *Reader) amount(b budget, total *remitv1.MaxTotal, call toolcall.Call) (string, error) {
	if total == nil {
		return "", nil
	}
	most, err := policy.Limit(total.GetLimit())
	if err != nil {
		return "", err
	}
	amount, err := policy.Spends(total, call.Args)
	if left := most.Sub(r.spent[b].total); err == nil && amount.GreaterThan(left) {
		err = fmt.Errorf("the call comes to %s, and %s of %s is left", amount, left, most)
	}
	return amount.String(), err
}

// outOfCalls reports whether a budget would refuse a tool task's call.
func (r *Reader) outOfCalls(t *Task, node *plan.Task) bool {
	args, _ := r.value(t.brief.GetArguments()) // what cannot be read fails the next attempt, with its own reason
	allowances, _ := r.allowances(t, nil)
	return slices.ContainsFunc(allowances, func(a allowance) bool {
		_, refused, _ := r.findRule(a, toolcall.Call{Tool: node.Spec.Tool, Args: args})
		return refused != nil && refused.cause == causeBudget
	})
}

// openCall is what to give back if a call turns out not to have been sent.
type openCall struct {
	charges []*ledgerv1.Charge
	actions int
}

// applyToCalls charges a call when it is recorded, and gives that back if it was not sent.
func (s *State) applyToCalls(t *Task, event *ledgerv1.Event) {
	if called := event.GetToolCalled(); called != nil {
		call := openCall{called.Charges, count(t.Status == Assigned && !called.Repeatable)}
		put(s, s.calls, called.CallId, call)
		s.spend(call.charges, 1)
		t.actions, t.unsent = t.actions+call.actions, nil
	}
	returned := event.GetToolReturned()
	if returned == nil {
		return
	}
	if call := s.calls[returned.CallId]; returned.Outcome == OutcomeNotSent { // not an error, which a tool can report after it has acted
		s.spend(call.charges, -1)
		t.actions -= call.actions
	}
	remove(s, s.calls, returned.CallId)
	switch {
	case t.Status != Assigned || event.Attempt != t.Attempt:
	case returned.Outcome == OutcomeOK:
		t.returned = returned.Result
	case returned.Outcome == OutcomeNotSent:
		t.unsent = event.Note
	}
}

// spend charges one call, or with -1 gives it back.
func (s *State) spend(charges []*ledgerv1.Charge, calls int) {
	for _, charge := range charges {
		for _, b := range []budget{{charge.Account, int(charge.Rule)}, {charge.Account, anyRule}} {
			spent := s.spent[b]
			if spent.calls += calls; charge.Amount != "" && b.rule != anyRule {
				amount, _ := policy.ParseDecimal(charge.Amount) // findRule wrote it
				if calls < 0 {
					amount = amount.Neg()
				}
				spent.total = spent.total.Add(amount)
			}
			put(s, s.spent, b, spent)
		}
	}
}
