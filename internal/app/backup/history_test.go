package backup_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/app/demo/crm"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/testkit/oidctest"
	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
)

var record = flag.Bool("record", false, "store the fixture of this build's format version")

const (
	// released is the newest format that a release has written.
	released = 1

	lastMessage = `{"n":9007199254740993}`

	briefFlow = `
name: brief
tasks:
  - {id: fetch, execution_model: tool, tool: query_opportunities, arguments: {region: EMEA}}
  - id: score
    depends_on: [fetch]
    required_capabilities: [score]
    for_each: "['small', 'large']"
    input: "${{ item }}"
    tools: [{name: query_opportunities, where: "args.region == 'EMEA'"}]
  - {id: never, backoff_secs: 2, when: "false", required_capabilities: [score]}
  - id: sign
    depends_on: [score]
    required_capabilities: [score]
    input: small
    verification_policy: human
    verification_prompt: Is it sound?
    validators: [carol]
  - {id: file, depends_on: [sign], required_capabilities: [score], input: small}`
)

func withCRM(t *testing.T, cfg *config.Config) {
	tools := crm.NewServer()
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(server.Close)
	cfg.MCPServers = map[string]config.MCPServer{"crm": {URL: server.URL}}
}

// work runs an agent that does as its input says, until the test ends or stop is called.
func (g gateway) work(token string) (stop func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	var running sync.WaitGroup
	worker := agent.Agent{Client: g.Client(token), Log: quiet, Handle: func(ctx context.Context, task *agent.Task) (any, error) {
		switch task.Input.GetText() {
		case `"large"`:
			for _, region := range []string{"EMEA", "APAC"} { // the second is refused
				_ = task.CallTool(ctx, "query_opportunities", map[string]string{"region": region}, new(any))
			}
			return strings.Repeat("x", 20<<10), task.Progress(ctx, "half way")
		case `"fail"`:
			return nil, errors.New("cannot")
		case `"hang"`:
			<-ctx.Done()
		}
		return map[string]int{"score": 7}, nil
	}}
	running.Go(func() { _ = worker.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	g.t.Cleanup(stop)
	return stop
}

func (g gateway) submit(token, spec string) string {
	request := &remitv1.RunRequest{Flow: spec}
	if strings.Contains(spec, ":") {
		request = &remitv1.RunRequest{Spec: must(flow.Parse("spec.yaml", []byte(spec)))}
	}
	return must(g.Client(token).RunFlow(g.t.Context(), request)).RunId
}

func (g gateway) until(run, eventType string) *remitv1.Event {
	for event, err := range g.Operator.Events(g.t.Context(), run) {
		if must(event, err).Type == eventType {
			return event
		}
	}
	g.t.Fatalf("the run ended with no %s: %v", eventType, g.await(run))
	return nil
}

func (g gateway) await(run string) *remitv1.Run {
	return must(g.Operator.GetRun(g.t.Context(), &remitv1.GetRunRequest{Id: run, Wait: true}))
}

// approve passes the one artifact that waits for a validator, and gives its run.
func (g gateway) approve(token string) string {
	validator, passed := g.Client(token), true
	waiting := must(validator.ListApprovals(g.t.Context(), &remitv1.ListApprovalsRequest{})).Approvals[0]
	must(validator.Verify(g.t.Context(), &remitv1.VerifyRequest{Id: waiting.TaskId, Digest: waiting.Digest, Passed: &passed}))
	return waiting.RunId
}

func (g gateway) staff() map[string]string {
	everything := []*remitv1.ToolRule{{Name: "*"}}
	return map[string]string{
		"operator": g.Token.Reveal(),
		"alice":    g.Entity("alice", "human", &remitv1.Scope{Actions: []string{"run", "author"}, Flows: []string{"*"}, Tools: everything}).Token,
		"carol":    g.Entity("carol", "human", &remitv1.Scope{Actions: []string{"verify"}}).Token,
		"scorer":   g.Entity("scorer", "agent", &remitv1.Scope{Actions: []string{"bid"}, Capabilities: []string{"score"}}).Token,
	}
}

func TestAcceptingALossFailsAttemptsInFlight(t *testing.T) {
	g := start(t, nil)
	tokens := g.staff()
	stop := g.work(tokens["scorer"])
	run := g.submit(tokens["alice"], `{name: slow, tasks: [{id: a, input: hang, required_capabilities: [score]}]}`)
	g.until(run, "ENVELOPE_ISSUED")
	path := g.save(false)
	stop()
	refused(t, g.Stop(), "")
	must(g.restore(path, true))
	g.resume()
	if failed := g.until(run, "ATTEMPT_FAILED"); failed.Cause != "revoked" {
		t.Errorf("the attempt ended with %v", failed)
	}
	refused(t, g.verify(run, audit.Checkpoint{}), "")
}

// TestRecordFixture lives a short history on a real gateway, and stores it.
func TestRecordFixture(t *testing.T) {
	if !*record {
		t.Skip("it runs only with -record")
	}
	folder, ctx := fixtureFolder(ledger.Version), t.Context()
	if ledger.Version <= released {
		t.Fatal("a released fixture is never made again")
	}
	refused(t, errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o755)), "")
	provider, archive := oidctest.New(t), t.TempDir()
	g := start(t, func(cfg *config.Config) {
		cfg.Retention.Archive = "file://" + archive
		withCRM(t, cfg)
		withNotes(t, cfg)
		cfg.OIDC = provider.Config(groups()...)
		cfg.OIDC.SubjectClaims = []string{"uid", "sub"}
	})
	tokens := g.staff()
	alice, stop := g.Client(tokens["alice"]), g.work(tokens["scorer"])
	for _, spec := range []string{`{name: brief, tasks: [{id: a}]}`, briefFlow, `{name: gone, tasks: [{id: a}]}`} {
		must(alice.PutFlow(ctx, &remitv1.PutFlowRequest{Spec: must(flow.Parse("spec.yaml", []byte(spec)))}))
	}
	must(alice.DeleteFlow(ctx, &remitv1.DeleteFlowRequest{Name: "gone"}))

	g.governCalls()
	completed := g.submit(tokens["alice"], "brief")
	g.until(completed, "VERIFICATION_PENDING")
	g.await(g.approve(tokens["carol"]))
	g.await(g.submit(tokens["alice"], `{name: failing, tasks: [{id: a, input: fail, max_attempts: 2, required_capabilities: [score]}]}`))
	g.until(g.submit(tokens["alice"], `{name: limited, max_model_tokens: 1000, tasks: [{id: a, input: small, required_capabilities: [score],
  max_model_tokens: 100, verification_stages: [{policy: human, validators: [alice, erin], independent: true, timeout_secs: 3e8}]}]}`), "VERIFICATION_PENDING")
	must(g.Operator.PutFlow(ctx, &remitv1.PutFlowRequest{Spec: must(flow.Parse("spec.yaml", []byte(
		`{name: asking, tasks: [{id: a, tools: [{name: "query_*", max_total: {sum: args.rows, limit: 0.5}, approval: {approvers: [carol]}}]}]}`)))}))
	g.await(g.submit(tokens["alice"], `{name: fleeting, expire_secs: 1, tasks: [{id: a, input: small, required_capabilities: [score]}]}`))

	derived := must(alice.DeriveToken(ctx, &remitv1.DeriveTokenRequest{Scope: &remitv1.Scope{Actions: []string{"run", "author"}, Flows: []string{"*"}}}))
	revoked := g.submit(derived.Token, `{name: revoked, tasks: [{id: a, input: hang, required_capabilities: [score]}]}`)
	g.until(revoked, "ENVELOPE_ISSUED")
	must(alice.Revoke(ctx, &remitv1.RevokeRequest{Id: derived.GrantId}))
	g.await(revoked)
	tokens["revoked"], tokens["deleted"], tokens["rotated out"] = derived.Token, g.Entity("mallory", "agent", mayRun).Token, tokens["carol"]
	must(g.Operator.DeleteEntity(ctx, &remitv1.DeleteEntityRequest{Name: "mallory"}))
	tokens["carol"] = must(g.Operator.RotateEntity(ctx, &remitv1.RotateEntityRequest{Name: "carol"})).Token
	tokens["abroad"] = must(g.Operator.CreateEntity(ctx, &remitv1.CreateEntityRequest{Name: "dan", Kind: "human", Namespace: "abroad", Scope: mayRun})).Token

	must(g.Operator.CreateChannel(ctx, &remitv1.CreateChannelRequest{Name: "alerts"}))
	for _, message := range []*remitv1.PublishRequest{
		{Payload: &remitv1.Json{Text: `"first"`}}, {Payload: &remitv1.Json{Text: `"fleeting"`}, ExpireSecs: 1}, {Payload: &remitv1.Json{Text: lastMessage}},
	} {
		message.Name = "alerts"
		must(g.Operator.Publish(ctx, message))
	}
	g.until(g.submit(g.widenedPerson(provider), "brief"), "VERIFICATION_PENDING")
	stop()
	g.removeGroup(provider)
	for strings.Count(g.export(""), "PAYLOAD_ERASED") < 2 {
		time.Sleep(time.Second)
	}

	// So the backup begins after a trim, and the archive's layout is a part of the fixture.
	g.trimAll()
	g.Config.Retention.LedgerSecs = 0
	g.resume()

	g.holdCall(tokens)
	g.runTeam(tokens)
	g.useConnection(tokens)
	shown := g.describe(tokens)
	refused(t, g.Stop(), "") // each export adds a commit, and must cover the checkpoints
	refused(t, os.CopyFS(filepath.Join(folder, audit.Folder), os.DirFS(filepath.Join(g.Config.Data, audit.Folder))), "")
	g.resume()
	for name, data := range map[string]string{
		"fixture.json": string(must(json.MarshalIndent(fixture{tokens, shown}, "", "  "))) + "\n", "run.jsonl": g.export(completed), "record.jsonl": g.export(""),
	} {
		refused(t, os.WriteFile(filepath.Join(folder, name), []byte(data), 0o644), "")
	}
	refused(t, g.Stop(), "")
	must(host.Backup(ctx, g.Config, quiet, filepath.Join(folder, "remit.backup"), true))
	remove(t, filepath.Join(archive, "snapshots"))
	copyFolder(t, archive, filepath.Join(folder, "archive"))
}
