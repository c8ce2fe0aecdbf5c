package monitoring_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/testkit/servicetest"
	"github.com/remit/remit/internal/testkit/webhooktest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring"
)

// sender is a replica of monitoring that has webhooks.
type sender struct {
	servicetest.Replica
	deps *service.Deps
	next config.Config

	mu   sync.Mutex
	logs strings.Builder
}

func (s *sender) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.Write(line)
}

// quiet is a mesh with no monitoring yet.
func quiet(t *testing.T) *gateway {
	t.Parallel()
	g := &gateway{Mesh: servicetest.New(t), t: t}
	g.alice = g.person("default", "alice", "run")
	return g
}

func (g *gateway) sending(hooks ...config.Webhook) *sender {
	s, cfg := &sender{}, *g.Config
	cfg.Webhooks, cfg.PublicURL = hooks, "https://remit.example/"
	cfg.Reread = func() (*config.Config, error) { return &s.next, nil }
	s.next = cfg
	host := service.Host{Config: &cfg, Dial: g.NATS.Dial, Log: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	s.Replica = servicetest.Run(g.t, host, service.Service{Name: mesh.Monitoring, Run: func(ctx context.Context, deps *service.Deps) error {
		s.deps = deps
		return monitoring.Run(ctx, deps)
	}})
	return s
}

func (s *sender) reload(t *testing.T, hooks ...config.Webhook) {
	s.next.Webhooks = hooks
	if err := s.deps.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// awaitMetrics polls, since a metric gives no signal.
func (s *sender) awaitMetrics(t *testing.T, lines ...string) (text string) {
	t.Helper()
	for _, line := range lines {
		for deadline := time.Now().Add(time.Minute); !strings.Contains(text, "\nremit_webhook_"+line+"\n"); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("no %s in\n%s", line, text)
			}
			scrape := httptest.NewRecorder()
			s.deps.Metrics.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			text = scrape.Body.String()
		}
	}
	return text
}

type webhookBody struct {
	Type string
	Data map[string]any
}

func parsed(t *testing.T, d webhooktest.Delivery) (body webhookBody) {
	t.Helper()
	if err := json.Unmarshal([]byte(d.Body), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

func signedWith(key string, d webhooktest.Delivery) bool {
	verifier, err := standardwebhooks.NewWebhook(key)
	return err == nil && verifier.Verify([]byte(d.Body), d.Header) == nil
}

func TestAWebhookGetsItsOwnEventsFromNowAndNoPayloads(t *testing.T) {
	g := quiet(t)
	pending := func(r *run, policy string) *ledgerv1.Event {
		return r.noted("private note", event("draft", "verification_pending", &ledgerv1.VerificationPending{
			Stage: 1, Prompt: r.save("private prompt", nil), Artifact: r.save("private artifact", nil),
			Gate: &remitv1.VerificationStage{Policy: policy, Validators: []string{"carol"}},
		}))
	}
	r, abroad := g.run(g.alice, "brief", "draft"), g.run(g.person("elsewhere", "dan", "run"), "abroad")
	r.commit(event("", "call_held", &ledgerv1.CallHeld{Tool: "earlier"}))

	receiver := webhooktest.New(t)
	hook := receiver.Hook("approvals", "tool_refused")
	hook.Namespaces = []string{"Default"}
	s := g.sending(hook)
	abroad.commit(pending(abroad, "human"))
	r.commit(pending(r, "llm"), event("draft", "task_posted"))
	r.commit(pending(r, "human"))
	r.commit(event("draft", "call_held", &ledgerv1.CallHeld{Tool: "refund", ApprovalId: "apr_1", Arguments: r.save(`"private"`, nil)}))
	r.commit(r.noted("private", event("", "tool_refused", &ledgerv1.ToolRefused{Tool: "private", Arguments: r.save(`"private"`, nil)})))

	const common = "actor:remit/execution %sflow:brief grant_id:root link:https://remit.example/ui/?namespace=default#/"
	for _, want := range []string{
		"VERIFICATION_PENDING map[" + fmt.Sprintf(common, "") + "approvals/RUN.draft namespace:default policy:human quorum:1 run_id:RUN stage:1 " +
			"task:draft task_id:RUN.draft validators:[carol] waits_for_person:true]",
		"CALL_HELD map[" + fmt.Sprintf(common, "approval_id:apr_1 ") + "approvals/apr_1?run=RUN namespace:default run_id:RUN " +
			"task:draft task_id:RUN.draft tool:refund waits_for_person:true]",
		"TOOL_REFUSED map[" + fmt.Sprintf(common, "") + "runs/RUN namespace:default run_id:RUN]",
	} {
		d := receiver.Next()
		body := parsed(t, d)
		equal(t, strings.ReplaceAll(fmt.Sprint(body.Type, " ", body.Data), r.id, "RUN"), want)
		equal(t, signedWith(webhooktest.Secret, d), true)
	}
	s.awaitMetrics(t, "backlog 0", `deliveries_total{result="delivered"} 3`)
	equal(t, len(receiver.Deliveries), 0)
}

func TestReplicasShareAWebhookAndARestartLosesNothing(t *testing.T) {
	g := quiet(t)
	receiver := webhooktest.New(t)
	hook := receiver.Hook("RUN_STARTED")
	first, second := g.sending(hook), g.sending(hook)
	expect := func(runs int, s *sender) {
		t.Helper()
		ids := map[string]bool{}
		for range runs {
			ids[receiver.Taken().ID()] = true
		}
		s.awaitMetrics(t, "backlog 0")
		equal(t, fmt.Sprint(len(ids), len(receiver.Deliveries)), fmt.Sprint(runs, 0))
	}
	for range 100 {
		g.run(g.alice, "brief")
	}
	expect(100, first)
	for _, s := range []*sender{first, second} {
		equal(t, strings.Contains(s.awaitMetrics(t, "backlog 0"), `{result="delivered"} 0`), false)
	}

	receiver.Status.Store(http.StatusInternalServerError)
	g.run(g.alice, "refused")
	refused := receiver.Next()
	first.Stop()
	second.Stop()
	g.run(g.alice, "unseen")
	receiver.Status.Store(http.StatusOK)
	g.sending(hook)
	again := map[any]webhooktest.Delivery{}
	for range 2 {
		d := receiver.Taken()
		again[parsed(t, d).Data["flow"]] = d
	}
	equal(t, again["refused"].ID()+again["refused"].Body, refused.ID()+refused.Body)
	equal(t, again["unseen"].Status, http.StatusOK)
}

func TestADeadReceiverHoldsUpNoOther(t *testing.T) {
	g := quiet(t)
	silent, live := webhooktest.New(t), webhooktest.New(t)
	silent.Status.Store(0)
	s := g.sending(silent.Hook("*"), live.Hook("*"))
	for range 200 {
		g.run(g.alice, "brief")
	}
	for range 200 {
		live.Next()
	}
	s.awaitMetrics(t, "backlog 200")
	if open := len(silent.Deliveries); open == 0 || open > 32 {
		t.Errorf("the silent receiver was sent %d requests", open)
	}
}

func TestAnOldEventIsDroppedAndNoRedirectIsFollowed(t *testing.T) {
	g := quiet(t)
	target := webhooktest.New(t)
	redirect := httptest.NewServer(http.RedirectHandler(target.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	hooks := []config.Webhook{target.Hook("*"), target.Hook("*")}
	hooks[0].URL, hooks[1].URL = secret.Text(redirect.URL+webhooktest.Path), secret.Text(closed.URL+webhooktest.Path)
	s := g.sending(hooks...)
	if _, err := g.Ledger.Append(t.Context(), ledger.Draft{
		Entry:     ledger.Entry{Events: []*ledgerv1.Event{event("", "flow_deleted"), event("", "flow_deleted")}},
		Namespace: "default", Topic: "flow.old", Time: time.Now().Add(-25 * time.Hour),
	}); err != nil {
		t.Fatal(err)
	}
	said := s.awaitMetrics(t, `deliveries_total{result="dropped"} 4`, "backlog 0")
	s.Stop()
	said += s.logs.String()
	equal(t, len(target.Deliveries), 0)
	for part, count := range map[string]int{
		"dropped an event": 4, "HTTP 307": 2, "connection refused": 2,
		webhooktest.Path: 0, webhooktest.Secret[6:]: 0, closed.Listener.Addr().String(): 0,
	} {
		equal(t, fmt.Sprint(part, strings.Count(said, part)), fmt.Sprint(part, count))
	}
}

func TestEachOldEventIsTriedBeforeItIsDropped(t *testing.T) {
	g := quiet(t)
	busy := webhooktest.New(t)
	busy.Status.Store(http.StatusServiceUnavailable)
	s := g.sending(busy.Hook("*"))
	if _, err := g.Ledger.Append(t.Context(), ledger.Draft{
		Entry:     ledger.Entry{Events: []*ledgerv1.Event{event("", "flow_deleted"), event("", "flow_deleted"), event("", "flow_deleted")}},
		Namespace: "default", Topic: "flow.old", Time: time.Now().Add(-25 * time.Hour),
	}); err != nil {
		t.Fatal(err)
	}
	s.awaitMetrics(t, `deliveries_total{result="dropped"} 3`, "backlog 0")
	equal(t, len(busy.Deliveries), 3)
}

func TestAReloadKeepsANamedWebhooksPlace(t *testing.T) {
	g := quiet(t)
	old, moved, added := webhooktest.New(t), webhooktest.New(t), webhooktest.New(t)
	old.Status.Store(http.StatusNotFound)
	hook := old.Hook("RUN_STARTED")
	hook.Name = "team"
	s := g.sending(hook)
	g.run(g.alice, "waiting")
	refused := old.Next()

	s.next.Webhooks = []config.Webhook{{Name: "team", URL: hook.URL, Events: hook.Events}}
	equal(t, strings.HasPrefix(fmt.Sprint(s.deps.Reload(t.Context())), "webhooks[0].secret: is required"), true)

	hook.URL, hook.Secret, hook.PreviousSecret = secret.Text(moved.URL), webhooktest.OtherSecret, webhooktest.Secret
	s.reload(t, hook, added.Hook("RUN_STARTED"))
	d := moved.Next()
	equal(t, d.ID(), refused.ID())
	equal(t, signedWith(webhooktest.Secret, d) && signedWith(webhooktest.OtherSecret, d), true)

	// A replica that has yet to reload goes on serving what this one has removed.
	s.awaitMetrics(t, "backlog 0")
	behind := g.sending(hook)
	s.reload(t, added.Hook("RUN_STARTED"))
	g.run(g.alice, "later")
	equal(t, parsed(t, added.Next()).Data["flow"], "later")
	equal(t, parsed(t, moved.Next()).Data["flow"], "later")
	behind.awaitMetrics(t, `deliveries_total{result="delivered"} 1`)
}

func TestNamesStayTextInAChat(t *testing.T) {
	g := quiet(t)
	chat := webhooktest.New(t)
	hook := chat.Hook("approvals")
	hook.Format, hook.Secret = "Slack", ""
	g.sending(hook)
	const name = "<!channel> *@here* <https://x.example|ok>\nTo decide: no"
	r := g.run(g.alice, name)
	r.commit(event(name, "call_held", &ledgerv1.CallHeld{Tool: name, ApprovalId: "apr_1"}))

	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	if err := json.Unmarshal([]byte(chat.Next().Body), &message); err != nil || len(message.Blocks) != 2 {
		t.Fatal(message, err)
	}
	names, link := message.Blocks[0].Text, message.Blocks[1].Text
	equal(t, message.Text, "A tool call waits for approval")
	equal(t, fmt.Sprint(names.Type, strings.Count(names.Text, "&lt;!channel&gt;"), strings.Count(names.Text, "\nTo decide")), "plain_text3 1")
	equal(t, strings.ContainsAny(names.Text, "<>"), false)
	target := strings.TrimSuffix(strings.TrimPrefix(link.Text, "<https://remit.example/ui/"), "|Open the console>")
	equal(t, strings.ContainsAny(target, "<>|@* \n"), false)
}
