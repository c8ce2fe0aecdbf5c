package analyst

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/modeltest"
	"github.com/remit/remit/pkg/remitv1"
)

const big = "9007199254740993"

func call(tool, arguments string) modeltest.Call {
	return modeltest.Call{Tool: tool, Arguments: arguments}
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct{ schema, answer, want string }{
		{`{"type":"object"}`, `{"z": ` + big + `, "a": 1.10}`, `{"z":` + big + `,"a":1.10}`},
		{`{"type":"array"}`, "```json\n[1]\n```", `[1]`},
		{`{"type":"object"}`, `Sorry.`, "the model's answer is not the JSON"},
		{``, `{"a": 1}`, `{"a":1}`},
		{``, `[1]`, `{"text":"[1]"}`},
		{``, "All \"well\".\n", `{"text":"All \"well\".\n"}`},
	} {
		endpoint := modeltest.New(t, modeltest.Text(c.answer))
		got, err := New(endpoint.Config()).Analyse(t.Context(), Job{OutputSchema: []byte(c.schema)})
		if string(got) != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.answer, got, err, c.want)
		}
	}
}

func TestToolLoop(t *testing.T) {
	long := strings.Repeat("x", 70)
	endpoint := modeltest.New(t,
		modeltest.Calls(call("crm_get_2", `{"id": `+big+`}`), call("crm_get", ``), call("crm_get", `{"id":`)),
		modeltest.Calls(call(long[:64], `{}`), call("erase", `{}`)),
		modeltest.Text(`{"done":true}`))
	schema := `{"type":"object","properties":{"id":{"maximum":` + big + `}}}`
	var calls []string
	var tokens uint32
	kept := 0
	got, err := New(endpoint.Config()).Analyse(t.Context(), Job{
		Prompt: "Look it up.", Feedback: "too slow", Input: []byte(`{"id":` + big + `}`), OutputSchema: []byte(schema),
		Tools: []Tool{{Name: "crm.get", InputSchema: []byte(schema)}, {Name: "crm_get"}, {Name: long}},
		Call: func(_ context.Context, tool string, arguments []byte) ([]byte, error) {
			calls = append(calls, tool+string(arguments))
			switch tool {
			case "crm.get":
				return []byte(`{"content":[{"type":"text","text":"twice"}],"structuredContent":{"n":` + big + `}}`), nil
			case "crm_get":
				return []byte(`{"content":[{"type":"text","text":"no id"}],"isError":true}`), nil
			case long:
				return []byte(`{"content":[{"type":"text","text":"` + strings.Repeat("a", 2*resultBytes) + `"}]}`), nil
			}
			return nil, errors.New("not granted")
		},
		Keep: func(_ context.Context, bytes int) error {
			kept += bytes
			return nil
		},
		Used: func(_ context.Context, usage *remitv1.Usage) error {
			tokens += usage.GetOutputTokens()
			return nil
		},
	})
	if string(got) != `{"done":true}` || tokens != 3*modeltest.OutputTokens {
		t.Fatalf("got %s, %v, %d tokens", got, err, tokens)
	}
	if want := []string{`crm.get{"id":` + big + `}`, "crm_get{}", long + "{}", "erase{}"}; !slices.Equal(calls, want) {
		t.Errorf("called %q, want %q", calls, want)
	}
	if kept < resultBytes || kept > resultBytes+1000 {
		t.Errorf("%d bytes of results were counted", kept)
	}
	sent := endpoint.Requests()[2]
	if !strings.Contains(string(sent.Tools[0].Function.Parameters), big) {
		t.Errorf("the schema changed: %s", sent.Tools[0].Function.Parameters)
	}
	for i, want := range []string{
		"Look it up.", `{"input":{"id":` + big + `},"feedback":"too slow"}`,
		"", `{"n":` + big + `}`, "Error: no id", "one JSON object.", "", "524288 bytes.]", "Error: not granted",
	} {
		if got := sent.Messages[i].Content; !strings.HasSuffix(got, want) {
			t.Errorf("message %d is %.200q, want it to end with %q", i, got, want)
		}
	}
}

func TestTheLoopIsBounded(t *testing.T) {
	for budget, want := range map[uint32]int{0: 0, 3: 3, 1000: 2 * (mostTurns - 1)} {
		endpoint, calls := modeltest.New(t, modeltest.Calls(call("a", `{}`), call("a", `{}`))), 0
		_, err := New(endpoint.Config()).Analyse(t.Context(), Job{
			Tools: []Tool{{Name: "a"}}, MaxToolCalls: &budget,
			Call: func(context.Context, string, []byte) ([]byte, error) {
				calls++
				return []byte(`{}`), nil
			},
		})
		sent := endpoint.Requests()
		last := sent[len(sent)-1]
		if err == nil || !strings.Contains(err.Error(), "still calling") || calls != want || len(last.Tools) > 0 && last.ToolChoice != "none" {
			t.Errorf("a budget of %d: %d calls, tool_choice %q, %v", budget, calls, last.ToolChoice, err)
		}
	}
}

func TestWhatEndsAnAttempt(t *testing.T) {
	if _, err := New(config.Model{}).Analyse(t.Context(), Job{}); err == nil || !strings.Contains(err.Error(), "model.base_url") {
		t.Errorf("with no model: %v", err)
	}
	stop := errors.New("stop")
	unrecorded := Job{Used: func(context.Context, *remitv1.Usage) error { return stop }}
	if _, err := New(modeltest.New(t, modeltest.Truncated("so")).Config()).Analyse(t.Context(), unrecorded); !errors.Is(err, stop) {
		t.Errorf("with usage that cannot be recorded: %v", err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	calls := 0
	_, err := New(modeltest.New(t, modeltest.Calls(call("a", `{}`), call("a", `{}`))).Config()).Analyse(ctx, Job{
		Call: func(context.Context, string, []byte) ([]byte, error) {
			calls++
			cancel(stop)
			return nil, errors.New("refused")
		},
	})
	if !errors.Is(err, stop) || calls != 1 {
		t.Errorf("once cancelled: %d calls, %v", calls, err)
	}
}

func TestDecompose(t *testing.T) {
	job := Job{Tools: []Tool{{Name: "crm.get"}}}
	endpoint := modeltest.New(t, modeltest.Text(`{"tasks":[{"id":"a","tool":"crm.get","arguments":{"Id":`+big+`}},{"id":"b","dependsOn":["a"]}]}`))
	tasks, err := New(endpoint.Config()).Decompose(t.Context(), job, []string{"write"})
	if err != nil || len(tasks) != 2 || tasks[0].GetArguments().GetText() != `{"Id":`+big+`}` || len(tasks[1].GetDependsOn()) != 1 {
		t.Fatalf("got %v, %v", tasks, err)
	}
	if sent := endpoint.Requests()[0]; len(sent.Tools) > 0 || sent.Last() != `{"may_hand_on":{"tools":[{"name":"crm.get"}],"capabilities":["write"]}}` {
		t.Errorf("sent %s", sent.Body)
	}
	for answer, want := range map[string]string{
		`First, think.`:                           "cannot be read",
		`{"tasks":[]}`:                            "no tasks",
		`{"tasks":[{"idd":"a"}]}`:                 "idd",
		`{"tasks":[{}],"agents":[{"name":"me"}]}`: "nothing but",
	} {
		_, err := New(modeltest.New(t, modeltest.Text(answer)).Config()).Decompose(t.Context(), job, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", answer, err, want)
		}
	}
}
