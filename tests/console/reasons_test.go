//go:build browser

package console

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/oidctest"
	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/program"
)

func (b *tab) visit(hash string) { eval[string](b, "location.hash = %q", hash) }

func TestAnAgentsAuthority(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("scorer", 1, func(ctx context.Context, task *agent.Task) (any, error) {
		_ = task.CallTool(ctx, "query_opportunities", fields{"region": "EMEA"}, nil)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	sam := s.Entity("sam", "human", &remitv1.Scope{Actions: []string{"audit", "observe"}})
	must.Get(sam.DeriveToken(t.Context(), &remitv1.DeriveTokenRequest{Scope: &remitv1.Scope{Actions: []string{"observe"}}}))
	s.await(s.start(`{name: health, tasks: [{id: score, max_tool_calls: 9,
  tools: [{name: query_opportunities, where: "args.region == ${{ input.region }}", max_calls: 3}]}]}`, fields{"region": "EMEA"}), "TOOL_RETURNED", 1)

	b := open(t, s.SignInLink())
	b.press("Agents")
	b.press("scorer")
	b.sees("registered by operator", `args.region == "EMEA"`, "2 of 3 calls left", "8 of 9 calls left")
	b.counts(".grant", 4) // the agent, its envelope, and the run and the operator above that
	b.look("agent")

	b.visit("/authority?find=" + sam.GrantID) // the token does not match, and hangs below sam
	b.counts(".grant", 2)
	b.counts("[data-kind=token]", 1)
	b.visit("/authority?find=rdid") // only the JSON says this
	b.sees("No grant matches")
}

func TestAPlanSaysWhatTheCommandSays(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.govern(`budgets: [{id: few, tools: ["delete_*"], limit: 5, window_secs: 86400, mode: report}]`)
	for _, name := range []string{"ann", "bo", "cy"} {
		s.Entity(name, "human", &remitv1.Scope{Actions: []string{"verify"}})
	}
	s.store(`
name: tidy
max_model_tokens: 500
tasks:
  - {id: list, timeout_secs: 90, max_attempts: 2, verification_stages: [{policy: human, validators: [ann, bo, cy], independent: true, timeout_secs: 600}]}
  - id: clean
    execution_model: pipeline
    depends_on: [list]
    tasks: [{id: remove, timeout_secs: 149, max_attempts: 1, tools: [{name: delete_account, approval: {approvers: [ann, bo], quorum: 2}}]}]`)
	b := open(t, s.URL+"/ui/#/flows/tidy").signIn(s.Token.Reveal())
	b.sees("2 attempts of 90 s", "1 attempt of 149 s", "human: 1 of ann, bo, cy, not the submitter, within 10 min", "at most 500 model tokens in all",
		"held for approval by 2 of ann, bo, within 1 h", "to 5 calls in 24 h (report only)", "pipeline, after list")
	b.until(`/its tasks:\s+delete_account/.test(document.querySelector(".planned tbody tr:nth-child(2)").innerText)`)
	b.look("stages")
}

func (s *stage) store(spec string) {
	must.Get(s.Operator.PutFlow(s.t.Context(), &remitv1.PutFlowRequest{Spec: must.Get(flow.Parse("flow.yaml", []byte(spec)))}))
}

func TestAnAuditorPastesTheRecordsCommands(t *testing.T) {
	t.Parallel()
	provider := oidctest.New(t)
	audits := func(flows ...string) *remitv1.Scope { return &remitv1.Scope{Actions: []string{"audit"}, Flows: flows} }
	s := newStage(t, func(c *config.Config) {
		c.OIDC = provider.Config(config.OIDCGroup{Name: "finance", Scope: &remitv1.Scope{Actions: []string{"verify"}}},
			config.OIDCGroup{Name: "research", Namespace: "lab", Scope: audits("*")})
	})
	started := s.start(`{name: payroll, tasks: [{id: pay}]}`, fields{})
	path := filepath.Dir(program.Build(t, program.Remit)) + string(os.PathListSeparator) + os.Getenv("PATH")

	for name, c := range map[string]struct{ token, query, exports string }{
		"of a namespace":        {s.Entity("ida", "human", audits("*")).Token, "", "export --checkpoint"},
		"of one flow":           {s.Entity("jo", "human", audits("payroll")).Token, "", "--run " + started.RunId},
		"in a chosen namespace": {provider.Token(oidctest.Person("ada", "finance", "research")), "?namespace=lab", "export --namespace lab"},
	} {
		t.Run(name, func(t *testing.T) {
			b, dir := open(t, s.URL+"/ui/"+c.query+"#/record").signIn(c.token), t.TempDir()
			paste := func(selector string) string {
				shell := exec.CommandContext(t.Context(), "sh", "-ec", b.text(selector))
				shell.Dir, shell.Env = dir, []string{"PATH=" + path, "HOME=" + dir, "REMIT_URL=" + s.Gateway.URL, "REMIT_TOKEN=" + c.token}
				said, err := shell.CombinedOutput()
				if err != nil {
					t.Fatalf("%s\n%v: %s", b.text(selector), err, said)
				}
				return string(said)
			}
			b.sees(c.exports)
			shown := b.text(".figure")
			saved := eval[string](b, `decodeURIComponent(document.querySelector("[download]").href.split(",")[1])`)
			paste(".keep")
			verifies := func() {
				if said := paste(".check"); !strings.Contains(said, "Verified") {
					t.Errorf("the commands said %s", said)
				}
			}
			verifies()
			if err := os.WriteFile(filepath.Join(dir, "checkpoint.txt"), []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			verifies()
			b.until(`document.querySelector(".figure").innerText !== %q`, shown) // each export is a commit
			if strings.HasPrefix(c.exports, "--run") {
				b.look("record-run")
				b.do(chromedp.Navigate(s.URL + "/ui/#/record?run=x%3Becho"))
				b.sees("--run RUN_ID --checkpoint")
			}
		})
	}
}

func TestAChangedDescriptionHasItsWordsMarked(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	b := open(t, s.SignInLink())
	b.press("Tools")
	s.redefine("Gives the figures of one account to its owner.")
	b.sees("to its owner")
	b.press("Pin in all namespaces")
	b.counts(".diff", 0)
	s.redefine("Gives the figures of every account to its owner.")
	b.counts(".diff mark", 2)
	if was, is := b.text("del mark"), b.text("ins mark"); was != "one" || is != "every" {
		t.Errorf("the marks are %q and %q", was, is)
	}
	b.look("words")
}
