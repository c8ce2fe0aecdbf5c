package plan

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
)

func (c *compiler) tools(path string, t *Task, ceiling *Task) {
	c.bounded(path+".tools", len(t.Spec.GetTools()))
	for i, rule := range t.Spec.GetTools() {
		at := item(path+".tools", i)
		c.toolName(at+".name", rule.GetName(), true, ceiling)
		where, holes, err := expr.BindWhere(rule.GetWhere(), len(t.Bindings), t.sees.vars()...)
		c.check(at+".where", err)
		c.reads(at+".where", t.sees, holes...)
		c.wherePatterns(at+".where", where)
		c.ruleLimits(at, rule)
		bound := proto.CloneOf(cmp.Or(rule, &remitv1.ToolRule{}))
		bound.Where = where
		t.Tools = append(t.Tools, bound)
		t.Bindings = append(t.Bindings, holes...)
	}
	if tool := t.Spec.GetTool(); t.Spec.GetExecutionModel() == ModelTool && !scope.ListsTool(t.Tools, tool) {
		c.toolName(path+".tool", tool, false, ceiling)
		t.Tools = append(t.Tools, &remitv1.ToolRule{Name: tool})
	} else if t.Spec.GetExecutionModel() == ModelTool {
		c.toolName(path+".tool", tool, false, nil) // the rule that grants it has met the ceiling
	}
}

func (c *compiler) stageTools(path string, rules []*remitv1.ToolRule, ceiling *Task) {
	c.bounded(path, len(rules))
	for i, rule := range rules {
		at := item(path, i)
		c.toolName(at+".name", rule.GetName(), true, ceiling)
		c.ruleLimits(at, rule)
		if expr.HasHole(rule.GetWhere()) {
			c.problem(at+".where", "a validator's tools take no ${{ }}")
		} else {
			c.check(at+".where", expr.CheckWhere(rule.GetWhere()))
			c.wherePatterns(at+".where", rule.GetWhere())
		}
	}
}

func (c *compiler) wherePatterns(path, where string) {
	if strings.Contains(where, "matches") {
		program, _ := expr.Compile(where, "args", "bound") // any fault has been noted
		c.countPatterns(path, program)
	}
}

func (c *compiler) ruleLimits(path string, rule *remitv1.ToolRule) {
	var problems []fault.Violation
	if total := rule.GetMaxTotal(); total != nil {
		problems = policy.CheckTotal(path+".max_total", total)
	}
	if approval := rule.GetApproval(); approval != nil && c.narrowing != nil { // it would let an agent put its own words before anyone
		c.problem(path+".approval", "is only for a task that the flow's author wrote%sthose of the tasks above this one apply to it", hint.Mark)
	} else if approval != nil {
		problems = append(problems, policy.CheckApproval(path+".approval", approval)...)
	}
	for _, p := range problems {
		c.problem(p.Field, "%s", p.Problem)
	}
}

func (c *compiler) toolName(path, name string, pattern bool, ceiling *Task) {
	valid := c.grantName(path, name, pattern, scope.MaxNameBytes, scope.CheckToolName)
	if !valid || ceiling == nil || c.done() || scope.ListsTool(ceiling.Tools, name) {
		return
	}
	held := map[string]bool{}
	for _, rule := range ceiling.Tools {
		held[rule.GetName()] = true
	}
	c.problem(path, "%s is not among the tools of %s%s", hint.Quote(name), hint.Quote(ceiling.Spec.GetId()), hint.Choose(name, sorted(held)))
}
