package approvals_test

import (
	"net/http"
	"testing"
)

func TestADeciderFindsOutWhatBecameOfACall(t *testing.T) {
	w := start(t, `"approvers": ["ben"]`)
	stranger := w.Register("cleo", "human", verifies)
	const fate = "calls.0.[state,rejected_by,rules.0.approved_by.0,arguments]"

	direct := w.hold(w.assistant, `{"path": "a"}`)
	decide(w.ben, direct, w.digest(direct), false).Want(http.StatusOK)
	equal(t, w.ben.Get("/approvals/calls?id="+direct).Get("calls.#").Int(), 0)
	equal(t, w.ben.Get("/approvals/calls?ended=true&id="+direct).Get(fate).Raw, `["rejected","ben"]`)
	equal(t, stranger.Get("/approvals/calls?ended=true&id="+direct).Get("calls.#").Int(), 0)
	w.ben.Do("GET /approvals/calls?ended=true", "").Want(http.StatusBadRequest)

	held := func() (run, id, path string) {
		run = w.ana.Run(`"task": {"id": "say", "execution_model": "tool", "tool": "echo", "arguments": {"path": "b"}}`)
		id = w.ana.Open("/task/" + run + "/stream").Next("CALL_HELD").Get("approval_id").Str
		return run, id, "/approvals/calls?ended=true&id=" + id + "&run_id=" + run
	}
	run, id, path := held()
	w.approve(w.ben, id)
	equal(t, w.ana.Outcome(run), "completed")
	equal(t, w.ben.Get(path).Get("calls.0.[state,rules.0.approved_by.0,arguments]").Raw, `["approved","ben"]`)
	equal(t, stranger.Get(path).Get("calls.#").Int(), 0)

	run, _, path = held()
	w.ana.Do("POST /runs/"+run+"/cancel", "{}").Want(http.StatusOK)
	equal(t, w.ben.Get(path).Get("calls.0.state").Str, "withdrawn")
}
