package backup_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

// fixture is what the build that stored a ledger knew of it. Its tokens open nothing else.
type fixture struct {
	Tokens map[string]string
	// Shown is what describe gave.
	Shown []string
}

func fixtureFolder(version int) string { return filepath.Join("testdata", fmt.Sprint("v", version)) }

func readFixture(t *testing.T, version int) (read fixture) {
	refused(t, json.Unmarshal(must(os.ReadFile(filepath.Join(fixtureFolder(version), "fixture.json"))), &read), "")
	return read
}

func restoreFixture(t *testing.T, cfg *config.Config, version int) {
	folder := fixtureFolder(version)
	withCRM(t, cfg)
	copyFolder(t, filepath.Join(folder, audit.Folder), filepath.Join(cfg.Data, audit.Folder))
	if _, err := os.Stat(filepath.Join(folder, "archive")); err == nil {
		dir := t.TempDir()
		copyFolder(t, filepath.Join(folder, "archive"), dir)
		cfg.Retention.Archive = "file://" + dir
	}
	refused(t, host.MakeDev(cfg.Data), "")
	must(host.Restore(t.Context(), cfg, quiet, filepath.Join(folder, "remit.backup"), false))
}

func copyFolder(t *testing.T, from, to string) { refused(t, os.CopyFS(to, os.DirFS(from)), "") }

// describe picks what callers see, field by field, so that a later build may show more.
func (g gateway) describe(tokens map[string]string) (lines []string) {
	ctx := g.t.Context()
	say := func(words ...any) { lines = append(lines, strings.TrimSpace(fmt.Sprintln(words...))) }
	for name, token := range tokens {
		say("token", name, g.works(token))
	}
	slices.Sort(lines)
	for _, entity := range must(g.Operator.ListEntities(ctx, &remitv1.ListEntitiesRequest{})).Entities {
		if entity.Issuer != "" {
			say("person", entity.Name, entity.Subject, entity.GrantId, entity.Groups, entity.Scope.Actions, entity.Scope.Flows)
		}
	}
	if stored := must(g.Operator.GetPolicy(ctx, &remitv1.GetPolicyRequest{Namespace: governed})); stored.Version > 0 {
		say("policy", stored.Version, stored.StoredBy, len(stored.Policy.Rules), stored.Budgets[0].Limit)
		say("a call that it denies", client.Reason(g.query("APAC")))
	}
	for _, flow := range must(g.Operator.ListFlows(ctx, &remitv1.ListFlowsRequest{})).Flows {
		say("flow", flow.Name, flow.Version, flow.Digest, len(must(g.Operator.GetFlow(ctx, &remitv1.GetFlowRequest{Name: flow.Name, Version: 1})).Spec.Tasks))
	}
	for _, listed := range must(g.Operator.ListRuns(ctx, &remitv1.ListRunsRequest{})).Runs {
		run := must(g.Operator.GetRun(ctx, &remitv1.GetRunRequest{Id: listed.RunId}))
		say("run", run.RunId, run.Flow, run.Version, run.Submitter, run.State, listed.State)
		for _, task := range run.Tasks {
			say("task", task.Name, task.State, task.Attempt, task.Agent, task.Digest)
			if task.State == "completed" {
				artifact, err := g.Operator.GetArtifact(ctx, &remitv1.GetArtifactRequest{Id: task.TaskId})
				say("artifact", err == nil, len(artifact.GetOutput().GetText()))
			}
		}
		if run.State != "running" {
			for event, err := range g.Operator.Events(ctx, run.RunId) {
				say("event", must(event, err).Type, event.Task, event.Actor, event.Cause, event.Cursor)
			}
		}
	}
	for _, approval := range must(g.Client(tokens["carol"]).ListApprovals(ctx, &remitv1.ListApprovalsRequest{})).Approvals {
		say("approval", approval.TaskId, approval.Digest, approval.VerificationPrompt)
	}
	for message, err := range g.Operator.Messages(ctx, &remitv1.StreamChannelRequest{Name: "alerts"}) {
		if say("message", must(message, err).Actor, message.Payload.Text, message.Cursor); message.Payload.Text == lastMessage {
			break
		}
	}
	return lines
}

func TestEveryStoredFormatStillOpens(t *testing.T) {
	for version := 1; version <= ledger.Version; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			folder := fixtureFolder(version)
			want := readFixture(t, version)
			g := start(t, func(cfg *config.Config) { restoreFixture(t, cfg, version) })
			g.shows(want.Tokens, want.Shown)

			key, held := must(audit.ParsePublicKey(must(audit.LoadKey(g.Config.Data)).Public)), must(audit.Newest(folder))
			for _, name := range []string{"record.jsonl", "run.jsonl"} {
				must(audit.Verify(strings.NewReader(string(must(os.ReadFile(filepath.Join(folder, name))))), key, held, nil))
			}

			calls := must(g.Operator.SearchAudit(t.Context(), &remitv1.SearchAuditRequest{Type: "TOOL_CALLED"})).Events
			if len(calls) == 0 || slices.ContainsFunc(calls, func(e *remitv1.Event) bool {
				return len(e.Authority) == 0 || e.Authority[0].Kind != "entity" || e.Arguments == nil && e.ArgumentsMissing != "erased"
			}) {
				t.Errorf("a search of the calls gives %v", calls)
			}
			g.sendHeldCall(want.Tokens)
			g.checkTeam(want.Tokens)
			g.checkConnection(want.Tokens)

			entities := must(g.Operator.ListEntities(t.Context(), &remitv1.ListEntitiesRequest{})).Entities
			if e := entities[slices.IndexFunc(entities, func(e *remitv1.Entity) bool { return e.Name == "scorer" })]; e.RegisteredBy != "operator" || e.RegisteredAt.GetSeconds() <= 0 {
				t.Errorf("an entity is %v", e)
			}

			// The run that waited for a person goes on, under this build, to its end.
			g.work(want.Tokens["scorer"])
			waiting := g.approve(want.Tokens["carol"])
			if run := g.await(waiting); run.State != "completed" {
				t.Errorf("the waiting run is %s: %s", run.State, run.Reason)
			}
			g.retryFailing(want.Tokens["alice"])
			refused(t, g.verify("", held), "")
			refused(t, g.verify(waiting, audit.Checkpoint{}), "")
		})
	}
}

// retryFailing retries the run whose agent always gives up, and wants that agent asked again.
func (g gateway) retryFailing(token string) {
	ctx := g.t.Context()
	old := must(g.Operator.ListRuns(ctx, &remitv1.ListRunsRequest{Flow: "failing"})).Runs[0].RunId
	run := must(g.Client(token).RetryRun(ctx, &remitv1.RetryRunRequest{Id: old, Wait: true}))
	if run.RetryOf != old || run.Tasks[0].Attempt != 2 || !strings.Contains(run.Reason, "cannot") {
		g.t.Errorf("the retry is %v", run)
	}
	refused(g.t, g.verify(run.RunId, audit.Checkpoint{}), "")
}
