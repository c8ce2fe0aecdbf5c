package retention_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution"
	"github.com/remit/remit/tests/internal/must"
)

func TestRetentionErasesEverythingOnceOnTwoReplicas(t *testing.T) {
	w := start(t, 1)
	w.AddReplica("execution", execution.Run)
	w.Operator.Do("POST /policy", policy, 3).Want(http.StatusOK)
	w.decide(w.hold(w.ana, path("secret-held")), false, "secret-no")
	equal(t, w.onDisk("secret-held"), true)
	w.ana.Call("echo", `{"region": "closed", "path": "secret-denied"}`).Want(http.StatusForbidden)
	var runs []string
	for range 10 {
		runs = append(runs, w.echo("secret-run"))
		w.call("secret-call")
	}
	w.awaitErasures(22)

	lacks(t, w.shown(runs...), "secret-")
	equal(t, w.onDisk("secret-"), false)
	_, commits := w.export()
	steps := map[string]string{}
	for _, commit := range commits {
		for _, e := range commit.Events {
			if folder := e.GetPayloadDeleted().GetFolder() + e.GetPayloadErased().GetFolder(); folder != "" {
				steps[folder] += ledger.EventType(e) + " " + e.Cause + ";"
			}
		}
	}
	equal(t, len(steps), 22)
	for _, got := range steps {
		equal(t, got, "PAYLOAD_DELETED retention;PAYLOAD_ERASED ;")
	}
}

func TestRetentionCountsFromARunsEndAndAHoldsEnd(t *testing.T) {
	w := start(t, 1)
	run, envelope := w.open(w.Agent("worker"), "secret-prompt")
	held := w.hold(w.ana, path("held"))
	w.call("later")
	w.awaitErasures(1) // so the period has passed for both

	has(t, envelope.Get("/task/"+envelope.Task+"/assignment").Raw, "secret-prompt")
	equal(t, w.hold(w.ana, path("held")), held)
	w.decide(held, true, "")
	try(w.ana, path("held")).Want(http.StatusOK)
	envelope.Submit(`"secret-artifact"`)
	equal(t, w.ana.Outcome(run), "completed")

	w.Until("the run is erased", func() bool {
		return w.Operator.Get("/audit/events?type=PAYLOAD_ERASED&run="+run).Get("events.#").Int() > 0
	})
	times := w.Operator.Get("/audit/events?type=RUN_COMPLETED,PAYLOAD_DELETED&run=" + run).Get("events.#.time").Array()
	equal(t, times[1].Time().Sub(times[0].Time()) >= time.Second, true)
	equal(t, w.onDisk("secret-"), false)
}

// guessable lists what in the record confirms a guess at a run's request, or at the arguments of a call or a hold.
func (w *world) guessable() string {
	const guess = `{"customer":"42"}`
	w.ana.Call("echo", guess).Want(http.StatusOK)
	w.hold(w.ana, guess)
	w.Operator.Do("POST /flows", `{"name": "f", "tasks": [{"id": "t", "required_capabilities": ["work"], "tools": [{"name": "*"}]}]}`).Want(http.StatusOK)
	agent := w.Agent("worker")
	w.hold(agent.Win(w.ana.Run(`"flow": "f", "idempotency_key": "order-42", "input": %s`, guess)+".t").Caller, guess)
	request := must.Get(proto.Marshal(&remitv1.RunRequest{Flow: "f", Input: &remitv1.Json{Text: guess}, IdempotencyKey: "order-42"}))

	var found []string
	test := func(name string, digest []byte, text string) {
		if sum := sha256.Sum256([]byte(text)); string(sum[:]) == string(digest) {
			found = append(found, name)
		}
	}
	_, commits := w.export()
	for _, commit := range commits {
		for _, e := range commit.Events {
			for _, ref := range ledger.OwnPayloads(e) {
				test("payload", ref.Digest, guess)
			}
			test("request", e.GetRunStarted().GetRequestDigest(), string(request))
			held := e.GetCallHeld()
			test("fingerprint", held.GetFingerprint(), fmt.Sprintf("%q %q %q %x %s", commit.Namespace, held.GetGrantId(), held.GetTool(), held.GetDefinition(), guess))
		}
	}
	return strings.Join(found, " ")
}

func TestUnderRetentionTheRecordConfirmsNoGuess(t *testing.T) {
	equal(t, start(t, 600).guessable(), "")
}

func TestWithoutRetentionDigestsAreAsTheyWere(t *testing.T) {
	w := start(t, 0)
	run, _ := w.echo("text"), w.call("text")
	_, commits := w.export()
	for _, commit := range commits {
		if commit.Topic == ledger.RunTopic(run) && commit.Number == 1 {
			equal(t, commit.Version, 1)
		}
	}
	equal(t, w.guessable(), "payload payload fingerprint payload request payload fingerprint")
}

func TestARepeatedRequestFindsItsRetainedRun(t *testing.T) {
	w := start(t, 600)
	const request = `"idempotency_key": "k", "input": %s, "spec": {%s}`
	run := w.ana.Run(request, path("secret-first"), echoes)
	equal(t, w.ana.Run(request, path("secret-first"), echoes), run)
	w.ana.Do("POST /task/run", "{"+request+"}", path("secret-second"), echoes).Want(http.StatusConflict)
	w.ana.Outcome(run)
	has(t, w.erased(run), " 0 0 false")
	equal(t, w.onDisk("secret-"), false)
	equal(t, w.ana.Run(request, path("secret-first"), echoes), run)
	equal(t, len(w.Upstream.Calls("echo")), 1)
}

func TestUnderRetentionAnExpiringRunsRequestConfirmsNoGuess(t *testing.T) {
	for secs, guessable := range map[int]bool{0: true, 600: false} {
		t.Run(fmt.Sprint(secs), func(t *testing.T) {
			w := start(t, secs)
			w.Operator.Do("POST /flows", `{"name": "f", "expire_secs": 600, %s}`, echoes).Want(http.StatusOK)
			const request = `"flow": "f", "idempotency_key": "k", "input": %s`
			run := w.ana.Run(request, path("42"))
			equal(t, w.ana.Run(request, path("42")), run)
			w.ana.Do("POST /task/run", "{"+request+"}", path("43")).Want(http.StatusConflict)
			w.ana.Outcome(run)

			guess := sha256.Sum256(must.Get(proto.Marshal(&remitv1.RunRequest{Flow: "f", Input: &remitv1.Json{Text: path("42")}, IdempotencyKey: "k"})))
			_, commits := w.export()
			for _, commit := range commits {
				if started := commit.Events[0].GetRunStarted(); started != nil {
					equal(t, string(started.RequestDigest) == string(guess[:]), guessable)
					equal(t, commit.Version == 1, guessable)
				}
			}
			w.erased(run)
			equal(t, w.ana.Run(request, path("42")), run)
		})
	}
}

func TestASnapshotDoesNotGrowWithWhatIsRetained(t *testing.T) {
	w := start(t, 600)
	size := func(more int) int64 {
		for range more {
			w.echo("text")
			w.call("text")
		}
		w.Restart()
		logs := w.Logs.String()
		line, _, _ := strings.Cut(logs[strings.LastIndex(logs, `"msg":"starting from a snapshot"`):], "\n")
		return gjson.Get("{"+line, "bytes").Int()
	}
	const more, idBytes = 30, 28
	if few, many := size(2), size(more); few == 0 || many-few >= more*idBytes {
		t.Errorf("%d more runs and calls took the snapshot from %d bytes to %d", more, few, many)
	}
}

func TestStoredPayloadsKeepTheirPeriodWhenTheSettingChanges(t *testing.T) {
	w := start(t, 600)
	restartWith := func(secs int) {
		must.Get(0, w.Stop())
		w.Config.Retention.PayloadSecs = secs
		w.Restart()
	}
	long := w.echo("kept-long")
	restartWith(2)
	w.echo("secret-run")
	w.call("secret-call")
	restartWith(0)
	w.awaitErasures(2)
	equal(t, w.onDisk("secret-"), false)
	has(t, w.shown(long), "kept-long")
}

// idle gives what a replica has that serves nothing, to leave things as one that crashed would.
func (w *world) idle() (deps *service.Deps) {
	w.AddReplica("idle", func(ctx context.Context, given *service.Deps) error {
		deps = given
		if err := deps.Follow(ctx); err != nil {
			return err
		}
		return deps.Serve(ctx)
	})
	return deps
}

func TestBytesWhoseCommitNeverCameAreErased(t *testing.T) {
	w := start(t, 1)
	deps, run := w.idle(), w.echo("text")
	for _, id := range []string{ids.New("run"), run, ids.New("cal")} {
		folder := payload.Retain(time.Second, grant.DefaultNamespace, id, time.Now().Add(-time.Hour)).Folder()
		must.Get(deps.Payloads.Save(t.Context(), payload.Seal(folder, []byte("secret-stray"), nil)))
	}
	w.Until("they are overwritten", func() bool { return !w.onDisk("secret-stray") })
}

func TestADeletionIsFinishedWhenItsReplicaCrashesBeforeOverwriting(t *testing.T) {
	w := start(t, 0)
	deps, run, call := w.idle(), w.echo(large("secret-run")), w.call(large("secret-call"))
	for id, topic := range map[string]string{run: ledger.RunTopic(run), call: ledger.Topic(ledger.ToolKind, "remit_erased")} {
		draft := ledger.Draft{Namespace: grant.DefaultNamespace, Topic: topic, Time: time.Now().Add(-3 * time.Second)}
		for commit, err := range deps.Ledger.Read(t.Context(), draft.Namespace, topic, 0) {
			draft.After = must.Get(commit, err).Head()
		}
		deleted := &ledgerv1.Event_PayloadDeleted{PayloadDeleted: &ledgerv1.PayloadDeleted{Folder: id, Id: id}}
		draft.Events = []*ledgerv1.Event{{Actor: deps.Actor(""), Cause: erasure.CauseRequested, Body: deleted}}
		must.Get(deps.Ledger.Append(t.Context(), draft))
	}
	lacks(t, w.shown(run), "secret-")
	w.awaitErasures(2)
	equal(t, w.onDisk("secret-"), false)
	equal(t, len(w.events("PAYLOAD_DELETED")), 2)
}

func TestReadersRefuseWhatIsDueBeforeItIsErased(t *testing.T) {
	w := start(t, 0)
	deps := w.idle()
	// No cursor looks at this period yet, and one that starts to must first pass this folder, which is not due.
	const period = time.Hour
	save := func(id string, from time.Time) *ledgerv1.Payload {
		blob := payload.Seal(payload.Retain(period, grant.DefaultNamespace, id, from).Folder(), []byte("{}"), nil)
		must.Get(deps.Payloads.Save(t.Context(), blob))
		return blob.Ref
	}
	save(ids.New("run"), time.Now())
	for endedAgo, refused := range map[time.Duration]bool{period - time.Minute: false, period + time.Minute: true} {
		run := ids.New("run")
		input := save(run, time.Now().Add(-2*period))
		draft := ledger.Draft{Namespace: grant.DefaultNamespace, Topic: ledger.RunTopic(run), Time: time.Now().Add(-endedAgo)}
		draft.Events = []*ledgerv1.Event{
			{Actor: deps.Actor(""), Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{Input: input}}},
			{Actor: deps.Actor(""), Note: input, Body: &ledgerv1.Event_RunFailed{RunFailed: &ledgerv1.RunEnded{}}},
		}
		must.Get(deps.Ledger.Append(t.Context(), draft))
		for _, path := range []string{"/runs/" + run, "/task/" + run + "/stream"} {
			reply := w.Operator.Do("GET "+path, "")
			reply.Want(http.StatusOK)
			equal(t, strings.Contains(reply.Body, `"reason":"{}"`), !refused)
		}
		equal(t, must.Get(deps.Payloads.Holds(t.Context(), input.Folder)), true)
	}
}

func TestARetrysCopiesAreItsOwn(t *testing.T) {
	for name, secs := range map[string]int{"retained": 600, "kept for good": 0} {
		t.Run(name, func(t *testing.T) {
			w := start(t, secs)
			agent := w.Agent("worker")
			failed := w.ana.Run(`"input": %s, "spec": {"tasks": [{"id": "t", "required_capabilities": ["work"]},
				{"id": "u", "depends_on": ["t"], "execution_model": "tool", "tool": "echo", "arguments": {"region": "closed"}}]}`, path("secret-input"))
			agent.Win(failed + ".t").Submit(`"secret-artifact"`)
			equal(t, w.ana.Outcome(failed), "failed")
			retry := w.ana.Do("POST /runs/"+failed+"/retry", `{"wait": true}`).Want(http.StatusOK).Get("run_id").Str

			w.erased(failed)
			w.ana.Do("POST /runs/"+failed+"/retry", `{"idempotency_key": "again"}`).Want(http.StatusConflict)
			has(t, w.ana.Get("/task/"+retry+".t/artifact").Raw, "secret-artifact")
			w.erased(retry)
			lacks(t, w.shown(failed, retry), "secret-")
			equal(t, w.onDisk("secret-"), secs == 0)
		})
	}
}
