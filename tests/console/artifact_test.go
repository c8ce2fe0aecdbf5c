//go:build browser

package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

const (
	gated = `
name: gated
tasks: [{id: work, verification_policy: human, validators: [ada], verification_prompt: "Check ${{ input.note }}"}]`
	markup = `<img src=x onerror="window.pwned=1"><script>window.pwned=1</script>`
)

// review has an agent do a gated task, and opens its artifact as the validator.
func review(t *testing.T, handle agent.Handler) (*stage, *remitv1.Run, *tab, string) {
	s := newStage(t)
	ada := s.Entity("ada", "human", &remitv1.Scope{Actions: []string{"verify", "observe"}, Flows: []string{"*"}})
	s.hire("worker", 1, handle)
	started := s.start(gated, fields{"note": markup})
	b := open(t, s.URL+"/ui/#/approvals/"+s.await(started, "VERIFICATION_PENDING", 1).TaskId).signIn(ada.Token)
	b.sees("Your verdict")
	return s, started, b, ada.Token
}

func giving(output string) agent.Handler {
	return func(context.Context, *agent.Task) (any, error) { return json.RawMessage(output), nil }
}

func TestWhatAgentsWriteStaysText(t *testing.T) {
	t.Parallel()
	page := "# " + markup + "\r\n\r\n[pay](javascript:window.pwned=1) ![pixel](/ui/icon.svg) **bold** `<b>`\n\n" +
		"| a | b |\n|---|---|\n| <iframe src=/ui/> | 2 |\n\n7. seventh\n\n```\n</pre><style>*{display:none}</style>\n```\n<!-- hidden -->"
	output := fmt.Sprintf(`{"markdown": %s, %s: "key", "__proto__": "own", "amount": "100\u202e00", "tags": "a\udb40\udc41",
		"selectors": "b\udb40\udd50\ufe0f\u200d\u3164", "emoji": "\u2764\ufe0f\u200d\ud83d\udd25", "long": %q}`,
		must.Get(json.Marshal(page)), must.Get(json.Marshal(markup)), strings.Repeat("W", 3000))
	s, started, b, _ := review(t, func(ctx context.Context, task *agent.Task) (any, error) {
		if task.Attempt > 1 {
			return json.RawMessage(output), nil
		}
		_ = task.Progress(ctx, "progress "+markup)
		_ = task.CallTool(ctx, "get_account", fields{"region": markup}, nil)
		return nil, errors.New("reason " + markup)
	})
	inert := func(b *tab) {
		t.Helper()
		b.counts("main :is(img, script, iframe, style, b, [onerror]), .artifact a", 0)
		if eval[bool](b, "'pwned' in window") {
			t.Error("an agent's script ran")
		}
	}
	b.sees("Check "+markup, "pay (javascript:window.pwned=1)", "<iframe src=/ui/>", "</pre><style>", "<!-- hidden -->", "seventh", "__proto__", `100\u202e00`, `a\udb40\udc41`)
	b.sees(`b\udb40\udd50\ufe0f\u200d\u3164`, "\u2764\ufe0f\u200d\U0001f525")
	if title, bold := b.text(".markdown h3"), b.text(".markdown strong"); title != markup || bold != "bold" {
		t.Errorf("the title is %q, and the bold text %q", title, bold)
	}
	b.counts(".markdown td", 2)
	b.counts(".markdown ol[start='7']", 1)
	inert(b)
	b.look("hostile")

	b.press("gated")
	b.sees(started.RunId, "progress "+markup, "reason "+markup, `get_account({"region": "<img`)
	inert(b)

	s.redefine(markup + "\u200b")
	admin := open(t, s.SignInLink())
	admin.press("Tools")
	admin.sees(`</script>\u200b`)
	inert(admin)
}

func TestTheBrowserRefusesMarkupFromStrings(t *testing.T) {
	t.Parallel()
	b := open(t, newStage(t).URL+"/ui/", "TrustedHTML")
	if got := eval[string](b, `try { document.body.innerHTML = "<b>"; "set" } catch (error) { error.name }`); got != "TypeError" {
		t.Errorf("setting innerHTML gave %q", got)
	}
}

func TestNumbersAndKeysAreShownAsWritten(t *testing.T) {
	t.Parallel()
	_, _, b, _ := review(t, giving(`{"z": 9007199254740993, "10": 1.10, "2": "9007199254740993", "rows": [{"n": -123456789012345678901234567890, "s": "a\"]\\"}, {"n": 1e3, "s": ""}], "none": {}}`))
	squeezed := func() string { return strings.Join(strings.Fields(b.text(".artifact")), " ") }
	if got, want := squeezed(), `z 9007199254740993 10 1.10 2 9007199254740993 rows n s -123456789012345678901234567890 a"]\ 1e3 "" none {}`; got != want {
		t.Errorf("readable:\n got %s\nwant %s", got, want)
	}
	b.press("JSON")
	if got, want := squeezed(), `{ "z": 9007199254740993, "10": 1.10, "2": "9007199254740993", "rows": [ { "n": -123456789012345678901234567890, "s": "a\"]\\" }, { "n": 1e3, "s": "" } ], "none": {} }`; got != want {
		t.Errorf("JSON:\n got %s\nwant %s", got, want)
	}
}

func TestAHugeArtifactIsDrawnInSteps(t *testing.T) {
	t.Parallel()
	row := "[" + strings.Repeat("0,", 499) + "0]"
	_, _, b, _ := review(t, giving(fmt.Sprintf(`{"markdown": %q, "deep": %s, "wide": [%s], "text": %q}`,
		strings.Repeat("|", 50_000),
		strings.Repeat("[", 100)+strings.Repeat("]", 100), strings.Repeat(row+",", 499)+row, strings.Repeat("word ", 200_000))))
	if n := eval[int](b, "document.querySelectorAll('.artifact *').length"); n > 10_000 {
		t.Errorf("%d elements were drawn at once", n)
	}
	b.sees("not shown)")
}

func TestAVerdictIsBoundToTheArtifactOnScreen(t *testing.T) {
	t.Parallel()
	s, started, b, token := review(t, func(_ context.Context, task *agent.Task) (any, error) {
		return fields{"pay": fmt.Sprint("payee ", task.Attempt)}, nil
	})
	first := s.await(started, "VERIFICATION_PENDING", 1)
	must.Get(s.Client(token).Verify(t.Context(), &remitv1.VerifyRequest{Id: first.TaskId, Digest: first.Digest, Passed: new(false)}))
	second := s.await(started, "VERIFICATION_PENDING", 2)
	b.sees("A newer artifact has replaced this one", "payee 1", first.Digest)
	b.press("Approve")
	b.counts(".problem", 2)
	if task := must.Get(s.Operator.GetTask(t.Context(), &remitv1.GetTaskRequest{Id: first.TaskId})); task.State != "verifying" {
		t.Fatalf("approving the old artifact left the task %s", task.State)
	}
	b.press("Show it")
	b.sees("payee 2")
	b.press("Approve")
	if got := s.await(started, "TASK_COMPLETED", 1).Digest; got != second.Digest {
		t.Errorf("the task completed with %s, want %s", got, second.Digest)
	}
}
