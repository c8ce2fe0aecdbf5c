package expr

import (
	"fmt"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/pattern"
)

const (
	// patternStepsPerStep gives patterns as many steps for each byte as a schema does.
	patternStepsPerStep = 32
	// activationName resolves to the activation itself. No expression can spell it.
	activationName = "@activation"
)

// Patterns lists those that the expression spells out.
func (p *Program) Patterns() []*pattern.Pattern { return p.patterns }

func (p *Program) findPatterns() error {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(p.ast.NativeRep()), ast.FunctionMatcher(overloads.Matches)) {
		call := e.AsCall()
		source, ok := call.Args()[len(call.Args())-1].AsLiteral().(types.String)
		if !ok {
			continue
		}
		if parsed, err := pattern.Parse(string(source)); err == nil {
			p.patterns = append(p.patterns, parsed)
		} else if call.IsMemberFunction() { // stored flows may have a faulty one in matches(text, pattern)
			return fmt.Errorf("in %s: invalid matches argument: %s", hint.Quote(p.source), hint.Clip(err.Error(), messageBytes))
		}
	}
	return nil
}

// meterMatches makes matches pay as it goes, since the length of a pattern says little of its cost.
func meterMatches(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() == overloads.Matches {
		return &matching{call, call.Args()}, nil
	}
	return step, nil
}

type matching struct {
	interpreter.InterpretableCall
	args []interpreter.InterpretableV2
}

func (c *matching) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *matching) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var args [2]types.String
	for i, arg := range c.args {
		value, ok := arg.Exec(frame), false
		if types.IsUnknownOrError(value) {
			return value
		}
		if args[i], ok = value.(types.String); !ok {
			return types.NewErr("no such overload: %s", c.Function())
		}
	}
	found, _ := frame.ResolveName(activationName)
	a, _ := found.(*activation)
	matched, err := a.matcher.Match(string(args[1]), string(args[0]), func(steps int) error {
		a.unpaid += steps
		frame.CostTracker().EvalZeroArity(frame, c.ID(), advance{}, types.Uint(a.unpaid/patternStepsPerStep))
		a.unpaid %= patternStepsPerStep
		return a.ctx.Err()
	})
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(matched)
}
