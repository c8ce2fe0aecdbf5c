//go:build browser

package console

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/oidctest"
	"github.com/remit/remit/internal/testkit/webhooktest"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

const bigRefund = `{"customer":"Marzipan Airships","amount":9007199254740993}`

// holdRefunds has each refund in a namespace wait for all the approvers.
func (s *stage) holdRefunds(namespace string, approvers ...string) {
	must.Get(s.Operator.PutPolicy(s.t.Context(), &remitv1.PutPolicyRequest{Namespace: namespace, Policy: &remitv1.Policy{
		Sources: []*remitv1.Source{{Tools: []string{"query_opportunities"}, Labels: []string{"untrusted"}}},
		Rules: []*remitv1.PolicyRule{{
			Id: "big-refunds", Tools: []string{"refund"}, Effect: "approve", Approvers: approvers, Quorum: uint32(len(approvers)), Reason: "A person approves large refunds.",
		}},
	}}))
}

func (s *stage) assistant(namespace string) *client.Client {
	return s.Client(must.Get(s.Operator.CreateEntity(s.t.Context(), &remitv1.CreateEntityRequest{
		Name: "assistant", Kind: "agent", Namespace: namespace, Scope: &remitv1.Scope{Actions: []string{"call"}, Tools: []*remitv1.ToolRule{{Name: "refund"}, {Name: "query_opportunities"}}},
	})).Token)
}

// calls checks that a call is answered at once with an error that has want.
func (s *stage) calls(as *client.Client, tool, arguments, want string) {
	s.t.Helper()
	_, err := as.CallTool(s.t.Context(), &remitv1.CallToolRequest{Name: tool, Arguments: &remitv1.Json{Text: arguments}, WaitSecs: new(0.0)})
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		s.t.Fatalf("%s gave %v, want %q", tool, err, want)
	}
}

func TestHeldCallsShareTheInbox(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	verifies := &remitv1.Scope{Actions: []string{"verify"}}
	ada, bo := s.Entity("ada", "human", verifies), s.Entity("bo", "human", verifies)
	s.holdRefunds("default", "ada", "bo")
	s.hire("worker", 1, giving(`{"refund": 80}`))
	s.await(s.start(`{name: gated, tasks: [{id: work, input: {order: A-17}, verification_policy: human, validators: [ada]}]}`, fields{}), "VERIFICATION_PENDING", 1)
	assistant, other := s.assistant("default"), `{"customer":"<b>Quill\u202e</b>","amount":120}`
	s.calls(assistant, "query_opportunities", `{"region":"EMEA"}`, "")
	s.calls(assistant, "refund", bigRefund, "approv")
	s.calls(assistant, "refund", other, "approv")
	first := must.Get(bo.Client.ListHeldCalls(t.Context(), &remitv1.ListHeldCallsRequest{})).Calls[0]
	must.Get(bo.DecideCall(t.Context(), &remitv1.DecideCallRequest{Id: first.Id, Digest: first.Digest, Approved: new(true)}))

	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/approvals").signIn(ada.Token)
	b.sees("order: A-17", "customer: Marzipan Airships, amount: 9007199254740993", `<b>Quill\u202e</b>`)
	b.until(`document.querySelector(".count").innerText === "3"`)
	b.look("inbox")

	b.press("refund")
	b.sees(`"amount": 9007199254740993`, "A person approves large refunds.", "big-refunds", "bo (1 of 2)", "untrusted from the call", first.Digest)
	b.look("held")
	l.set("/decide", loseRequest)
	b.press("Approve")
	b.sees("“Approve” has not taken effect")
	l.set("/decide", loseReply)
	b.press("Approve")
	b.sees("The reply was lost. You approved the call to refund.")
	b.counts("tbody tr", 2)

	l.set("", nil)
	b.press("refund")
	b.write("#reason", "Not our customer.")
	b.press("Reject")
	b.sees("You rejected the call to refund.")
	b.until(`document.querySelector(".count").innerText === "1"`)
	s.calls(assistant, "refund", other, "Not our customer.")
}

func TestALongArgumentHidesNoOther(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.holdRefunds("default", "operator")
	s.calls(s.assistant("default"), "refund", `{"customer":"`+strings.Repeat("a ", 11_000)+`","amount":98765}`, "approv")
	b := open(t, s.URL+"/ui/#/approvals").signIn(s.Token.Reveal())
	b.press("refund")
	b.until(`document.querySelector(".artifact")?.innerText.includes("98765") === true`)
}

func TestAWebhooksLinkOpensTheCallAfterSignIn(t *testing.T) {
	t.Parallel()
	provider, receiver := oidctest.New(t), webhooktest.New(t)
	verifies := &remitv1.Scope{Actions: []string{"verify"}}
	s := newStage(t, func(c *config.Config) {
		c.OIDC = provider.Config(config.OIDCGroup{Name: "finance", Scope: verifies}, config.OIDCGroup{Name: "research", Namespace: "lab", Scope: verifies})
		c.Webhooks = []config.Webhook{receiver.Hook("CALL_HELD")}
	})
	assistant := s.assistant("lab")
	s.holdRefunds("lab", "group:research")
	s.calls(assistant, "refund", bigRefund, "approv")
	link := gjson.Get(receiver.Next().Body, "data.link").Str

	provider.SignIn(oidctest.Person("ada", "finance", "research"))
	b := open(t, link)
	b.press("Sign in with single sign-on")
	b.sees("Held call to refund", "in lab", "9007199254740993")
	b.press("Approve")
	b.sees("You approved the call to refund.", "Nothing waits for you")
}

func TestATasksHeldCallSaysHowItEnded(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.holdRefunds("default", "operator")
	started := s.start(`tasks: [{id: pay, execution_model: tool, tool: refund, arguments: {customer: Marzipan Airships, amount: 250}}]`, fields{})
	b := open(t, s.URL+"/ui/#/runs/"+started.RunId).signIn(s.Token.Reveal())
	b.press("under big-refunds")
	b.reach("Approve")
	must.Get(s.Operator.CancelRun(t.Context(), &remitv1.CancelRunRequest{Id: started.RunId}))
	b.sees("This call was withdrawn", `"amount": 250`)
	b.counts(".guarded[aria-disabled=true]", 2)
}
