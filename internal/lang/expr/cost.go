package expr

import (
	"errors"
	"math"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/remit/remit/internal/base/limit"
)

// Cost is counted in steps of the interpreter.
const (
	baseBudget = 250_000
	// stepsPerValue is what each value that an expression is given adds to its budget.
	stepsPerValue = 32
	// bytesPerStep is how much text counts as one step, or as one value.
	bytesPerStep = 16
	// unaffordable is past any budget.
	unaffordable = math.MaxInt64
)

// ErrCost ends an evaluation that does far more work than its data calls for.
var ErrCost = errors.New("the expression passed its cost limit")

func overBudget(err error) bool {
	cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err)
	return ok && cancelled.Cause == interpreter.CostLimitExceeded
}

func (a *activation) budget() uint64 {
	var values uint64
	for _, b := range a.bindings {
		if b.read {
			values += weigh(adapter{}.NativeToValue(b.value), unaffordable)
		}
	}
	return 4*baseBudget + stepsPerValue*values
}

func (p *Program) withBudget(budget uint64, more ...cel.ProgramOption) (cel.Program, error) {
	return p.env.Program(p.ast, append(more, cel.CostTracking(callPricer{}), cel.CostLimit(budget),
		cel.CustomDecoratorV2(p.prepay), cel.CustomDecoratorV2(meterMatches), cel.CustomDecoratorV2(refuseNaN), cel.CustomDecoratorV2(bindVouched))...)
}

// weigh counts the values in v, giving up once there are more than most.
func weigh(v ref.Val, most uint64) uint64 {
	total := 1 + textBytes(v)/bytesPerStep
	if optional, ok := v.(*types.Optional); ok && optional.HasValue() {
		return weigh(optional.GetValue(), most)
	}
	if container, ok := v.(traits.Iterable); ok {
		object, isObject := v.(traits.Mapper)
		for it := container.Iterator(); total <= most && it.HasNext() == types.True; {
			next := it.Next()
			if isObject {
				total += weigh(object.Get(next), most-total)
			}
			total += weigh(next, most-min(most, total))
		}
	}
	return total
}

func textBytes(v ref.Val) uint64 {
	switch v := v.(type) {
	case types.String:
		return uint64(len(v))
	case types.Bytes:
		return uint64(len(v))
	case bigInt:
		return uint64(len(v))
	}
	return 0
}

func items(v ref.Val) uint64 {
	if list, ok := v.(traits.Lister); ok {
		n, _ := list.Size().(types.Int)
		return uint64(n)
	}
	return 0
}

// callPricer prices a call by its arguments. CEL's own prices depend on static
// types, which users' JSON does not have.
type callPricer struct{}

func (callPricer) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	steps := uint64(1)
	if price, ok := result.(types.Uint); ok && function == (advance{}).Function() {
		return new(uint64(price))
	}
	for i, arg := range args {
		steps += textBytes(arg) / bytesPerStep
		appendsInPlace := function == operators.Add && i == 0
		if function != "size" && !appendsInPlace {
			steps += items(arg)
		}
	}
	return &steps
}

// advance is the pseudo-call through which a price is paid in advance.
type advance struct{}

func (advance) Function() string   { return "@advance" }
func (advance) OverloadID() string { return "@advance" }

// A price says what a call will cost. It may stop counting at most.
type price func(args []ref.Val, most uint64) uint64

// priceOf knows the functions of which a single call can outgrow its arguments.
func priceOf(function string) price {
	switch function {
	case operators.Equals, operators.NotEquals:
		return func(args []ref.Val, most uint64) uint64 { return comparePrice(args[0], args[1], most) }
	case operators.In:
		return func(args []ref.Val, most uint64) uint64 {
			return weigh(args[0], most) * max(1, items(args[1]))
		}
	case "indexOf", "lastIndexOf":
		return func(args []ref.Val, _ uint64) uint64 {
			return (8 + textBytes(args[0])/bytesPerStep) * (1 + textBytes(args[1])/8)
		}
	case "distinct":
		return func(args []ref.Val, most uint64) uint64 { return weigh(args[0], most) * (1 + items(args[0])/8) }
	case "flatten", "sort", "sum":
		return func(args []ref.Val, most uint64) uint64 { return weigh(args[0], most) }
	case "format":
		return func(args []ref.Val, most uint64) uint64 { return weigh(args[0], most) + weigh(args[1], most) }
	case "join":
		return func(args []ref.Val, most uint64) uint64 {
			return weigh(args[0], most) + growthPrice(items(args[0])*textBytes(args[len(args)-1]))
		}
	case "replace":
		return replacePrice
	}
	return nil
}

func comparePrice(a, b ref.Val, most uint64) uint64 {
	if a.Type() != b.Type() || items(a) != items(b) || textBytes(a) != textBytes(b) {
		return 1
	}
	return weigh(a, most)
}

func replacePrice(args []ref.Val, _ uint64) uint64 {
	text, _ := args[0].(types.String)
	old, _ := args[1].(types.String)
	places := uint64(strings.Count(string(text), string(old)))
	return growthPrice(textBytes(text) + places*textBytes(args[2]))
}

func growthPrice(bytes uint64) uint64 {
	if bytes > 2*limit.PayloadBytes {
		return unaffordable
	}
	return 1 + bytes/bytesPerStep
}

// prepay makes the calls that priceOf knows pay before they run. CEL charges
// afterwards, when the time or the memory is already gone.
func (p *Program) prepay(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || priceOf(call.Function()) == nil {
		return step, nil
	}
	paid := &prepaid{InterpretableCall: call, args: call.Args(), price: priceOf(call.Function())}
	if name := call.Function(); name == operators.Equals || name == operators.NotEquals {
		paid.overload = &functions.Overload{Binary: func(a, b ref.Val) ref.Val {
			return types.Bool((types.Equal(a, b) == types.True) == (name == operators.Equals))
		}}
		return paid, nil
	}
	overloads, err := p.env.Functions()[call.Function()].Bindings()
	for _, overload := range overloads {
		if overload.Operator == call.Function() {
			paid.overload = overload
			return paid, nil
		}
	}
	return nil, errors.Join(err, errors.New("no implementation of "+call.Function()))
}

type prepaid struct {
	interpreter.InterpretableCall
	args     []interpreter.InterpretableV2
	price    price
	overload *functions.Overload
}

func (c *prepaid) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *prepaid) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		if args[i] = arg.Exec(frame); types.IsUnknownOrError(args[i]) {
			return args[i]
		}
	}
	tracker := frame.CostTracker()
	steps := c.price(args, *tracker.Limit-tracker.ActualCost())
	tracker.EvalZeroArity(frame, c.ID(), advance{}, types.Uint(steps))

	switch o := c.overload; {
	case o.OperandTrait != 0 && !args[0].Type().HasTrait(o.OperandTrait):
	case len(args) == 1 && o.Unary != nil:
		return o.Unary(args[0])
	case len(args) == 2 && o.Binary != nil:
		return o.Binary(args[0], args[1])
	case o.Function != nil:
		return o.Function(args...)
	}
	return types.NewErr("no such overload: %s", c.Function())
}
