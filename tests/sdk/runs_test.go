//go:build linux

package sdk_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/testkit/porttest"
)

func TestValuesCrossARunExactly(t *testing.T) {
	inEachLanguage(t, func(w *world) {
		w.agent("")
		user := w.as(w.Operator, `{"op": "run", "request": {"spec": {"name": "two", "tasks": [
			{"id": "first", "required_capabilities": ["work"]},
			{"id": "second", "required_capabilities": ["work"], "depends_on": ["first"]}]},
			"input": {"huge": %s, "odd": -9007199254740993, "part": 0.1234567890123456, "__proto__": {"n": 1},
				"text": "a\u2028b\u0085\n\ud83e\udd94 \\\" 12345678901234567890 \\"}}}`, huge)
		run, ended := user.want("submitted").Get("id").Str, user.want("ended")
		for _, input := range []string{"output.input.", "output.inputs.first.input."} {
			w.is(ended, input+"huge", huge)
			w.is(ended, input+"odd", "-9007199254740993")
			w.is(ended, input+"part", "0.1234567890123456")
			w.is(ended, input+"__proto__.n", "1")
			w.is(ended, input+"text", "a\u2028b\u0085\n🦔 \\\" 12345678901234567890 \\")
		}
		w.is(w.event(run, "PROGRESS_UPDATE"), "message", "half way")
		w.is(w.event(run, "MODEL_CALLED"), "usage.model", "abacus")

		long := strings.Repeat("🦔é", 1<<18) // many reads, which end within characters
		w.is(w.output(w.task("echo", `"`+long+`"`, "")), "input", long)
	})
}

func TestASubmissionStartsOneRun(t *testing.T) {
	inEachLanguage(t, func(w *world) {
		w.Operator.Do("POST /flows", `{"name": "idle", "tasks": [{"id": "job", "required_capabilities": ["work"]}]}`).Want(http.StatusOK)
		const keyed = `{"op": "run", "request": {"flow": "idle", "idempotency_key": "k1", "input": %d}}`
		w.front.once("/task/run", answer(http.StatusTooManyRequests, "Retry-After", "0"))
		waiting := w.as(w.Operator, keyed, 1)
		run := waiting.want("submitted").Get("id").Str
		w.is(w.as(w.Operator, keyed, 1).want("submitted"), "id", run)
		w.is(w.as(w.Operator, keyed, 2).want("error"), "reason", "IDEMPOTENCY_KEY_REUSED")

		w.front.once("/task/run", loseReply)
		w.as(w.Operator, `{"op": "run", "request": {"flow": "idle"}}`).want("submitted")
		w.is(w.Operator.Get("/runs"), "runs.#", "2")

		w.is(w.as(w.Operator, `{"op": "cancel", "id": %q}`, run).want("ended"), "state", "cancelled")
		w.is(waiting.want("ended"), "state", "cancelled")

		nowhere := []string{"REMIT_TOKEN=" + w.Operator.Token, "REMIT_URL=http://" + porttest.Address(w.t)}
		refused := w.with(nowhere, keyed, 1).want("error")
		w.has(refused, "message", "cannot reach the gateway")
		w.is(refused, "metadata.idempotency_key", "") // nothing was sent, so nothing was repeated
	})
}

func TestOnlyAKeyOfTheClientsOwnIsDroppedWhileTheArchiveIsAway(t *testing.T) {
	away := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = w.Write([]byte(`{"code": 14, "message": "away",
			"details": [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "ARCHIVE_UNAVAILABLE", "domain": "remit"}]}`))
	}
	inEachLanguage(t, func(w *world) {
		const submit = `{"op": "run", "request": {"task": {"id": "job", "when": "false"} %s}}`
		w.front.once("/task/run", away)
		w.is(w.as(w.Operator, submit, `, "idempotency_key": "k1"`).want("error"), "reason", "ARCHIVE_UNAVAILABLE")
		w.front.once("/task/run", away)
		w.as(w.Operator, submit, "").want("submitted")
		w.is(w.Operator.Get("/runs"), "runs.#", "1")
	})
}

func TestEventsAndWaitsGoOnAcrossARestart(t *testing.T) {
	inEachLanguage(t, func(w *world) {
		user := w.as(w.Operator, `{"op": "run", "request": {"task": {"id": "job", "required_capabilities": ["work"]}}}`)
		run := user.want("submitted").Get("id").Str
		watcher := w.as(w.Operator, `{"op": "events", "id": %q}`, run)
		first := watcher.want("event")
		w.is(first, "type", "RUN_STARTED")
		w.restart()
		w.agent("")
		w.is(user.want("ended"), "state", "completed")

		rest := func(d *driver) (types []string) {
			for line := d.next(); line.Get("is").Str == "event"; line = d.next() {
				types = append(types, line.Get("type").Str)
			}
			return types
		}
		live, later := rest(watcher), rest(w.as(w.Operator, `{"op": "events", "id": %q, "cursor": %q}`, run, first.Get("cursor").Str))
		if !slices.Equal(live, later) || slices.Index(live, "TASK_POSTED") != 0 || !slices.Contains(live, "RUN_COMPLETED") {
			w.t.Errorf("after the first event came %v, and from its cursor %v", live, later)
		}
		w.is(w.as(w.Operator, `{"op": "events", "id": "run_none"}`).want("error"), "reason", "NOT_FOUND")
	})
}

func TestAPersonJudgesArtifacts(t *testing.T) {
	inEachLanguage(t, func(w *world) {
		boss := w.Register("boss", "human", `{"actions": ["verify"]}`)
		w.agent("")
		run := w.task("echo", "1", `, "verification_policy": "human", "validators": ["boss"]`)
		for i, yes := range []bool{false, true} {
			w.Until("the artifact waits", func() bool { return boss.Get("/approvals").Get("approvals.0.attempt").Int() == int64(i+1) })
			w.as(boss, `{"op": "verify", "yes": %v}`, yes).want("done")
		}
		w.is(w.output(run), "input", "1")
		w.is(w.event(run, "VERIFICATION_FAILED"), "reason", "so I say")
	})
}
