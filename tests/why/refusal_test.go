package why_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestATasksRefusalNamesItsRule(t *testing.T) {
	w := start(t)
	nosy := w.Register("nosy", "agent", `{"actions": ["bid", "observe", "audit"], "capabilities": ["work"], "flows": ["*"]}`).Connect()
	run := w.submit(`{"order": "A-17"}`, `{"id": "pay", "max_tool_calls": 5, "tools": [{"name": "read"},
		{"name": "echo", "where": "args.path == ${{ input.order }} && args.path != 'bound[0]'", "max_total": {"sum": "args.n", "limit": 100}}]}`)
	envelope := w.win(nosy, run+".pay")
	envelope.Call("echo", `{"path": "A-17", "n": 70}`).Want(http.StatusOK)
	refused := envelope.Call("echo", `{"path": "A-17", "n": 40}`)
	if refused.Want(http.StatusNotFound); strings.Contains(refused.Body, "A-17") {
		t.Fatalf("the caller was told %s", refused.Body)
	}

	const parts = "[kind,id,calls.left,rules.#.[condition,total.left,total.asked]]"
	const want = `["task","pay","4",[["args.path == \"A-17\" && args.path != 'bound[0]'","30","40"]]]`
	stream := "/task/" + run + "/stream"
	w.has(w.olga.Open(stream).Next("TOOL_REFUSED"), "refused_by."+parts, want)
	w.has(w.Operator.Get("/audit/events?type=TOOL_REFUSED"), "events.0.refused_by."+parts, want)
	w.has(history(w.olga, run+".pay"), "allowances.0.[calls.left,rules.1.total.left]", `["4","30"]`)

	const reason = `["the max_total of pay does not allow it: the call comes to 40, and 30 of 100 is left"]`
	w.has(w.ana.Open(stream).Next("TOOL_REFUSED"), "[reason,refused_by]", reason)
	w.has(nosy.Open(stream).Next("TOOL_REFUSED"), "[reason,refused_by]", reason)
	w.has(nosy.Get("/audit/events?type=TOOL_REFUSED"), "events.0.[reason,refused_by]", reason)
	w.has(history(w.ana, run+".pay"), "allowances", "")
	w.has(history(nosy.Caller, run+".pay"), "allowances", "")
}

func TestARefusalHasTheLabelsOfTheValuesThatItQuotes(t *testing.T) {
	w := start(t)
	run := w.ana.Run(`"input": {"order": "A-17"}, "spec": {"name": "refunds", "input_labels": ["mail"], "tasks": [{"id": "all", "execution_model": "pipeline",
		"tools": [{"name": "echo", "where": "args.path == ${{ input.order }}"}], "tasks": [{"id": "pay", "input": {}, "tools": [{"name": "echo"}]}]}]}`)
	w.win(w.agent, run+".all.pay").Call("echo", `{"path": "B-2"}`).Want(http.StatusNotFound)
	w.has(w.Operator.Get("/audit/events?type=TOOL_REFUSED"), "events.0.[refused_by.rules.0.condition,labels]", `["args.path == \"A-17\"",["mail"]]`)
}

func TestAGrantsAndAPolicysRefusalsNameTheirRules(t *testing.T) {
	w := start(t)
	w.Operator.Do("POST /policy", `{"policy": {
		"rules": [{"id": "no-root", "tools": ["echo"], "when": "args.path == '/'", "effect": "deny"},
			{"id": "trial", "tools": ["echo"], "when": "args.n == 70", "effect": "deny", "mode": "report"}],
		"budgets": [{"id": "daily", "tools": ["echo"], "sum": "args.n", "per": "args.path", "limit": 100, "window_secs": 3600}]}}`).Want(http.StatusOK)
	token := w.ana.Derive(`{"actions": ["call"], "tools": [{"name": "echo", "where": "args.n < 90"}, {"name": "read"}]}`)
	token.Call("echo", `{"path": "a", "n": 95}`).Want(http.StatusNotFound)
	token.Call("echo", `{"path": "/", "n": 1}`).Want(http.StatusForbidden)
	token.Call("echo", `{"path": "a", "n": 70}`).Want(http.StatusOK)
	token.Call("echo", `{"path": "b", "n": 80}`).Want(http.StatusOK)
	token.Call("echo", `{"path": "a", "n": 40}`).Want(http.StatusForbidden)

	found := w.Operator.Get("/audit/events?type=TOOL_REFUSED")
	w.has(found, "events.0.refused_by.[kind,id,holder,rules.#.condition]", `["grant","`+token.ID+`","ana",["args.n < 90"]]`)
	w.has(found, "events.1.refused_by.[kind,id,rules.0.condition]", `["policy","no-root","args.path == '/'"]`)
	w.has(found, "events.2.refused_by.[id,rules.0.total]", `["daily",{"limit":"100","left":"30","sum":"args.n","asked":"40"}]`)
	w.has(w.Operator.Get("/audit/events?reported=*"), "events.#.arguments.n", "[70]")
	w.has(w.Operator.Get("/audit/events?reported=daily"), "events", "")
}

func TestMissingArgumentsSayWhy(t *testing.T) {
	w := start(t)
	run := w.submit("{}", `{"id": "pay", "tools": [{"name": "echo", "where": "false"}]}`)
	envelope := w.win(w.agent, run+".pay")
	for _, size := range []int{1, 5000, 20_000} {
		envelope.Call("echo", fmt.Sprintf(`{"path": %q}`, strings.Repeat("a", size))).Want(http.StatusNotFound)
	}
	envelope.Submit("1")
	stream := w.olga.Open("/task/" + run + "/stream")
	for _, want := range []string{`[12,{"path":"a"}]`, `["too_large",5011]`, `["not_recorded"]`} {
		w.has(stream.Next("TOOL_REFUSED"), "[arguments_missing,arguments_bytes,arguments]", want)
	}
	w.Operator.Do("POST /erase", `{"id": %q}`, run).Want(http.StatusOK)
	w.has(w.olga.Open("/task/"+run+"/stream").Next("TOOL_REFUSED"), "[arguments_missing,arguments,refused_by]", `["erased"]`)
}
