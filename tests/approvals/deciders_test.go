package approvals_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

func TestOnlyANamedPersonDecides(t *testing.T) {
	w := start(t, `"approvers": ["owner", "ben", "bot"]`)
	caller := w.ana.Derive(doesAll)
	id := w.hold(caller, `{}`)
	for _, stranger := range []rig.Caller{
		caller, caller.Derive(verifies), w.Register("bot", "agent", verifies), w.Register("cy", "human", verifies),
		w.Register("red/ben", "human", verifies), w.ana.Derive(`{"actions": ["run"]}`),
	} {
		w.wantWaiting(stranger, 0)
		decide(stranger, id, w.digest(id), true).Want(http.StatusNotFound)
	}
	admin := w.Register("dee", "human", `{"actions": ["admin", "verify"]}`)
	w.wantWaiting(admin, 1)
	decide(admin, id, w.digest(id), true).Want(http.StatusNotFound)
	w.wantWaiting(w.Register("red/dee", "human", `{"actions": ["admin"]}`), 0)
	equal(t, w.approve(w.ana, id), "approved")
}

func TestAQuorumIsOfDistinctPeopleOtherThanTheOwner(t *testing.T) {
	w := start(t, `"approvers": ["ana", "ben", "cy"], "quorum": 2, "independent": true`)
	id := w.hold(w.assistant, `{}`)
	decide(w.ana, id, w.digest(id), true).Want(http.StatusNotFound)
	equal(t, w.approve(w.ben, id), "pending")
	w.refused(decide(w.ben.Derive(verifies), id, w.digest(id), true), http.StatusConflict, "ALREADY_DECIDED")
	w.Operator.Do("DELETE /entities/ben", "").Want(http.StatusOK)
	w.refused(decide(w.Register("ben", "human", verifies), id, w.digest(id), true), http.StatusConflict, "ALREADY_DECIDED")
	w.hold(w.assistant, `{}`)
	equal(t, w.approve(w.Register("cy", "human", verifies), id), "approved")
	try(w.assistant, `{}`).Want(http.StatusOK)
}

const task = `"task": {"id": "t", "required_capabilities": ["work"], "max_attempts": 2, "tools": [{"name": "echo", "where": "args.ok", "max_calls": 1}]}`

func TestAnAgentsCallWaitsWithinItsAttempt(t *testing.T) {
	w := start(t, `"approvers": ["owner", "cy"]`)
	cy := w.Register("cy", "human", `{"actions": ["bid", "verify"], "capabilities": ["work"]}`)
	agent, run := cy.Connect(), w.ana.Run(task)
	events, envelope := w.ana.Open("/task/"+run+"/stream"), agent.Win(run+".t")

	try(envelope.Caller, `{"ok": false}`).Want(http.StatusNotFound) // nobody is asked about what the task forbids
	id := w.hold(envelope.Caller, `{"ok": true}`)
	equal(t, events.Next("CALL_HELD").Get("[approval_id,arguments]").Raw, `["`+id+`",{"ok":true}]`)
	equal(t, w.ana.Get("/approvals/calls").Get("calls.0.[caller,owner,run_id]").Raw, `["cy","ana","`+run+`"]`)
	decide(cy, id, w.digest(id), true).Want(http.StatusNotFound)
	w.approve(w.ana, id)
	equal(t, events.Next("CALL_DECIDED").Get("[actor,outcome,reason]").Raw, `["ana","approved","as discussed"]`)

	envelope.Post("fail", `{"reason": "gave up"}`).Want(http.StatusOK)
	events.Next("TASK_POSTED")
	envelope = agent.Win(run + ".t")
	id = w.hold(envelope.Caller, `{"ok": true}`)
	waiter := resume(envelope.Caller, `{"ok": true}`, id)
	w.approve(w.ana, id)
	(<-waiter).Want(http.StatusOK)
	equal(t, events.Next("TOOL_CALLED").Get("approval_id").Str, id)
	w.wantSent(1)
}

func TestARunsExpiringArgumentsAreNotInTheRecord(t *testing.T) {
	w := start(t, byBen)
	agent := w.Agent("cy")
	run := w.ana.Run(`"spec": {"name": "brief", "expire_secs": 600, "tasks": [%s]}`, strings.TrimPrefix(task, `"task": `))
	envelope := agent.Win(run + ".t")
	id := w.hold(envelope.Caller, `{"ok":true,"card":"4000-0000"}`)
	equal(t, w.hold(envelope.Caller, `{"card":"4000-0000","ok":true}`), id)
	equal(t, w.ben.Get("/approvals/calls").Get("calls.0.arguments.card").Str, "4000-0000")
	export := w.Operator.Do("GET /audit/export", "")
	export.Want(http.StatusOK)
	for line := range strings.Lines(export.Body) {
		if _, held, ok := strings.Cut(line, `"call_held":`); ok {
			equal(t, strings.Contains(held, `"folder":"`+run+`"`) && !strings.Contains(line, "4000-0000"), true)
			return
		}
	}
	t.Fatal("the record has no CALL_HELD")
}

func TestAHeldCallsArgumentsAreErasedWithItsRunsPayloads(t *testing.T) {
	const card, reason = "card 4000-0000", "I know this customer"
	w := start(t, byBen)
	stored := func(text string) (found bool) {
		data := os.DirFS(w.Config.Data)
		must.Get(0, fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, _ error) error {
			content, _ := fs.ReadFile(data, path) // a folder, or a file that has just gone, holds nothing
			found = found || bytes.Contains(content, []byte(text))
			return nil
		}))
		return found
	}
	run := w.ana.Run(`"input": {"note": %q}, "spec": {"expire_secs": 3, "tasks": [{"id": "t", "execution_model": "tool", "tool": "echo",
		"arguments": {"note": "${{ input.note.upperAscii() }}"}}]}`, card)
	argument := strings.ToUpper(card) // which only the call has
	id := w.ana.Open("/task/" + run + "/stream").Next("CALL_HELD").Get("approval_id").Str
	w.ben.Do("POST /approvals/calls/"+id+"/decide", `{"approved": false, "digest": %q, "reason": %q}`, w.digest(id), reason).Want(http.StatusOK)
	equal(t, stored(argument) && stored(reason), true)

	w.Until("the payloads are erased", func() bool {
		return w.Operator.Get("/audit/events?type=PAYLOAD_ERASED&run="+run).Get("events.#").Int() > 0
	})
	equal(t, w.Operator.Get("/audit/events?type=CALL_HELD&run="+run).Get("events.0.[arguments,arguments_missing]").Raw, `["erased"]`)
	equal(t, stored(argument), false)
	equal(t, stored(reason), false)
}
