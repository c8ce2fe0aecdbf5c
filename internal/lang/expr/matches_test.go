package expr

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestMatchesPaysForItsWork(t *testing.T) {
	vars := Vars{"x": strings.Repeat("a", 100_000), "p": "[a-z]{1000}!"}
	for source, want := range map[string]error{
		`matches(x, p)`: ErrCost, `x.matches("^[a-z]*$")`: nil, `lists.range(5000).all(i, "a".matches("^.{1,1000}$"))`: nil,
	} {
		p, err := Compile(source, "x", "p")
		if err != nil {
			t.Fatal(err)
		}
		if holds, err := p.Bool(vars); !errors.Is(err, want) || holds != (want == nil) {
			t.Errorf("%s: %v, %v", source, holds, err)
		}
	}
}

func TestALongEvaluationStopsWithItsContext(t *testing.T) {
	for _, source := range []string{`x.matches("[a-z]{200}!") ? late : late`, `lists.range(400).all(i, lists.range(200).all(j, true)) ? late : late`} {
		ended, end := context.WithCancel(t.Context())
		end()
		p, err := Compile(source, "x", "late")
		if err != nil {
			t.Fatal(err)
		}
		_, err = p.BoolUntil(ended, Vars{"x": strings.Repeat("a", 10_000), "late": func() (any, error) {
			t.Errorf("%s ran to its end", source)
			return true, nil
		}})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", source, err)
		}
	}
}
