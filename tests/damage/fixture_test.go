// Package damage_test damages the files of a data folder, and holds the gateway to the right answer or a clear error.
package damage_test

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/testkit/webhooktest"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

var messages = flag.Int("messages", 1100, "channel messages in each fixture; 1,024 seal a segment, and 5,000 fill blocks of the ledger and of snapshots' files")

const (
	doesAll = `{"actions": ["call", "run", "author", "observe"], "tools": [{"name": "*"}], "flows": ["*"], "capabilities": ["*"]}`
	echoes  = `"tasks": [{"id": "t", "execution_model": "tool", "tool": "echo", "arguments": {"path": "${{ input.path }}"}}]`
)

var quiet = slog.New(slog.DiscardHandler)

// A style says what a gateway has to recover from.
type style string

const (
	bare     style = "bare"
	backedUp style = "backup"
	archived style = "archive"
	trimmed  style = "trimmed"
)

// fixture is a gateway's data folder as a stop leaves it and as a crash does, with the answers that it gave.
type fixture struct {
	style            style
	config           config.Config
	stopped, crashed string
	backup           string
	questions        []question
	ana, revoked     string
	// small's payloads ride in its commits, and large's are in the payload store.
	small, large, erased string
}

// question is a GET, and the part of its answer that must never change.
type question struct{ token, path, part, answer string }

func (q question) ask(url string) (answer, body string) {
	status, body := send(url, q.token, "GET "+q.path, "")
	// A search that is slow ends its page early.
	for events := gjson.Get(body, "events").Array(); strings.HasPrefix(q.path, "/audit/") && gjson.Get(body, "next_page_token").Str != ""; {
		if status, body = send(url, q.token, "GET "+q.path+"&page_token="+gjson.Get(body, "next_page_token").Str, ""); status != http.StatusOK {
			break
		}
		var all []string
		events = append(events, gjson.Get(body, "events").Array()...)
		for _, event := range events {
			all = append(all, event.Raw)
		}
		body = fmt.Sprintf(`{"events": [%s], "next_page_token": %q}`, strings.Join(all, ","), gjson.Get(body, "next_page_token").Str)
	}
	return fmt.Sprint(status, " ", gjson.Get(body, q.part).Raw), body
}

func send(url, token, route, body string) (int, string) {
	method, path, _ := strings.Cut(route, " ")
	request := must.Get(http.NewRequestWithContext(context.Background(), method, url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	reply := must.Get(http.DefaultClient.Do(request)) //nolint:bodyclose // it is closed below
	defer reply.Body.Close()
	return reply.StatusCode, string(must.Get(io.ReadAll(reply.Body)))
}

func archiveIn(data string) string {
	return "file://" + filepath.ToSlash(filepath.Join(data, "archive"))
}

func record(t *testing.T, style style, messages int) *fixture {
	hook := webhooktest.New(t).Hook("RUN_COMPLETED")
	hook.Name = "done"
	r := rig.Start(t, func(r *rig.Rig) {
		r.Config.Webhooks = []config.Webhook{hook}
		if style == archived || style == trimmed {
			must.Get(0, os.Mkdir(filepath.Join(r.Config.Data, "archive"), 0o700))
			r.Config.Retention.Archive = archiveIn(r.Config.Data)
		}
		if style == trimmed {
			r.Config.Retention.LedgerSecs = 1
		}
	})
	f := &fixture{style: style, stopped: r.Config.Data, crashed: t.TempDir()}
	f.ana = r.Register("ana", "human", doesAll).Token
	r.Operator.Do("POST /flows", `{"name": "echo", %s}`, echoes).Want(http.StatusOK)
	r.Operator.Do("POST /channels", `{"name": "news"}`).Want(http.StatusOK)
	echo := func(text string, bytes int) string {
		run := r.As(f.ana).Run(`"flow": "echo", "input": {"path": %q}`, text+strings.Repeat(".", bytes))
		if outcome := r.As(f.ana).Outcome(run); outcome != "completed" {
			t.Fatalf("the run is %s", outcome)
		}
		f.questions = append(f.questions, question{token: f.ana, path: "/runs/" + run, part: "[state,tasks.#.state]"},
			question{token: f.ana, path: "/task/" + run + ".t/artifact", part: "[digest,output]"})
		return run
	}
	f.small, f.large, f.erased = echo("small", 0), echo("large", 20<<10), echo("erased", 20<<10)
	r.Operator.Do("POST /erase", `{"id": %q}`, f.erased).Want(http.StatusOK)
	open := r.As(f.ana).Run(`"input": {}, "task": {"id": "t", "required_capabilities": ["work"]}`)
	for range messages {
		r.Operator.Do("POST /channels/news/publish", `{"payload": %q}`, strings.Repeat("x", messages/3)).Want(http.StatusOK)
	}
	if style == trimmed {
		r.Until("the messages are trimmed", func() bool {
			trims := r.Operator.Get("/audit/events?type=LEDGER_TRIMMED").Get("events.#.trimmed").Array()
			return slices.ContainsFunc(trims, func(commits gjson.Result) bool { return commits.Int() > int64(messages) })
		})
		r.Config.Retention.LedgerSecs = 3600
	}
	r.Restart() // so that a crash leaves snapshots and indexes that are behind
	for i, bytes := range []int{0, 20 << 10, 0} {
		echo(fmt.Sprint("later-", i), bytes)
	}
	revoked := r.As(f.ana).Derive(doesAll)
	f.revoked = revoked.Token
	f.questions = append(f.questions,
		question{token: f.ana, path: "/runs/" + open, part: "state"},
		question{token: f.ana, path: "/runs?flow=echo", part: "runs.#.[run_id,state]"},
		question{token: f.ana, path: "/flows/echo", part: "[name,version,digest]"},
		question{token: r.Operator.Token, path: "/audit/events?type=TOOL_CALLED", part: "events.#.[call_id,run_id]"})
	for i, q := range f.questions {
		f.questions[i].answer, _ = q.ask(r.URL)
	}
	r.As(f.ana).Revoke(revoked.ID) // last, so that losing the ledger's end would undo it
	f.questions = append(f.questions, question{f.revoked, "/runs", "code", "401 16"})

	// Files that are copied while none changes are what kill -9 would leave.
	r.Until("the files are at rest", func() bool {
		read := must.Get(host.Check(t.Context(), r.Config, quiet, func(f check.Finding) { t.Errorf("a running gateway has: %v", f) }))
		before := digests(f.stopped)
		must.Get(0, os.RemoveAll(f.crashed))
		return must.Get(audit.Newest(f.stopped)).Size == read.Commits && (r.Config.Retention.Archive == "" || read.Unarchived == 0) &&
			os.CopyFS(f.crashed, os.DirFS(f.stopped)) == nil && changed(before, f.crashed) == ""
	})
	must.Get(0, r.Stop())
	if f.config = *r.Config; style == backedUp {
		f.backup = filepath.Join(t.TempDir(), "remit.backup")
		must.Get(host.Backup(t.Context(), r.Config, quiet, f.backup, false))
	}
	return f
}

// copyOf gives the settings of a gateway on a copy of a folder.
func (f *fixture) copyOf(t *testing.T, folder string) *config.Config {
	cfg := f.config
	if cfg.Data = t.TempDir(); cfg.Retention.Archive != "" {
		cfg.Retention.Archive = archiveIn(cfg.Data)
	}
	must.Get(0, os.CopyFS(cfg.Data, os.DirFS(folder)))
	return &cfg
}

// digests names every file's content, by its path within a folder.
func digests(dir string) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			sums[name] = sha256.Sum256(data)
		}
		return nil
	})
	return sums
}

// changed names a file that differs, or has come or gone.
func changed(before map[string][sha256.Size]byte, dir string) string {
	after := digests(dir)
	for _, names := range []map[string][sha256.Size]byte{before, after} {
		for name := range names {
			if before[name] != after[name] {
				return name
			}
		}
	}
	return ""
}
