package archive_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

const everything = `{"actions": ["call", "run", "author", "verify"], "tools": [{"name": "*"}], "flows": ["*"], "capabilities": ["*"]}`

func TestWhatWasTrimmedIsStillRead(t *testing.T) {
	w := startTrimming(t)
	w.Operator.Do("POST /flows", echoFlow).Want(http.StatusOK)
	w.Operator.Do("POST /channels", `{"name": "news"}`).Want(http.StatusOK)
	w.Operator.Do("POST /channels/news/publish", `{"payload": "first"}`).Want(http.StatusOK)
	small, large, erased := w.echo("small"), w.echo(strings.Repeat("large", 5000)), w.echo("private")
	const keyed = `"flow": "echoes", "input": {"path": "once"}, "idempotency_key": "order-1"`
	once := w.Operator.Run(keyed)
	cancelled := w.Operator.Run(`"task": {"id": "t", "required_capabilities": ["nobody"]}`)
	w.Operator.Do("POST /runs/"+cancelled+"/cancel", "{}").Want(http.StatusOK)
	w.Operator.Outcome(once)
	held := w.Operator.Get("/audit/checkpoint")
	w.trim()
	retry := w.Operator.Do("POST /runs/"+cancelled+"/retry", "{}").Want(http.StatusAccepted).Get("run_id").Str
	w.Operator.Do("POST /runs/"+retry+"/cancel", "{}").Want(http.StatusOK)
	w.Operator.Do("POST /erase", `{"id": %q}`, erased).Want(http.StatusOK)
	w.Operator.Do("POST /channels/news/publish", `{"payload": "second"}`).Want(http.StatusOK)
	w.trim()
	w.restartOnAnEmptyDisk() // so that no run is in memory

	w.want("an old run", w.Operator.Get("/runs/"+small).Raw, "completed")
	w.want("the list of runs", w.Operator.Get("/runs").Raw, small)
	w.want("a small artifact", w.Operator.Get("/task/"+small+".t/artifact").Raw, "small")
	w.want("a large artifact", w.Operator.Get("/task/"+large+".t/artifact").Raw, "largelarge")
	w.Operator.Do("GET /task/"+erased+".t/artifact", "").Want(http.StatusNotFound)
	w.Operator.Do("GET /runs/run_"+strings.Repeat("a", 24), "").Want(http.StatusNotFound)
	w.Operator.Open("/task/" + small + "/stream").Next("RUN_COMPLETED")
	news := w.Operator.Open("/channels/news/stream")
	w.want("a channel", news.Next("message").Raw+news.Next("message").Get("payload").Str, "second")
	w.want("a search", w.Operator.Get("/audit/events?type=TOOL_CALLED&where="+url.QueryEscape("args.path == 'small'")).Raw, small)
	w.want("a run's search", w.Operator.Get("/audit/events?run="+small).Raw, "RUN_COMPLETED")
	w.want("the trims", w.Operator.Get("/audit/events?type=LEDGER_TRIMMED").Raw, `"trimmed"`)
	replayed := w.Operator.Do("POST /policy/replay", `{"policy": {"rules": [{"id": "no", "tools": ["echo"], "effect": "deny"}]}}`).Want(http.StatusOK)
	w.want("a replay", replayed.Get("[calls,denied,unreadable]").Raw, "[4,3,1]")

	w.want("a repeated key", w.Operator.Run(keyed), once)
	w.Operator.Do("POST /task/run", "{%s}", strings.Replace(keyed, "once", "twice", 1)).Want(http.StatusConflict)
	w.want("a second retry", w.Operator.Do("POST /runs/"+cancelled+"/retry", "{}").Want(http.StatusConflict).Raw, retry)
	w.want("the calls that were sent", fmt.Sprint(len(w.Upstream.Calls("echo"))), "4")

	key := must.Get(audit.ParsePublicKey(held.Get("key").Str))
	checkpoint := must.Get(audit.OpenCheckpoint(held.Get("checkpoint").Str, key))
	for _, extent := range []string{"", "&namespace=default", "&run=" + small} {
		export := w.Operator.Do(fmt.Sprint("GET /audit/export?since=", checkpoint.Size, extent), "").Body
		report, err := audit.Verify(strings.NewReader(export), key, checkpoint, func(int64, *ledger.Commit) error { return nil })
		if err != nil || report.Commits == 0 || !strings.Contains(export, small) {
			t.Errorf("the export %q does not hold to a checkpoint from before the first trim: %v", extent, err)
		}
	}
}

func TestWhatIsLiveNeedsNoArchive(t *testing.T) {
	w := startTrimming(t)
	w.Operator.Do("POST /flows", echoFlow).Want(http.StatusOK)
	w.Operator.Do("POST /policy", `{"policy": {
		"sources": [{"tools": ["read"], "labels": ["untrusted"], "vouches": "'eu'"}],
		"budgets": [{"id": "daily", "tools": ["echo"], "sum": "has(args.amount) ? args.amount : 0", "limit": 10, "window_secs": 86400}],
		"rules": [
			{"id": "clean", "tools": ["echo"], "when": "has(args.to) && 'untrusted' in labels", "effect": "deny"},
			{"id": "known", "tools": ["echo"], "when": "has(args.region) && !vouched(args.region)", "effect": "deny"},
			{"id": "ask", "tools": ["echo"], "when": "has(args.ask)", "effect": "approve", "approvers": ["ben"]}]}}`).Want(http.StatusOK)
	ana, ben := w.Register("ana", "human", everything), w.Register("ben", "human", everything)
	reader, revoked, worker := ana.Derive(everything), ana.Derive(everything), w.Agent("worker")
	ana.Revoke(revoked.ID)
	reader.Call("read", `{}`).Want(http.StatusOK)
	ana.Call("echo", `{"amount": 7}`).Want(http.StatusOK)
	const ask = `{"arguments": {"ask": "a refund"}, "wait_secs": 0}`
	approval := ana.Do("POST /tools/echo/call", ask).Want(http.StatusConflict).Get("details.0.metadata.approval_id").Str
	ana.Call("echo", `{}`).Want(http.StatusOK)
	open := ana.Run(`"task": {"id": "t", "assign": "worker", "timeout_secs": 600}`)
	envelope, ended := worker.Assigned(), w.echo("old")
	w.trim()

	bringBack := w.takeArchiveAway()
	w.restartOnAnEmptyDisk()
	revoked.Call("echo", `{}`).Want(http.StatusUnauthorized)
	w.want("a label", reader.Call("echo", `{"to": "x"}`).Want(http.StatusForbidden).Raw, "clean")
	reader.Call("echo", `{"region": "eu"}`).Want(http.StatusOK)
	w.want("what is not vouched for", reader.Call("echo", `{"region": "us"}`).Want(http.StatusForbidden).Raw, "known")
	w.want("a budget", ana.Call("echo", `{"amount": 4}`).Want(http.StatusForbidden).Raw, "BUDGET_SPENT")
	waiting := ben.Get("/approvals/calls?id=" + approval).Get("calls.0")
	w.want("a held call", waiting.Raw, "a refund")
	ben.Do("POST /approvals/calls/"+approval+"/decide", `{"approved": true, "digest": %q}`, waiting.Get("digest").Str).Want(http.StatusOK)
	ana.Do("POST /tools/echo/call", ask).Want(http.StatusOK)
	events := ana.Open("/task/" + open + "/stream")
	events.Next("RUN_STARTED")
	envelope.Submit(`"done"`)
	events.Next("RUN_COMPLETED")
	w.want("the open run", ana.Outcome(open), "completed")
	w.Operator.Do("POST /flows", "%s", strings.Replace(echoFlow, `"t"`, `"u"`, 1)).Want(http.StatusOK)
	ana.Revoke(reader.ID)
	fresh := w.echo("new")
	operator := must.Get(client.New(w.URL, w.Token.Reveal()))
	defer operator.Close()
	must.Get(operator.RunFlow(t.Context(), &remitv1.RunRequest{Flow: "echoes", Input: &remitv1.Json{Text: `{"path": "go"}`}})) // which makes a key of its own

	const keyed = `{"flow": "echoes", "input": {"path": "keyed"}, "idempotency_key": "order-2", "wait": true}`
	w.wantAway(w.Operator.Do("POST /task/run", keyed))
	w.wantAway(w.Operator.Do("GET /runs/"+ended, ""))

	first, _ := w.stored()
	w.Until("a metric says that trims wait for the archive", func() bool { return w.hasMetric(`remit_trim_blocked{cause="archive"} 1`) })
	if now, _ := w.stored(); now != first {
		t.Errorf("with the archive away, NATS went from message %d to %d", first, now)
	}
	bringBack()
	w.Operator.Do("POST /task/run", keyed).Want(http.StatusOK)
	w.trim()
	w.want("what was written meanwhile", w.Operator.Get("/audit/events?run="+fresh).Raw, "RUN_COMPLETED")
	w.Until("the metric clears", func() bool { return w.hasMetric(`remit_trim_blocked{cause="archive"} 0`) })
}

func TestAnAbsentArchiveDoesNotTellMissingFromForbidden(t *testing.T) {
	w := startTrimming(t)
	stranger := w.Register("stranger", "human", `{"actions": ["run", "verify", "audit", "admin"], "flows": ["other"], "capabilities": ["*"]}`)
	w.trim()
	recent, unknown := w.Operator.Run(`"task": {"id": "t", "required_capabilities": ["nobody"]}`), "run_"+strings.Repeat("a", 24)
	compare := func() {
		for _, route := range []string{
			"GET /runs/ID", "POST /runs/ID/cancel", "POST /runs/ID/retry", "GET /task/ID.t", "GET /task/ID.t/artifact", "GET /task/ID/stream",
			"GET /audit/events?run=ID", "GET /audit/export?run=ID",
		} {
			forbidden, missing := stranger.Do(strings.Replace(route, "ID", recent, 1), ""), stranger.Do(strings.Replace(route, "ID", unknown, 1), "")
			if forbidden.Status != missing.Status {
				t.Errorf("%s: forbidden is %d, and missing is %d", route, forbidden.Status, missing.Status)
			}
		}
	}
	compare()
	w.takeArchiveAway()
	compare()
	w.Operator.Do("GET /runs/"+recent, "").Want(http.StatusOK)
}
