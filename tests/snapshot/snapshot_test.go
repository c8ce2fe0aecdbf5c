// Package snapshot_test holds a start from a snapshot to a start from the whole ledger.
package snapshot_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

const fleeting = "gone-within-the-hour"

type gateway struct {
	*host.Gateway
	*client.Client
	ctx context.Context
	// resumed is the size of the snapshot that it started from, or 0.
	resumed atomic.Int64
}

// Write takes the gateway's log.
func (g *gateway) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("starting from a snapshot")) {
		_, size, _ := strings.Cut(strings.TrimSpace(string(line)), " bytes=")
		g.resumed.Store(must.Get(strconv.ParseInt(size, 10, 64)))
	}
	return len(line), nil
}

func start(t *testing.T, dir string) *gateway {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	g := &gateway{ctx: ctx}
	g.Gateway = must.Get(host.Dev(context.Background(), host.OnFreePorts(dir), slog.New(slog.NewTextHandler(g, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	g.Client = must.Get(client.New(g.URL, g.Token.Reveal()))
	t.Cleanup(func() { cancel(); must.Get(0, g.Close()); must.Get(0, g.Stop()) })
	return g
}

func parse[M proto.Message](m M, json string) M {
	must.Get(0, codec.UnmarshalLenient([]byte(json), m))
	return m
}

func (g *gateway) entity(name, kind, scope string) string {
	return must.Get(g.CreateEntity(g.ctx, &remitv1.CreateEntityRequest{Name: name, Kind: kind, Scope: parse(&remitv1.Scope{}, scope)})).Token
}

func (g *gateway) state(run string) string {
	return must.Get(g.GetRun(g.ctx, &remitv1.GetRunRequest{Id: run, Wait: true})).State
}

func (g *gateway) submit(a *remitv1.Assignment) {
	must.Get(g.WithToken(a.Token).SubmitResult(g.ctx, &remitv1.SubmitResultRequest{Id: a.TaskId, Output: &remitv1.Json{Text: `{"ok":true}`}}))
}

func (g *gateway) publish(text string, life float64) {
	must.Get(g.Publish(g.ctx, &remitv1.PublishRequest{Name: "news", Payload: &remitv1.Json{Text: `"` + text + `"`}, ExpireSecs: life}))
}

func assignment(feed grpc.ServerStreamingClient[remitv1.FeedEvent]) *remitv1.Assignment {
	for {
		if a := must.Get(feed.Recv()).GetAssignment(); a != nil {
			return a
		}
	}
}

// past is what a gateway with runs in every state left to be taken up.
type past struct {
	tokens                          []string
	judge                           string
	runs                            []string
	working, gated, doomed, bidding *remitv1.Run
	held                            *remitv1.Assignment
	doomedGrant                     string
}

func makePast(g *gateway) (p past) {
	worker, ann := g.entity("worker", "agent", `{"actions": ["bid"], "capabilities": ["work"]}`), g.entity("ann", "human", `{"actions": ["run", "author"], "flows": ["*"]}`)
	p.judge = g.entity("judge", "human", `{"actions": ["verify"], "flows": ["*"]}`)
	derive := func() *remitv1.Credential {
		return must.Get(g.WithToken(ann).DeriveToken(g.ctx, &remitv1.DeriveTokenRequest{Scope: parse(&remitv1.Scope{}, `{"actions": ["run", "author"], "flows": ["*"]}`)}))
	}
	kept, revoked, stale := derive(), derive(), g.entity("bob", "human", `{}`)
	must.Get(g.Revoke(g.ctx, &remitv1.RevokeRequest{Id: revoked.GrantId}))
	p.tokens = []string{worker, ann, kept.Token, revoked.Token, stale, must.Get(g.RotateEntity(g.ctx, &remitv1.RotateEntityRequest{Name: "bob"})).Token}
	for _, name := range []string{"kept", "kept", "deleted"} {
		spec := fmt.Sprintf(`{"name": %q, "description": "%d", "tasks": [{"id": "a", "required_capabilities": ["rare"]}], "routing": {"bid_window_secs": 600}}`, name, time.Now().UnixNano())
		must.Get(g.PutFlow(g.ctx, &remitv1.PutFlowRequest{Spec: parse(&remitv1.FlowSpec{}, spec)}))
	}
	must.Get(g.DeleteFlow(g.ctx, &remitv1.DeleteFlowRequest{Name: "deleted"}))
	must.Get(g.CreateChannel(g.ctx, &remitv1.CreateChannelRequest{Name: "news"}))
	g.publish(fleeting, 3600)
	g.publish("lasting", 0)

	listening, leave := context.WithCancel(g.ctx)
	defer leave()
	feed := must.Get(g.WithToken(worker).StreamFeed(listening, &remitv1.StreamFeedRequest{StandingBid: 10}))
	begin := func(token, flow, task string) (*remitv1.Run, *remitv1.Assignment) {
		spec := `{"name": "test", ` + flow + `"tasks": [{` + task + `"id": "a", "required_capabilities": ["work"], "max_attempts": 1}]}`
		run := must.Get(g.WithToken(token).RunFlow(g.ctx, &remitv1.RunRequest{Spec: parse(&remitv1.FlowSpec{}, spec)}))
		p.runs = append(p.runs, run.RunId)
		return run, assignment(feed)
	}
	_, a := begin(ann, "", "")
	g.submit(a)
	p.tokens = append(p.tokens, a.Token)
	_, a = begin(ann, "", "")
	must.Get(g.WithToken(a.Token).FailTask(g.ctx, &remitv1.FailTaskRequest{Id: a.TaskId, Reason: "cannot"}))
	cancelled, _ := begin(ann, "", "")
	must.Get(g.CancelRun(g.ctx, &remitv1.CancelRunRequest{Id: cancelled.RunId, Reason: "no need"}))
	_, a = begin(ann, `"expire_secs": 3600, `, `"context_prompt": "`+fleeting+`", `)
	g.submit(a)
	p.gated, a = begin(ann, "", `"verification_policy": "human", "validators": ["judge"], "verification_prompt": "Is it right?", `)
	g.submit(a)
	p.working, p.held = begin(ann, "", "")
	p.doomed, _ = begin(kept.Token, "", "")
	p.bidding = must.Get(g.RunFlow(g.ctx, &remitv1.RunRequest{Flow: "kept"}))
	p.tokens, p.runs, p.doomedGrant = append(p.tokens, p.held.Token), append(p.runs, p.bidding.RunId), kept.GrantId
	return p
}

// answers asks every view what it knows.
func (p past) answers(g *gateway) (answers []string) {
	note := func(m proto.Message, err error) { answers = append(answers, fmt.Sprint(prototext.Format(m), err)) }
	note(must.Get(g.ListRuns(g.ctx, &remitv1.ListRunsRequest{})), nil)
	note(must.Get(g.ListFlows(g.ctx, &remitv1.ListFlowsRequest{})), nil)
	note(must.Get(g.GetFlow(g.ctx, &remitv1.GetFlowRequest{Name: "kept", Version: 1})), nil)
	note(must.Get(g.ListEntities(g.ctx, &remitv1.ListEntitiesRequest{})), nil)
	note(must.Get(g.ListGrants(g.ctx, &remitv1.ListGrantsRequest{})), nil)
	note(must.Get(g.ListAgents(g.ctx, &remitv1.ListAgentsRequest{})), nil)
	note(must.Get(g.WithToken(p.judge).ListApprovals(g.ctx, &remitv1.ListApprovalsRequest{})), nil)
	note(must.Get(g.GetCheckpoint(g.ctx, &remitv1.GetCheckpointRequest{})), nil)
	note(must.Get(g.SearchAudit(g.ctx, &remitv1.SearchAuditRequest{PageSize: 1000})), nil)
	for _, token := range p.tokens {
		note(g.WithToken(token).WhoAmI(g.ctx, &remitv1.WhoAmIRequest{}))
	}
	for _, run := range p.runs {
		note(must.Get(g.GetRun(g.ctx, &remitv1.GetRunRequest{Id: run})), nil)
	}
	export := must.Get(g.ExportAudit(g.ctx, &remitv1.ExportAuditRequest{Run: p.runs[0]}))
	for line, err := export.Recv(); err != io.EOF; line, err = export.Recv() { //nolint:errorlint // as gRPC gives it
		note(must.Get(line, err), nil)
	}
	return answers
}

// finish shows that what was under way goes on.
func (p past) finish(t *testing.T, g *gateway) {
	g.publish("later", 0)
	g.submit(p.held)
	approval := must.Get(g.WithToken(p.judge).ListApprovals(g.ctx, &remitv1.ListApprovalsRequest{})).Approvals[0]
	must.Get(g.WithToken(p.judge).Verify(g.ctx, parse(&remitv1.VerifyRequest{}, fmt.Sprintf(`{"id": %q, "digest": %q, "passed": true}`, approval.TaskId, approval.Digest))))
	must.Get(g.Revoke(g.ctx, &remitv1.RevokeRequest{Id: p.doomedGrant}))
	rare := g.entity("rare", "agent", `{"actions": ["bid"], "capabilities": ["rare"]}`)
	g.submit(assignment(must.Get(g.WithToken(rare).StreamFeed(g.ctx, &remitv1.StreamFeedRequest{StandingBid: 1}))))
	got := []string{g.state(p.working.RunId), g.state(p.gated.RunId), g.state(p.doomed.RunId), g.state(p.bidding.RunId)}
	if want := []string{"completed", "completed", "cancelled", "completed"}; !slices.Equal(got, want) {
		t.Errorf("the runs ended as %v, not %v", got, want)
	}
}

func copyOf(t *testing.T, dir string) string {
	to := filepath.Join(t.TempDir(), "data")
	must.Get(0, os.CopyFS(to, os.DirFS(dir)))
	for _, key := range must.Get(filepath.Glob(filepath.Join(to, "*.*"))) {
		must.Get(0, os.Chmod(key, 0o600))
	}
	return to
}

// compare starts on a data folder, and on a copy of it with no snapshot.
func (p past) compare(t *testing.T, dir string) *gateway {
	t.Helper()
	bare := copyOf(t, dir)
	must.Get(0, os.RemoveAll(filepath.Join(bare, snapshot.Folder)))
	resumed, replayed := start(t, dir), start(t, bare)
	if resumed.resumed.Load() == 0 || replayed.resumed.Load() > 0 {
		t.Fatalf("%d bytes of snapshot were used with one, and %d with none", resumed.resumed.Load(), replayed.resumed.Load())
	}
	want := p.answers(replayed)
	for i, got := range p.answers(resumed) {
		if got != want[i] {
			t.Errorf("from the snapshot:\n%s\nfrom the whole ledger:\n%s", got, want[i])
		}
	}
	return resumed
}

func TestAStartFromASnapshotAnswersAsAReplayDoes(t *testing.T) {
	dir := t.TempDir()
	g := start(t, dir)
	p := makePast(g)
	must.Get(0, g.Stop())
	state := filepath.Join(snapshot.Folder, "all-1", "state")
	saved, backup := must.Get(os.ReadFile(filepath.Join(dir, state))), copyOf(t, dir)
	for _, secret := range append(p.tokens, fleeting) {
		if strings.Contains(string(saved), secret) {
			t.Errorf("the snapshot holds %s", secret)
		}
	}

	g = p.compare(t, dir)
	p.finish(t, g)
	must.Get(0, g.Stop())
	t.Run("from a snapshot made from a snapshot", func(t *testing.T) { p.compare(t, copyOf(t, dir)) })

	must.Get(0, os.WriteFile(filepath.Join(dir, state), saved, 0o600))
	t.Run("after a crash", func(t *testing.T) { p.compare(t, copyOf(t, dir)) })
	t.Run("after a crash and a return to an older ledger", func(t *testing.T) {
		must.Get(0, os.RemoveAll(filepath.Join(backup, snapshot.Folder)))
		must.Get(0, os.Rename(filepath.Join(dir, snapshot.Folder), filepath.Join(backup, snapshot.Folder)))
		p.compare(t, backup)
	})
}
