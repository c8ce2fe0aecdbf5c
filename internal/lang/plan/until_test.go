package plan

import (
	"context"
	"errors"
	"testing"
)

func TestACompileThatIsGivenUpHasNoPlanAndNoProblems(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end()
	if p, err := CompileUntil(ended, read(t, `{input_schema: {type: object}, tasks: [{id: a}]}`)); p != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", p, err)
	}
}
