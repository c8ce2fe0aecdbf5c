// Package retention_test has payloads erased, by retention and on request, and then looks for them as readers do, and on disk.
package retention_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

const (
	doesAll = `{"actions": ["call", "verify", "run", "author", "observe"], "tools": [{"name": "*"}], "flows": ["*"], "capabilities": ["*"]}`
	// echoes is the members of a spec whose one task has its input echoed.
	echoes = `"tasks": [{"id": "t", "execution_model": "tool", "tool": "echo", "arguments": {"path": "${{ input.path }}"}}]`
	// policy holds each call to read, and denies one for the region "closed".
	policy = `{"policy": {"rules": [{"id": "ask", "tools": ["read"], "effect": "approve", "reason": "It needs a person.", "approvers": ["ben"], "timeout_secs": %d},
		{"id": "closed", "tools": ["echo"], "when": "has(args.region) && args.region == 'closed'", "effect": "deny", "reason": "It is closed."}]}}`
)

// world has ana, who calls and runs, and ben, who decides.
type world struct {
	*rig.Rig
	t        *testing.T
	ana, ben rig.Caller
}

func start(t *testing.T, payloadSecs int, configure ...func(*rig.Rig)) *world {
	t.Parallel()
	w := &world{Rig: rig.Start(t, append(configure, func(r *rig.Rig) { r.Config.Retention.PayloadSecs = payloadSecs })...), t: t}
	w.ana, w.ben = w.Register("ana", "human", doesAll), w.Register("ben", "human", `{"actions": ["verify"]}`)
	w.Operator.Do("POST /policy", policy, 600).Want(http.StatusOK)
	return w
}

func path(text string) string { return fmt.Sprintf(`{"path":%q}`, text) }

// echo completes a run that passes text to a tool, and makes it an artifact.
func (w *world) echo(text string) (run string) {
	w.t.Helper()
	run = w.ana.Run(`"input": %s, "spec": {%s}`, path(text), echoes)
	equal(w.t, w.ana.Outcome(run), "completed")
	return run
}

// call makes a direct call, and gives its id.
func (w *world) call(text string) string {
	w.t.Helper()
	w.ana.Call("echo", path(text)).Want(http.StatusOK)
	return w.last("TOOL_CALLED").Get("call_id").Str
}

// open starts a run, and gives the envelope of its one task.
func (w *world) open(agent rig.Agent, text string) (run string, _ rig.Envelope) {
	w.t.Helper()
	run = w.ana.Run(`"input": %s, "task": {"id": "t", "required_capabilities": ["work"], "context_prompt": %q, "tools": [{"name": "*"}]}`, path(text), text)
	return run, agent.Win(run + ".t")
}

func try(c rig.Caller, arguments string) rig.Reply {
	return c.Do("POST /tools/read/call", `{"arguments": %s, "wait_secs": 0}`, arguments)
}

func (w *world) hold(c rig.Caller, arguments string) string {
	w.t.Helper()
	return try(c, arguments).Want(http.StatusConflict).Get("details.0.metadata.approval_id").Str
}

func (w *world) decide(id string, approved bool, reason string) {
	w.t.Helper()
	digest := w.ben.Get("/approvals/calls?id=" + id).Get("calls.0.digest").Str
	w.ben.Do("POST /approvals/calls/"+id+"/decide", `{"approved": %t, "digest": %q, "reason": %q}`, approved, digest, reason).Want(http.StatusOK)
}

func erase(c rig.Caller, id string) rig.Reply { return c.Do("POST /erase", `{"id": %q}`, id) }

// erased gives the counts of erased, hidden and guessable payloads, and whether it was a repeat.
func (w *world) erased(id string) string {
	w.t.Helper()
	reply := erase(w.Operator, id).Want(http.StatusOK)
	return fmt.Sprint(reply.Get("erased").Int(), reply.Get("hidden").Int(), reply.Get("guessable").Int(), reply.Get("repeated").Bool())
}

func (w *world) events(types string) []gjson.Result {
	w.t.Helper()
	return w.Operator.Get("/audit/events?page_size=1000&type=" + types).Get("events").Array()
}

func (w *world) last(types string) gjson.Result {
	w.t.Helper()
	events := w.events(types)
	return events[len(events)-1]
}

func (w *world) awaitErasures(n int) {
	w.t.Helper()
	w.Until(fmt.Sprint(n, " folders are erased"), func() bool { return len(w.events("PAYLOAD_ERASED")) >= n })
}

// export gives the whole record with arguments, and its commits. It must verify.
func (w *world) export() (text string, commits []*ledger.Commit) {
	w.t.Helper()
	key := must.Get(note.NewVerifier(w.Operator.Get("/audit/checkpoint").Get("key").Str))
	text = w.Operator.Do("GET /audit/export?arguments=true", "").Body
	_, err := audit.Verify(strings.NewReader(text), key, audit.Checkpoint{}, func(_ int64, commit *ledger.Commit) error {
		commits = append(commits, commit)
		return nil
	})
	if err != nil {
		w.t.Fatalf("the export does not verify: %v", err)
	}
	return text, commits
}

// shown gives all that readers are shown of the record, and of some runs that have ended.
func (w *world) shown(runs ...string) string {
	w.t.Helper()
	text, _ := w.export()
	paths := []string{"/runs", "/approvals", "/approvals/calls", "/audit/events?page_size=1000"}
	for _, run := range runs {
		paths = append(paths, "/runs/"+run, "/task/"+run+".t", "/task/"+run+"/stream", "/audit/export?arguments=true&run="+run)
		text += w.Operator.Do("GET /task/"+run+".t/artifact", "").Body
	}
	for _, path := range paths {
		reply := w.Operator.Do("GET "+path, "")
		reply.Want(http.StatusOK)
		text += reply.Body
	}
	return text
}

// onDisk looks in NATS's files, the snapshots and all else in the data folder.
func (w *world) onDisk(text string) (found bool) {
	data := os.DirFS(w.Config.Data)
	must.Get(0, fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(data, path) // a folder, or a file that has just gone, holds nothing
		if bytes.Contains(content, []byte(text)) {
			w.t.Logf("%s has %q", path, text)
			found = true
		}
		return nil
	}))
	return found
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if at := strings.Index(text, part); at >= 0 {
		t.Fatalf("found %q in: %s", part, text[max(0, at-300):at+len(part)])
	}
}

func has(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("no %q in: %.2000s", part, text)
	}
}
