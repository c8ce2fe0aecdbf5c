package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/pkg/remitv1"
)

func TestOnlyANewSpecHasALimitOnPatterns(t *testing.T) {
	for field, use := range map[string]func(*remitv1.TaskSpec, string){
		"output_schema":  func(t *remitv1.TaskSpec, p string) { t.OutputSchema = &remitv1.Json{Text: `{"pattern":"` + p + `"}`} },
		"checks[0]":      func(t *remitv1.TaskSpec, p string) { t.Checks = []string{`output.matches("` + p + `")`} },
		"context_prompt": func(t *remitv1.TaskSpec, p string) { t.ContextPrompt = `${{ input.a.matches("` + p + `") }}` },
		"tools[0].where": func(t *remitv1.TaskSpec, p string) {
			t.Tools = []*remitv1.ToolRule{{Name: "a", Where: `args.a.matches("` + p + `")`}}
		},
	} {
		spec := func(distinct int) *remitv1.FlowSpec {
			spec := &remitv1.FlowSpec{}
			for i := range 6 {
				spec.Tasks = append(spec.Tasks, &remitv1.TaskSpec{Id: fmt.Sprint("t", i)})
				use(spec.Tasks[i], fmt.Sprint(strings.Repeat("a{1000}", 99), i%distinct))
			}
			return spec
		}
		if _, err := Compile(spec(6)); fault.Reason(err) != fault.ReasonTooLarge || !strings.Contains(err.Error(), "tasks[5]."+field+": the patterns") {
			t.Errorf("%s: %v", field, err)
		}
		if _, err := Compile(spec(5)); err != nil {
			t.Errorf("%s, with one pattern twice: %v", field, err)
		}
		if _, err := Reopen(t.Context(), spec(6)); err != nil {
			t.Errorf("%s, stored: %v", field, err)
		}
	}
}
