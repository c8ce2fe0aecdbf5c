package plan

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/pkg/remitv1"
)

func TestOnlyWhatIsNewHasALimitOnSubschemasPaths(t *testing.T) {
	// Each subschema has a path of 100 KB. Nothing refers to them, which keeps the test quick.
	schema := func(subschemas int) *remitv1.Json {
		return &remitv1.Json{Text: `{"$defs":{"` + strings.Repeat("n", 100_000) + `":{"allOf":[` + strings.Repeat("{},", subschemas) + `{}]}}}`}
	}
	refused := func(field string, err error) {
		t.Helper()
		if fault.Reason(err) != fault.ReasonTooLarge || !strings.Contains(err.Error(), field+": the paths of the spec's subschemas pass their limit of 32 MiB") {
			t.Errorf("%s: %.200v", field, err)
		}
	}

	spec := Single(&remitv1.TaskSpec{MaxDepth: 1, OutputSchema: schema(300)})
	p, err := Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	spec.InputSchema = schema(50)
	_, err = Compile(spec)
	refused("output_schema", err)
	_, err = Reopen(t.Context(), spec)
	wantProblem(t, "stored", err, "")

	added := &remitv1.TaskSpec{Id: "b", OutputSchema: schema(350)}
	_, err = p.Delegated("team", p.Tasks[0], added)
	refused("task.output_schema", err)
	_, err = p.Decomposed("team", p.Tasks[0], []*remitv1.TaskSpec{added})
	refused("tasks[0].output_schema", err)
	_, err = p.ReopenAdded("team", p.Tasks[0], added, false)
	wantProblem(t, "delegated and recorded", err, "")
}
