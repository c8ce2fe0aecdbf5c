// Package why_test asks over REST why a task, a review or a call stands as it does, and what its reader may do about it.
package why_test

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/remit/remit/tests/internal/rig"
)

// world has ana, who submits runs; ben and cleo, who only judge; olga, who observes; and an agent.
type world struct {
	*rig.Rig
	t                    *testing.T
	ana, ben, cleo, olga rig.Caller
	agent                rig.Agent
}

func start(t *testing.T) *world {
	t.Parallel()
	w := &world{Rig: rig.Start(t), t: t}
	w.ana = w.Register("ana", "human", `{"actions": ["call", "run", "author"], "tools": [{"name": "*"}], "flows": ["*"], "capabilities": ["*"]}`)
	w.ben, w.cleo = w.Register("ben", "human", `{"actions": ["verify"]}`), w.Register("cleo", "human", `{"actions": ["verify"]}`)
	w.olga = w.Register("olga", "human", `{"actions": ["observe"], "flows": ["*"]}`)
	w.agent = w.Agent("clerk")
	return w
}

// submit runs a flow of these tasks as ana.
func (w *world) submit(input, tasks string) string {
	w.t.Helper()
	return w.ana.Run(`"input": %s, "spec": {"name": "refunds", "tasks": [%s]}`, input, tasks)
}

// win has an agent take a task as soon as it is posted.
func (w *world) win(agent rig.Agent, task string) rig.Envelope {
	w.t.Helper()
	w.Until(task+" is posted", func() bool { return gjson.Get(w.ana.Do("GET /task/"+task, "").Body, "state").Str == "bidding" })
	return agent.Win(task)
}

func (w *world) judge(by rig.Caller, task string, passed bool, reason string) {
	w.t.Helper()
	digest := by.Get("/task/" + task).Get("digest").Str
	by.Do("POST /task/"+task+"/verify", `{"passed": %t, "digest": %q, "reason": %q}`, passed, digest, reason).Want(http.StatusOK)
}

// has compares a part of some JSON, or with "" checks that it is absent.
func (w *world) has(json gjson.Result, path, want string) {
	w.t.Helper()
	if got := json.Get(path).Raw; got != want {
		w.t.Fatalf("%s is %s, want %s, in %s", path, got, want, json.Raw)
	}
}

func history(c rig.Caller, task string) gjson.Result {
	return c.Get("/task/" + task + "?history=true").Get("history")
}
