package expr

import (
	"context"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/remit/remit/internal/lang/pattern"
)

// Values is Vars, or a Shared.
type Values interface{ activate() *activation }

func (v Vars) activate() *activation { return newActivation(v) }

// Shared is Vars for many expressions, evaluated one after another. Each variable is prepared once for them all,
// and each expression gives what it would have given alone.
type Shared struct{ activation }

// Share begins a Shared.
func (v Vars) Share() *Shared { return &Shared{activation{vars: v}} }

func (s *Shared) activate() *activation {
	s.err = nil
	for i := range s.bindings {
		s.bindings[i].read = false
	}
	return &s.activation
}

// activation resolves each variable once, however many expressions read it.
type activation struct {
	adapter
	vars     Vars
	bindings []binding
	// err is the failure of a lazy variable or of vouched(). It is kept here because `||` would swallow it.
	err error
	evaluation
}

// evaluation is what one expression keeps while it runs.
type evaluation struct {
	ctx context.Context
	// asked counts the values that vouched() has looked up.
	asked   int
	matcher pattern.Matcher
	// unpaid has the patterns' steps that do not yet make one of the interpreter's.
	unpaid int
}

type binding struct {
	name    string
	value   any
	adapted ref.Val
	// read is set if it counts towards the budget.
	read bool
}

func newActivation(vars Vars) *activation { return &activation{vars: vars} }

// respelled has the same values, with numbers that keep their text.
func (a *activation) respelled() *activation {
	exact := &activation{adapter: adapter{spelling: true}, vars: a.vars}
	for _, b := range a.bindings {
		b.adapted = exact.NativeToValue(b.value)
		exact.bindings = append(exact.bindings, b)
	}
	return exact
}

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	if name == Vouched || name == activationName {
		return a, true
	}
	for i := range a.bindings {
		if b := &a.bindings[i]; b.name == name {
			b.read = true
			return b.adapted, true
		}
	}
	value, ok := a.vars[name]
	if !ok || a.err != nil {
		return nil, false
	}
	if lazy, ok := value.(func() (any, error)); ok {
		if value, a.err = lazy(); a.err != nil {
			return nil, false
		}
	}
	if value == nil {
		value = types.NullValue
	}
	adapted := a.NativeToValue(value)
	a.bindings = append(a.bindings, binding{name, value, adapted, true})
	return adapted, true
}
