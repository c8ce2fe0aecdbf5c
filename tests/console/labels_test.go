//go:build browser

package console

import (
	"testing"

	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestLabelsAreShownWithTheirOrigin(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	must.Get(s.Operator.PutPolicy(t.Context(), &remitv1.PutPolicyRequest{Policy: &remitv1.Policy{Sources: []*remitv1.Source{
		{Tools: []string{"query_opportunities"}, Labels: []string{"untrusted"}}, {Agents: []string{"outsider"}, Labels: []string{"external"}},
	}}}))
	s.Entity("outsider", "agent", &remitv1.Scope{})
	started := s.start(`tasks: [{id: query, execution_model: tool, tool: query_opportunities, arguments: {region: EMEA},
  verification_policy: human, validators: [operator]}]`, fields{})
	s.await(started, "VERIFICATION_PENDING", 1)
	origin := "untrusted from the call " + s.await(started, "TOOL_CALLED", 1).CallId + " to query_opportunities"

	b := open(t, s.SignInLink())
	b.press("Authority")
	b.sees("Labels", "external")
	b.press("Open")
	b.press("query")
	b.sees(origin)
	b.press("Review")
	b.sees("Your verdict", origin)
}

func TestAReviewSaysWhatItClears(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	must.Get(s.Operator.PutPolicy(t.Context(), &remitv1.PutPolicyRequest{Policy: &remitv1.Policy{Clearable: []string{"untrusted"}}}))
	spec := must.Get(flow.Parse("review.yaml", []byte(`{name: review, input_labels: [untrusted], tasks: [{id: query, execution_model: tool,
  tool: query_opportunities, arguments: {region: "${{ input.region }}"}, clears: [untrusted], verification_policy: human, validators: [operator]}]}`)))
	must.Get(s.Operator.PutFlow(t.Context(), &remitv1.PutFlowRequest{Spec: spec}))
	s.await(must.Get(s.Operator.RunFlow(t.Context(), &remitv1.RunRequest{Flow: "review", Input: &remitv1.Json{Text: `{"region": "EMEA"}`}})), "VERIFICATION_PENDING", 1)

	b := open(t, s.SignInLink())
	b.press("Approvals")
	b.press("query")
	b.sees("Approving clears", "untrusted: later tasks will trust this artifact")
}
