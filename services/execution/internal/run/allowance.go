package run

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// valueBytes is where a value in a condition is cut off.
const valueBytes = 512

// ShowAllowances gives all that binds a task's calls, and what their reader takes on. It gives none once the spec is gone.
func (r *Reader) ShowAllowances(t *Task) (shown []*remitv1.Allowance, labels label.Set) {
	allowances, _ := r.allowances(t, nil)
	for _, a := range allowances {
		shown, labels = append(shown, r.showAllowance(a, nil)), labels.Union(r.tasks[a.account].labels.given)
	}
	return shown, r.from(t, labels)
}

// showAllowance gives an allowance's rules, or only those for a call's tool.
func (r *Reader) showAllowance(a allowance, call *toolcall.Call) *remitv1.Allowance {
	var bindings []json.RawMessage
	data, _ := r.Bytes(a.bindings)
	_ = json.Unmarshal(data, &bindings) // without them, the conditions keep their holes
	values := make([]string, len(bindings))
	for i, value := range bindings {
		values[i] = hint.Cut(string(value), valueBytes)
	}
	shown := &remitv1.Allowance{Kind: "task", Id: a.account, Calls: r.callsLeft(budget{a.account, anyRule}, a.most)}
	for i, rule := range a.rules {
		if call != nil && !scope.Covers(rule.Name, call.Tool) {
			continue
		}
		shown.Rules = append(shown.Rules, &remitv1.AllowanceRule{
			Tools: []string{rule.Name}, Condition: expr.FillWhere(rule.Where, values),
			Calls: r.callsLeft(budget{a.account, i}, rule.MaxCalls), Total: r.totalLeft(budget{a.account, i}, rule.MaxTotal, call),
		})
	}
	return shown
}

func (r *Reader) callsLeft(b budget, most *uint32) *remitv1.Balance {
	if most == nil {
		return nil
	}
	return &remitv1.Balance{Limit: strconv.Itoa(int(*most)), Left: strconv.Itoa(max(0, int(*most)-r.spent[b].calls))}
}

func (r *Reader) totalLeft(b budget, total *remitv1.MaxTotal, call *toolcall.Call) *remitv1.Balance {
	if total == nil {
		return nil
	}
	most, _ := policy.Limit(total.GetLimit()) // it was checked with the spec
	balance := &remitv1.Balance{Limit: most.String(), Left: most.Sub(r.spent[b].total).String(), Sum: total.Sum}
	if call != nil {
		if asked, err := policy.Spends(total, call.Args); err == nil {
			balance.Asked = asked.String()
		}
	}
	return balance
}

// Binds reports whether an entity works on a task, or on another that may share its conditions.
func (t *Task) Binds(entityID string) bool {
	return t != nil && (slices.Contains(t.producers, entityID) || t.Parent.Binds(entityID))
}
