package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/expr"
)

// view is what a task's expressions can read, beside the run's input.
type view struct {
	item bool
	// inputs holds the members of `inputs`.
	inputs map[string]bool
}

func (v view) vars() []string {
	if v.item {
		return []string{"input", "inputs", "item"}
	}
	return []string{"input", "inputs"}
}

// childView gives what the tasks added below t can read, which is what its agent is shown.
func (t *Task) childView() view {
	switch {
	case t.Input != nil:
		return view{}
	case t.ForEach != nil:
		return view{item: true}
	}
	return t.sees
}

func (c *compiler) expressions(path string, t *Task, around view) {
	spec := t.Spec
	before := around
	if len(spec.GetDependsOn()) > 0 {
		before.inputs = map[string]bool{}
		for _, id := range spec.GetDependsOn() {
			before.inputs[id] = true
		}
	}
	if spec.GetWhen() != "" {
		t.When = c.condition(path+".when", spec.GetWhen(), before.vars()...)
		c.reads(path+".when", before, t.When)
	}
	if spec.GetForEach() != "" {
		list, err := expr.Compile(spec.GetForEach(), before.vars()...)
		if c.check(path+".for_each", err) && c.check(path+".for_each", list.CheckList()) {
			t.ForEach = list
			c.reads(path+".for_each", before, list)
		}
	}
	t.sees = view{before.item || spec.GetForEach() != "", before.inputs}
	t.ContextPrompt = c.text(path+".context_prompt", spec.GetContextPrompt(), t.sees)
	t.VerificationPrompt = c.text(path+".verification_prompt", spec.GetVerificationPrompt(), t.sees)
	t.Input = c.template(path+".input", c.json(path+".input", &spec.Input), t.sees)

	arguments := c.optionalJSON(path+".arguments", &spec.Arguments)
	if arguments != nil && arguments[0] != '{' && (arguments[0] != '"' || !expr.HasHole(string(arguments))) {
		c.problem(path+".arguments", "must be an object, or a ${{ }} that gives one")
	}
	t.Arguments = c.template(path+".arguments", arguments, t.sees)
}

func (c *compiler) condition(path, source string, vars ...string) *expr.Program {
	program, err := expr.Compile(source, vars...)
	if c.check(path, err) {
		c.check(path, program.CheckBool())
		c.countPatterns(path, program)
	}
	return program
}

func (c *compiler) text(path, source string, sees view) *expr.Text {
	if source == "" {
		return nil
	}
	text, err := expr.CompileText(source, sees.vars()...)
	if c.check(path, err) {
		c.reads(path, sees, text.Programs()...)
	}
	return text
}

func (c *compiler) template(path string, json []byte, sees view) *expr.Template {
	if json == nil {
		return nil
	}
	template, err := expr.CompileTemplate(json, sees.vars()...)
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // only the outermost is a list
		for _, err := range joined.Unwrap() {
			c.check(path+pathOf(err), err)
		}
	} else if c.check(path, err) {
		c.reads(path, sees, template.Programs()...)
	}
	return template
}

// pathOf gives the path, within a template, of the value that err is about.
func pathOf(err error) (path string) {
	if inner, ok := errors.AsType[*expr.TemplateError](err); ok {
		for token := range inner.At.Tokens() {
			if i, err := strconv.Atoi(token); err == nil {
				path = item(path, i)
			} else {
				path += "." + hint.Clip(token, grantNameBytes)
			}
		}
	}
	return path
}

// reads refuses expressions that read the output of a task they do not wait for.
func (c *compiler) reads(path string, sees view, programs ...*expr.Program) {
	reported := map[string]bool{}
	for _, program := range programs {
		if program == nil {
			continue
		}
		c.countPatterns(path, program)
		for _, id := range program.Members("inputs") {
			if !sees.inputs[id] && !reported[id] && !c.done() {
				reported[id] = true
				advice := hint.Suggest(id, sorted(sees.inputs))
				c.problem(path, "reads the output of %s, which this task does not depend on%s",
					hint.Quote(id), cmp.Or(advice, hint.Mark+"add it to depends_on"))
			}
		}
	}
}

func sorted(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }
