//go:build browser

package console

import (
	"fmt"
	"testing"

	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func (s *stage) govern(policy string) {
	must.Get(s.Operator.PutPolicy(s.t.Context(), &remitv1.PutPolicyRequest{Policy: must.Get(flow.ParsePolicy("policy.yaml", []byte(policy)))}))
}

// caller gives what calls a tool with a token that sam derived. The record has how each call went.
func (s *stage) caller() func(tool, arguments string) {
	scope := &remitv1.Scope{Actions: []string{"call"}, Tools: []*remitv1.ToolRule{{Name: "*"}}}
	as := s.Client(must.Get(s.Entity("sam", "human", scope).DeriveToken(s.t.Context(), &remitv1.DeriveTokenRequest{Scope: scope})).Token)
	return func(tool, arguments string) {
		_, _ = as.CallTool(s.t.Context(), &remitv1.CallToolRequest{Name: tool, Arguments: &remitv1.Json{Text: arguments}})
	}
}

func (b *tab) paste(selector, text string) {
	b.t.Helper()
	b.until(`((field) => field && (field.value = %q, field.dispatchEvent(new Event("input"))))(document.querySelector(%q))`, text, selector)
}

func TestPolicyWithItsReportsBudgetsAndAReplay(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.govern(`
rules:
  - {id: no-deletes, tools: ["delete_*"], effect: deny, reason: "Deleting is <b>for people</b>."}
  - {id: apac, tools: [query_opportunities], when: 'args.region == "APAC"', effect: approve, approvers: [owner], mode: report}
budgets: [{id: queries, tools: [query_opportunities], per: args.region, limit: 10, window_secs: 3600}]
sources: [{tools: [get_account], labels: [untrusted]}]`)
	call := s.caller()
	for _, region := range []string{"EMEA", "EMEA", "APAC"} {
		call("query_opportunities", fmt.Sprintf(`{"region": %q}`, region))
	}
	b := open(t, s.URL+"/ui/#/policy").signIn(s.Token.Reveal())
	b.sees("Policy of default", "Version 1, stored by operator", "Deleting is <b>for people</b>.", "Report only", "2 spent, 8 left", "of 2 keys", `query_opportunities({"region": "APAC"})`)
	b.counts(".events > li", 1)
	b.look("policy")
	call("query_opportunities", `{"region": "EMEA"}`)
	b.sees("3 spent, 7 left")

	b.press("Start from the stored policy")
	b.until(`document.querySelector("#draft").value.includes("no-deletes")`)
	b.press("Replay")
	b.sees("Would change\n0", "Reported\n1")
	const draft = "\ufeff---\r\nrules:\r\n  - id: no-emea\r\n    tools: [query_opportunities]\r\n    when: args.region == 'EMEA'\r\n    "
	b.paste("#draft", draft+"efect: deny")
	b.sees("Changed since this replay")
	b.press("Replay")
	b.sees("line 6", "efect")
	b.paste("#draft", draft+"effect: deny")
	b.counts(`[aria-busy="true"]`, 0)
	b.press("Replay")
	b.sees("Calls\n4", "Would change\n3")
	b.counts("[data-state=denied]", 3)
	b.counts(`main [href^="#/runs/"]`, 0) // these calls had no run
	b.look("replay")

	b.press("Its reports")
	b.sees("Find events", "Reported by")
	b.counts(".events > li", 1)

	author := open(t, s.URL+"/ui/#/policy").signIn(s.Entity("al", "human", &remitv1.Scope{Actions: []string{"author"}}).Token)
	author.sees("3 spent", "needs the audit action")
	author.counts(`#draft, [href^="#/search"]`, 0)
}

func TestSearchingTheRecord(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.govern(`rules: [{id: no-deletes, tools: ["delete_*"], effect: deny}]`)
	call := s.caller()
	call("delete_account", `{"account_id": "<img src=x>", "n": 12345678901234567890}`)
	for i := range 52 {
		call("get_account", fmt.Sprintf(`{"account_id": "A-%d", "region": "EMEA"}`, i))
	}
	b := open(t, s.URL+"/ui/#/search?type=TOOL_CALLED,TOOL_REFUSED").signIn(s.Entity("ida", "human", &remitv1.Scope{Actions: []string{"audit"}, Flows: []string{"*"}}).Token)
	b.sees(`"<img src=x>"`, "12345678901234567890", "The policy's rule no-deletes", "sam → token")
	b.counts(".events > li", 50)
	b.look("search")
	b.press("Next page")
	b.sees("A-51")
	b.counts(".events > li", 3)
	eval[any](b, "history.back(), 0")
	b.counts(".events > li", 50)

	b.write("[name=where]", `args.region == "EMEA" && args.account_id == "A-7"`+"\r")
	b.counts(".events > li", 1)
	b.until(`location.hash.includes("type=TOOL_CALLED") && location.hash.includes("A-7")`)
	b.visit("/search?where=args.n>1")
	b.sees("52 calls on which the condition failed")
	b.visit("/search?where=args.")
	b.sees("This cannot be shown", "Syntax error")
	b.visit("/search?until=2001-02-03T04:05:06Z")
	b.sees("No event matches")
	b.until(`new Date(document.querySelector("[name=until]").value).toJSON() === "2001-02-03T04:05:06.000Z"`)
}

func TestExposuresOnAFlowsGraph(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.govern(`
sources: [{tools: [get_account], labels: [untrusted]}, {agents: [outsider], labels: [external]}]
rules: [{id: careful, tools: [delete_account], when: '"untrusted" in labels', effect: approve, approvers: [owner]}]`)
	bids := &remitv1.Scope{Actions: []string{"bid"}}
	s.Entity("outsider", "agent", bids)
	s.Entity("clerk", "agent", bids)
	s.store(`
name: closures
tasks:
  - {id: read, assign: clerk, tools: [{name: get_account}]}
  - {id: research, assign: outsider}
  - {id: decide, assign: clerk, depends_on: [read, research]}
  - {id: close, assign: clerk, depends_on: [decide], tools: [{name: delete_account}]}`)
	b := open(t, s.URL+"/ui/#/flows/closures").signIn(s.Token.Reveal())
	b.sees("2 exposures, 1 with no guard", "by careful", "from get_account: read (tool) → decide (output) → close (output)", "unguarded: delete_account")
	b.counts("[data-traced]", 3)
	b.look("exposures")
	b.until(`!document.querySelector("tr:has([data-state=guarded]) button").click()`)
	b.counts("[data-traced]", 2)
	b.counts(".box[data-state=guarded]", 1)
	b.counts(".box[data-state=labelled]", 2)
}
