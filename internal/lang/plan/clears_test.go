package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/remitv1"
)

func readPolicy(t *testing.T, yaml string) *policy.Policy {
	t.Helper()
	spec := &remitv1.Policy{}
	file := codec.ReadFile("policy.yaml", []byte(yaml), spec)
	p, err := policy.Compile(spec)
	if file.Problems != nil || err != nil {
		t.Fatalf("%s: %v, %v", yaml, file.Problems, err)
	}
	return p
}

func TestClearsNeedsANarrowSchema(t *testing.T) {
	const closed = `type: object, additionalProperties: false, `
	flags := func(n int, required bool) string {
		var members, names []string
		for i := range n {
			members = append(members, fmt.Sprintf("f%d: {type: boolean}", i))
			if required {
				names = append(names, fmt.Sprintf("f%d", i))
			}
		}
		return fmt.Sprintf("{%sproperties: {%s}, required: [%s]}", closed, strings.Join(members, ", "), strings.Join(names, ", "))
	}
	for text, want := range map[string]string{
		`{type: boolean, description: Is it spam}`:     "",
		`{type: string, enum: [spam, ham]}`:            "",
		`{const: {a: [1]}}`:                            "",
		`{type: [boolean, "null"]}`:                    "",
		`{` + closed + `properties: {a: false}}`:       "",
		flags(64, true):                                "",
		flags(40, false):                               "",
		flags(65, true):                                " allows 65 bits",
		flags(41, false):                               " allows 65 bits",
		flags(2000, true):                              " allows more than 1024 bits",
		`true`:                                         " has no type",
		`{type: string}`:                               " allows any string",
		`{type: [boolean, array]}`:                     " allows any array",
		`{type: number, minimum: 0, maximum: 1}`:       " allows any number",
		`{minimum: 0, maximum: 1}`:                     " has no type",
		`{additionalProperties: false}`:                " has no type",
		`{type: integer, minimum: 0}`:                  " is an integer that lacks",
		`{type: object}`:                               " lacks additionalProperties: false",
		`{type: object, additionalProperties: {}}`:     " lacks additionalProperties: false",
		`{` + closed + `properties: {why: {}}}`:        ".properties.why has no type",
		`{` + closed + `patternProperties: {".": {}}}`: ` uses "patternProperties"`,

		`{type: integer, minimum: 0, maximum: 18446744073709551615}`:                    "",
		`{type: integer, exclusiveMinimum: -1, exclusiveMaximum: 18446744073709551616}`: "",
		`{type: integer, minimum: -0.5, maximum: 18446744073709551615}`:                 "",
		`{type: integer, minimum: -1, maximum: 18446744073709551615}`:                   " allows 65 bits",
		`{type: [integer, "null"], minimum: 0, maximum: 18446744073709551615}`:          " allows 65 bits",

		`{$schema: "http://json-schema.org/draft-07/schema#", const: 1}`:                                  "",
		`{$schema: "http://json-schema.org/draft-04/schema#", const: 1}`:                                  ".$schema is not",
		`{$schema: "http://json-schema.org/draft-07/schema#", const: 1, $ref: "#/default", default: {}}`:  ` uses "$ref"`,
		`{` + closed + `properties: {a: {$schema: "http://json-schema.org/draft-04/schema#", const: 1}}}`: `.properties.a uses "$schema"`,
	} {
		p, err := Compile(read(t, "tasks: [{id: a, clears: [untrusted], output_schema: "+text+"}]"))
		if want != "" {
			want = "tasks[0].clears: needs a person's verdict, since output_schema" + want
		}
		if wantProblem(t, text, err, want); err == nil && !p.Tasks[0].Narrow {
			t.Errorf("%s is not Narrow", text)
		}
	}
}

// The count takes each option as one value, so the validator must not take text for a number.
func TestAnOptionMatchesNoOtherText(t *testing.T) {
	for text, output := range map[string]string{
		`{"const":1}`: `"7/7"`, `{"enum":[1,"a"]}`: `"7/7"`, `{"const":{"a":1}}`: `{"a":"7/7"}`, `{"type":"integer","minimum":0,"maximum":1}`: `1e-900`,
	} {
		s, err := schema.Compile([]byte(text))
		if err != nil || s.Validate(t.Context(), []byte(output)) == nil {
			t.Errorf("%s accepts %s (%v)", text, output, err)
		}
	}
}

func TestClearsNeedsAVerdictThatAlwaysApplies(t *testing.T) {
	const (
		byDefault = "verification: {default_policy: human, validators: [ann]"
		needs     = "tasks[0].clears: needs a person's verdict"
	)
	for yaml, want := range map[string]string{
		`tasks: [{id: a, clears: [x]}]`: needs,
		`tasks: [{id: a, clears: [x], verification_policy: agent, validators: [ann]}]`:                                  needs,
		`tasks: [{id: a, clears: [x], verification_policy: human, validators: [ann]}]`:                                  "",
		`tasks: [{id: a, clears: [x], for_each: input.all, output_schema: {type: boolean}}]`:                            needs + ", since a for_each",
		`tasks: [{id: a, clears: [x], for_each: input.all, verification_stages: [{policy: human, validators: [ann]}]}]`: "",
		byDefault + "}\ntasks: [{id: a, clears: [x], output_schema: {type: string}}]":                                   "",
		byDefault + "}\ntasks: [{id: a, clears: [x], verification_policy: automatic}]":                                  needs,
		byDefault + "}\ntasks: [{id: a, clears: [x], execution_model: pipeline, tasks: [{id: b}]}]":                     needs,
		byDefault + ", rules: [{when: output.small, policy: automatic}]}\ntasks: [{id: a, clears: [x]}]":                needs,
		byDefault + ", rules: [{when: output.large, policy: human, validators: [bob]}]}\ntasks: [{id: a, clears: [x]}]": "",
		byDefault + "}\ntasks: [{id: a, clears: [x, x]}]":                                                               `tasks[0].clears[1]: "x" is listed twice`,
		"input_labels: ['a b']\ntasks: [{id: a}]":                                                                       "input_labels[0]: ",
		"input_labels: [" + strings.Repeat("x, ", mostLabels) + "x]\ntasks: [{id: a}]":                                  "input_labels: has more labels",
	} {
		p, err := Compile(read(t, yaml))
		if wantProblem(t, yaml, err, want); err == nil && p.Tasks[0].Narrow {
			t.Errorf("%s is Narrow", yaml)
		}
	}
}

func TestOnlyAStoredFlowsOwnTaskClears(t *testing.T) {
	p := compile(t, `tasks: [{id: a, max_depth: 1}, {id: b, execution_model: pipeline, tasks: [{id: c, clears: [x, y], output_schema: {type: boolean}}]}]`)
	wantProblem(t, "inline", p.CheckInline(), "tasks[1].tasks[0].clears: is only for a stored flow")
	wantProblem(t, "inline, with no clears", compile(t, `tasks: [{id: a}]`).CheckInline(), "")
	wantProblem(t, "not clearable", p.CheckClearable(readPolicy(t, "clearable: [x]")), `tasks[1].tasks[0].clears: the policy does not list "y" in clearable`)
	wantProblem(t, "clearable", p.CheckClearable(readPolicy(t, "clearable: [x, y]")), "")

	added := p.Tasks[1].Children[0].Spec
	_, err := p.Delegated("team", p.Tasks[0], added)
	wantProblem(t, "delegated", err, "task.clears: is only for a task that the flow's author wrote")
	_, err = p.Decomposed("team", p.Tasks[0], []*remitv1.TaskSpec{added})
	wantProblem(t, "proposed", err, "tasks[0].clears: is only for a task that the flow's author wrote")
}

func TestRespellLeavesOneSpelling(t *testing.T) {
	const want = `{"a":[1.5,0,18446744073709551615],"b":100,"c":"<é/"}`
	for _, output := range []string{
		want,
		`{"c":"\u003c\u00E9\/", "\u0062":1E+2, "a":[15e-1, -0.00, 18446744073709551615.000]}`,
	} {
		if got, err := Respell([]byte(output)); err != nil || string(got) != want {
			t.Errorf("%s became %s, %v", output, got, err)
		}
	}
	for _, output := range []string{`{"a":"words","a":1}`, `1e999999999`, `1 2`} {
		if got, err := Respell([]byte(output)); err == nil {
			t.Errorf("%s became %s", output, got)
		}
	}
}
