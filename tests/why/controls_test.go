package why_test

import (
	"net/http"
	"testing"

	"github.com/remit/remit/tests/internal/rig"
)

func TestItemsSayWhatTheirReaderMayDo(t *testing.T) {
	w := start(t)
	run := w.submit("{}", `{"id": "draft"}`)
	offers := func(c rig.Caller, want string) {
		t.Helper()
		w.has(c.Get("/runs/"+run), "methods", want)
		w.has(c.Get("/runs"), "runs.0.methods", want)
	}
	runner := w.Register("rui", "human", `{"actions": ["run", "observe"], "flows": ["*"]}`) // who may not submit a spec
	offers(w.ana, `["CancelRun"]`)
	offers(w.olga, "")
	w.ana.Do("POST /runs/"+run+"/cancel", "{}").Want(http.StatusOK)
	offers(w.ana, `["RetryRun"]`)
	offers(runner, "")
	runner.Do("POST /runs/"+run+"/retry", "{}").Want(http.StatusNotFound)

	grants := w.Operator.Get("/grants")
	w.has(grants, `grants.#(holder=="clerk").[registered_by,methods]`, `["operator",["Revoke"]]`)
	w.has(grants, `grants.#(holder=="operator").methods`, "")
	w.has(w.Operator.Get("/tools"), "tools.0.methods", "")
	w.has(w.ana.Get("/agents"), "[only_own,agents.#]", "[true,0]")
	w.has(w.olga.Get("/agents"), "[only_own,agents.#]", "[1]")

	for flows, want := range map[string]string{"*": `"namespace"`, "refunds": `"runs"`} {
		w.has(w.Operator.Derive(`{"actions": ["audit"], "flows": ["`+flows+`"]}`).Get("/audit/checkpoint"), "exports", want)
	}
	w.has(w.Operator.Get("/audit/checkpoint"), "exports", `"record"`)
}

func TestRunsByTime(t *testing.T) {
	w := start(t)
	first, second := w.submit("{}", `{"id": "draft"}`), w.submit("{}", `{"id": "draft"}`)
	at := w.ana.Get("/runs").Get("runs.0.started_at").Str
	w.has(w.ana.Get("/runs?since="+at), "runs.#.run_id", `["`+second+`"]`)
	w.has(w.ana.Get("/runs?until="+at), "runs.#.run_id", `["`+first+`"]`)
	w.ana.Do("GET /runs?since="+at+"&until="+at, "").Want(http.StatusBadRequest)
}
