package screen_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/screen"
)

func request(t testing.TB, fields string) *meshv1.ScreenRequest {
	r := &meshv1.ScreenRequest{}
	if err := codec.Unmarshal([]byte("{"+fields+"}"), r); err != nil {
		t.Fatal(err)
	}
	return r
}

func output() ([]byte, error) { return []byte(`{"n":9007199254740993,"name":"a"}`), nil }

func summary(j *meshv1.Judgement) string {
	switch {
	case j.Fatal:
		return "fatal: " + j.Reason
	case !j.Passed:
		return "failed: " + j.Reason
	}
	var stages []string
	for _, stage := range j.Stages {
		stages = append(stages, fmt.Sprint(stage.Policy, stage.Validators, stage.Quorum))
	}
	return fmt.Sprint("passed ", stages)
}

func TestScreen(t *testing.T) {
	rule := func(when string) string {
		return `"verification":{"default_policy":"model","rules":[{"when":"` + when + `","policy":"human","validators":["ann"]},{"when":"output.name == 'b'","policy":"automatic"}]}`
	}
	const human, model = "passed [human[ann] 1]", "passed [model[] 1]"
	for fields, want := range map[string]string{
		`"task":{}`: "passed []",
		`"task":{"output_schema":{"required":["x"]},"checks":["false"]}`:    "failed: the output does not fit output_schema",
		`"task":{"checks":["output.n == 9007199254740993"]}`:                "passed []",
		`"task":{"checks":["true","output.n == 9007199254740992","false"]}`: "failed: checks[1] is false: output.n == 9007199254740992; checks[2]",
		`"task":{"checks":["output.x"]}`:                                    `failed: checks[0] cannot be evaluated: "output.x": no such key`,
		`"task":{"checks":["output.name"]}`:                                 "failed: checks[0] cannot be evaluated",
		`"task":{"checks":["false"]},` + rule("output.x"):                   "failed: checks[0]",

		`"task":{"verification_stages":[{"policy":"automatic"}]},` + rule("true"):                                                         "passed []",
		`"task":{"verification_stages":[{"policy":"model"},{"policy":"automatic"},{"policy":"agent","validators":["a","b"],"quorum":2}]}`: "passed [model[] 1 agent[a b] 2]",
		`"task":{"id":"t"},` + rule("task.id == 't'"):                                                                                     human,
		`"task":{"id":"u"},` + rule("task.id == 't'"):                                                                                     model,
		`"task":{},` + rule("'pay' in task.required_capabilities || task.tool == 'pay'"):                                                  model,
		`"task":{"required_capabilities":["pay"]},` + rule("'pay' in task.required_capabilities"):                                         human,
		`"task":{"tools":[{"name":"pay"}]},` + rule("task.tools.exists(t, t.name == 'pay')"):                                              human,
		`"input":{"a":1},"inputs":{"b":2},` + rule("input.a < inputs.b && output.name == 'a'"):                                            human,
		rule("has(inputs.b)"): model,
		rule("output.x > 1"):  "fatal: verification.rules[0].when",
		`"verification":{"rules":[{"when":"true","policy":"automatic"},{"when":"true","policy":"model"}],"default_policy":"model"}`: "passed []",
	} {
		got, err := screen.Screen(t.Context(), request(t, fields), output)
		if err != nil || !strings.HasPrefix(summary(got), want) {
			t.Errorf("%s\n got %v, %v\nwant %s", fields, got, err, want)
		}
	}
}

func TestTheOutputIsLoadedOnlyIfRead(t *testing.T) {
	gone := errors.New("gone")
	for fields, want := range map[string]error{
		`"verification":{"rules":[{"when":"task.id == 'x'","policy":"model"}]}`: nil,
		`"verification":{"rules":[{"when":"output == null","policy":"model"}]}`: gone,
		`"task":{"checks":["output == null"]}`:                                  gone,
		`"task":{"output_schema":{"type":"object"}}`:                            gone,
	} {
		if _, err := screen.Screen(t.Context(), request(t, fields), func() ([]byte, error) { return nil, gone }); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", fields, err, want)
		}
	}
}

func BenchmarkScreen(b *testing.B) {
	r := request(b, `"task":{"id":"a","output_schema":{"required":["n"]},"checks":["output.n > 0"]},"verification":{"rules":[{"when":"task.id == 'x'","policy":"model"}]}`)
	b.ReportAllocs()
	for b.Loop() {
		if got, err := screen.Screen(b.Context(), r, output); !got.GetPassed() {
			b.Fatal(got, err)
		}
	}
}
