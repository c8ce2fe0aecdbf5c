// Package expr evaluates the CEL that users write: conditions, checks, tool
// constraints and ${{ }} templates.
//
// Every evaluation has a budget that grows with the data it reads. Integers are
// exact. Values are bound as values and never become source text.
package expr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/pattern"
)

const (
	sourceBytes    = 16 << 10
	cachedPrograms = 2048
	cachedEnvs     = 32
	messageBytes   = 300
)

// Both caches hold only what their keys determine.
var (
	programs, _ = lru.New[[2]string, *Program](cachedPrograms)
	envs, _     = lru.New[string, *cel.Env](cachedEnvs)
)

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
		ext.Lists(ext.ListsMaxRangeSize(limit.Items)),
		withinFunction(),
		sumFunction(),
		cel.CustomTypeAdapter(adapter{}),
	)
})

// Vars gives variables their values. A value is what Decode returns, or a
// func() (any, error) that is called only if the expression reads it.
type Vars map[string]any

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	source string
	env    *cel.Env
	ast    *cel.Ast
	// small runs within baseBudget, which is enough for nearly every evaluation.
	small    cel.Program
	patterns []*pattern.Pattern
}

// Compile checks an expression that may read the named variables.
func Compile(source string, vars ...string) (*Program, error) {
	key := [2]string{source, strings.Join(vars, ",")}
	if p, ok := programs.Get(key); ok {
		return p, nil
	}
	if len(source) > sourceBytes {
		return nil, fmt.Errorf("the expression is longer than %d bytes", sourceBytes)
	}
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	env, err := envWith(vars)
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, explain(source, issues.Errors()[0])
	}
	if computedKeys(parsed) > mostComputedKeys {
		return nil, fmt.Errorf("the expression has more than %d computed keys in its maps", mostComputedKeys)
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, cmp.Or(undeclared(env, parsed, first.ExprID, vars), explain(source, first))
	}
	p := &Program{source: source, env: env, ast: checked}
	if err := p.findPatterns(); err != nil {
		return nil, err
	}
	if p.small, err = p.withBudget(baseBudget); err != nil {
		return nil, err
	}
	programs.Add(key, p)
	return p, nil
}

func envWith(vars []string) (*cel.Env, error) {
	key := strings.Join(vars, ",")
	if env, ok := envs.Get(key); ok {
		return env, nil
	}
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	options := make([]cel.EnvOption, len(vars))
	for i, name := range vars {
		options[i] = declare(name)
	}
	env, err := base.Extend(options...)
	if err == nil {
		envs.Add(key, env)
	}
	return env, err
}

// explain puts a compiler's complaint on one line, with a way out if there is one.
func explain(source string, e *cel.Error) error {
	if holes, _ := split(source); len(holes) > 1 {
		return errors.New("this is CEL already" + hint.Mark + "write the expression without ${{ }}")
	}
	message, _, _ := strings.Cut(e.Message, " expecting {")
	var advice string
	switch rest := from(source, e); {
	case strings.IndexAny(rest, "“”‘’") == 0:
		advice = hint.Mark + "use straight quotes"
	case wordOperator.MatchString(rest):
		advice = hint.Mark + "write && for and, and || for or"
	case strings.HasPrefix(rest, "#"):
		advice = hint.Mark + "a comment in CEL starts with //"
	}
	return fmt.Errorf("in %s: %s%s", hint.Quote(source), hint.Clip(message, messageBytes), advice)
}

var wordOperator = regexp.MustCompile(`^(?i:and|or)\b`)

// from gives the rest of the line from where a complaint points.
func from(source string, e *cel.Error) string {
	line, _ := common.NewTextSource(source).Snippet(e.Location.Line())
	runes := []rune(line)
	return string(runes[min(max(e.Location.Column(), 0), len(runes)):])
}

// String gives the expression as it was written.
func (p *Program) String() string { return p.source }

// Bool evaluates a condition.
func (p *Program) Bool(vars Values) (bool, error) { return p.BoolUntil(context.Background(), vars) }

// BoolUntil is Bool that fails soon after ctx ends.
func (p *Program) BoolUntil(ctx context.Context, vars Values) (bool, error) {
	value, err := p.evalUntil(ctx, vars.activate())
	if err != nil {
		return false, err
	}
	b, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("%s gives %s, not true or false", hint.Quote(p.source), value.Type().TypeName())
	}
	return bool(b), nil
}

// JSON evaluates the expression to JSON, with the keys of each object sorted.
func (p *Program) JSON(vars Values) ([]byte, error) {
	bound := vars.activate()
	value, err := p.eval(bound)
	if err != nil {
		return nil, err
	}
	return p.appendResult(nil, value, bound, 0)
}

func (p *Program) eval(vars *activation) (ref.Val, error) {
	return p.evalUntil(context.Background(), vars)
}

func (p *Program) evalUntil(ctx context.Context, vars *activation) (ref.Val, error) {
	vars.evaluation = evaluation{ctx: ctx}
	defer func() { vars.evaluation = evaluation{} }()
	value, _, err := p.small.Eval(vars)
	if overBudget(err) {
		// Weighing the data takes a pass over it, so only costly expressions pay for that.
		var large cel.Program
		if large, err = p.withBudget(vars.budget(), cel.InterruptCheckFrequency(1)); err == nil {
			vars.evaluation = evaluation{ctx: ctx}
			value, _, err = large.ContextEval(ctx, vars)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case vars.err != nil:
		return nil, vars.err
	case overBudget(err):
		return nil, fmt.Errorf("%s: %w", hint.Quote(p.source), ErrCost)
	case err != nil:
		return nil, fmt.Errorf("%s: %s", hint.Quote(p.source), hint.Clip(err.Error(), messageBytes))
	}
	return value, nil
}
