//go:build browser

package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestAReviewSaysWhoAndWhy(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	verifies := &remitv1.Scope{Actions: []string{"verify"}}
	ada, bo, cy := s.Entity("ada", "human", verifies), s.Entity("bo", "human", verifies), s.Entity("cy", "human", verifies)
	s.Entity("di", "human", verifies)
	s.hire("worker", 1, giving(`{"refund": 80, "to": "Marzipan Airships"}`))
	started := s.start(`{name: refunds, tasks: [{id: work, input: {order: A-17}, max_attempts: 2,
  verification_stages: [{policy: human, validators: [ada, bo, cy, di], quorum: 2}]}]}`, fields{})
	judge := func(token string, attempt int, passed bool, reason string) {
		pending := s.await(started, "VERIFICATION_PENDING", attempt)
		must.Get(s.Client(token).Verify(t.Context(), &remitv1.VerifyRequest{Id: pending.TaskId, Digest: pending.Digest, Passed: &passed, Reason: reason}))
	}
	judge(bo.Token, 1, true, "")
	b := open(t, s.URL+"/ui/#/approvals").signIn(ada.Token)
	b.press("work")
	b.sees("bo (1 of 2)", "Sends the task back for another attempt")

	// An approval of an earlier attempt does not count. One by a person who is revoked afterwards does.
	judge(cy.Token, 1, false, "The order was for 60.")
	s.await(started, "VERIFICATION_PENDING", 2)
	b.press("Show it")
	b.sees("Nobody yet (0 of 2)", "Approved by bo · no longer counts", "Rejected by cy: The order was for 60.", "Fails the whole run", "A-17", "Asked by\noperator")
	judge(cy.Token, 2, true, "")
	for _, token := range []string{cy.Token, bo.Token} {
		must.Get(s.Operator.Revoke(t.Context(), &remitv1.RevokeRequest{Id: must.Get(s.Client(token).WhoAmI(t.Context(), &remitv1.WhoAmIRequest{})).GrantId}))
	}
	b.sees("cy (1 of 2)", "Waits for\nada, di")
	b.look("signers")
	b.press("Approve")
	s.await(started, "TASK_COMPLETED", 1)
	b.sees("Nothing waits for you")
	b.back()
	b.sees("It was approved by cy, ada.")
}

func TestAReviewSaysThatItsRunWasCancelled(t *testing.T) {
	t.Parallel()
	s, started, b, _ := review(t, giving("{}"))
	must.Get(s.Operator.CancelRun(t.Context(), &remitv1.CancelRunRequest{Id: started.RunId, Reason: "Sent twice."}))
	b.sees("The run was cancelled by operator: Sent twice.")
	b.counts(".guarded[aria-disabled=true]", 2)
}

func TestAFailedItemSaysWhy(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("worker", 1, func(_ context.Context, task *agent.Task) (any, error) {
		if task.Attempt == 1 {
			return fields{"total": "eighty"}, nil
		}
		return nil, errors.New("the ledger is locked")
	})
	started := s.start(`{name: totals, tasks: [{id: add, for_each: input.orders, max_attempts: 2,
  output_schema: {properties: {total: {type: number}}}}]}`, map[string]any{"orders": []fields{{"order": "A-17"}}})
	s.await(started, "RUN_FAILED", 1)
	b := open(t, s.URL+"/ui/#/runs/"+started.RunId).signIn(s.Token.Reveal())
	b.press("See why")
	b.sees("First failure\nadd.0: ")
	b.press("add.0")
	b.sees("Item", "A-17", "Attempt 1 by worker", "Failed its checks", "Failed: the ledger is locked")
	b.press("Output of attempt 1")
	b.sees("eighty")
	b.look("item")
}

func TestARefusedCallSaysWhy(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("worker", 1, func(ctx context.Context, task *agent.Task) (any, error) {
		for _, region := range []string{"EMEA", "APAC", strings.Repeat("A", 5000)} {
			_ = task.CallTool(ctx, "query_opportunities", fields{"region": region}, nil)
		}
		return fields{}, nil
	})
	started := s.start(`tasks: [{id: look, tools: [{name: query_opportunities, where: "args.region == ${{ input.region }}", max_calls: 3}]}]`, fields{"region": "EMEA"})
	b := open(t, s.URL+"/ui/#/runs/"+started.RunId+"?events=Refusals").signIn(s.Token.Reveal())
	b.sees(`query_opportunities({"region": "APAC"})`, "The task look allows", `where args.region == "EMEA" · 2 of 3 calls left`, "(5,013 bytes) are too large")
	b.look("refused")
}

func TestARetryShowsItsDryRunFirst(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("worker", 1, func(ctx context.Context, task *agent.Task) (any, error) {
		_ = task.CallTool(ctx, "refund", map[string]any{"customer": "Marzipan Airships", "amount": 80}, nil)
		return nil, errors.New("the receipt was lost")
	})
	started := s.start(`{name: refunds, tasks: [{id: query, execution_model: tool, tool: query_opportunities, arguments: {region: EMEA}},
  {id: pay, depends_on: [query], max_attempts: 1, tools: [{name: refund}]}]}`, fields{})
	s.await(started, "RUN_FAILED", 1)
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/runs/"+started.RunId).signIn(s.Token.Reveal())
	b.press("Retry")
	b.sees("Kept, as verified\nquery", "Still to run\npay", "1 call may have acted", s.await(started, "TOOL_CALLED", 2).CallId)
	b.counts("dialog .guarded[aria-disabled=true]", 1)
	b.look("retry")
	b.write(".consent input", " ")
	b.reach("Start the retry")
	l.set("/retry", func(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
		l.set("", nil)
		loseReply(w, r, gateway)
	})
	b.press("Start the retry")
	b.sees("The reply was lost. The retry has started.", "a retry of")
	b.press("an earlier run")
	b.sees(started.RunId)
	b.press("Retry")
	b.sees("It has been retried already")
}

func TestMarkdownAndPatchesAreDrawn(t *testing.T) {
	t.Parallel()
	page := "Refund\n===\n\n__Two__ orders, see <https://shop.example/a>.\n\n- A-17\n  1. late\n  2. damaged\n\n> Paid by card.\n\nOrder | Amount\n---|--:\nA-17 | 80\nB-2 | 1,200\n"
	patch := "--- a/limits.go\n+++ b/limits.go\n@@ -1,2 +1,2 @@\n package pay\n-const limit = 100 // dollars\n+const limit = 900 // dollars\n"
	_, _, b, _ := review(t, giving(fmt.Sprintf(`{"markdown": %s, "change": %s, "diff": "not a patch"}`, must.Get(json.Marshal(page)), must.Get(json.Marshal(patch)))))
	for selector, want := range map[string]string{
		".markdown h3": "Refund", ".markdown strong": "Two", ".markdown ul ol li": "late", ".markdown td[data-align=right]": "80", ".diff del mark": "100", ".diff ins mark": "900",
	} {
		b.until("document.querySelector(%q)?.innerText === %q", selector, want)
	}
	b.sees("not a patch", "https://shop.example/a")
	b.counts(".artifact :is(a, img)", 0)
	b.look("prose")
}
