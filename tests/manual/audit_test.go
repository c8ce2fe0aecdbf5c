//go:build unix

package manual_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/tests/internal/rig"
)

func TestAnAuditorCanPasteTheCommands(t *testing.T) {
	need(t, "bash")
	r, all := rig.Start(t), blocks(t, "audit.md")
	with := func(text string) string {
		return all[slices.IndexFunc(all, func(block string) bool { return strings.Contains(block, text) })]
	}
	run := r.Operator.Run(`"spec": {"name": "refunds", "tasks": [{"id": "pay", "execution_model": "tool", "tool": "echo", "arguments": {"customer": 42}}]}`)
	r.Operator.Outcome(run)
	everywhere := r.Holder(r.Operator.Do("POST /entities", `{"name": "ida", "kind": "human", "all_namespaces": true, "scope": {"actions": ["audit"], "flows": ["*"]}}`))
	for _, auditor := range []struct {
		rig.Caller
		commands string
	}{
		{everywhere, with("remit audit key")},
		{r.Register("ada", "human", `{"actions": ["audit"], "flows": ["*"]}`), with("remit audit key")},
		{r.Register("eva", "human", `{"actions": ["audit"], "flows": ["refunds"]}`), "remit audit key > key.txt\nremit audit checkpoint > checkpoint.txt\n" + with("export --run")},
	} {
		// The record grows between the checkpoint and the export, as on any gateway in use.
		grows := strings.Replace(auditor.commands, "remit audit export", "REMIT_TOKEN=$OPERATOR remit tool call echo\nremit audit export", 1)
		output := shell(t, t.TempDir(), all[0]+grows, "REMIT_URL="+r.URL, "REMIT_TOKEN="+auditor.Token, "OPERATOR="+r.Operator.Token, "RUN="+run)
		shows(t, output, `TOOL_CALLED echo {"customer":42}`, "Verified", "It extends the held checkpoint")
	}

	before := everywhere.Get("/audit/checkpoint").Get("checkpoint").Str
	r.Operator.Call("echo", "{}").Want(http.StatusOK)
	if everywhere.Get("/audit/checkpoint").Get("checkpoint").Str == before {
		t.Error("the checkpoint lacks a call that had returned")
	}
}

func TestWhyATaskFailed(t *testing.T) {
	need(t, "bash")
	r := rig.Start(t)
	run := r.Operator.Run(`"input": {"order": "A-17"}, "spec": {"name": "refunds", "tasks": [{"id": "pay", "execution_model": "tool", "tool": "echo",
		"arguments": {"path": "B-2"}, "tools": [{"name": "echo", "where": "args.path == ${{ input.order }}", "max_calls": 2}], "max_attempts": 1}]}`)
	r.Operator.Outcome(run)
	const rule = `task pay: echo where args.path == "A-17", 2 of 2 calls left`
	output := shell(t, t.TempDir(), blocks(t, "why.md")[0]+"remit runs --until 1h\nremit runs --since 1h", "REMIT_URL="+r.URL, "REMIT_TOKEN="+r.Operator.Token, "RUN="+run)
	shows(t, output, `{"order":"A-17"}`, "first failure", rule, "attempt 1", "TOOL_REFUSED", `args.path == \"A-17\"`, "No runs", run)
}
