package damage_test

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/remit/remit/internal/app/backup"
	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

// trial is an operator with a copy of a fixture, who does only what the gateway says to.
type trial struct {
	*testing.T
	*fixture
	cfg *config.Config
	// good is the folder that was copied.
	good string
	logs rig.Transcript
	// lost is set once a loss has been accepted, after which the old answers need not hold.
	lost bool
}

func (f *fixture) try(t *testing.T, folder string) *trial {
	tr := &trial{T: t, fixture: f, cfg: f.copyOf(t, folder), good: folder}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(tr.logs.String())
		}
	})
	return tr
}

func (t *trial) path(name string) string { return filepath.Join(t.cfg.Data, name) }

// check is `remit audit check`, which must change nothing.
func (t *trial) check() (found []check.Finding) {
	t.Helper()
	before := digests(t.cfg.Data)
	if _, err := host.Check(t.Context(), t.cfg, quiet, func(f check.Finding) { found = append(found, f) }); err != nil {
		t.Fatalf("the check: %v", err)
	}
	if name := changed(before, t.cfg.Data); name != "" {
		t.Fatalf("the check changed %s", name)
	}
	return found
}

// start is `remit dev`, which must change nothing if it refuses.
func (t *trial) start() (*host.Gateway, error) {
	t.Helper()
	before := digests(t.cfg.Data)
	g, err := host.Dev(t.Context(), t.cfg, slog.New(slog.NewTextHandler(&t.logs, nil)))
	if err == nil {
		t.Cleanup(func() { _ = g.Stop() })
	} else if name := changed(before, t.cfg.Data); name != "" {
		t.Errorf("the start changed %s, and refused: %v", name, err)
	}
	return g, err
}

// serve starts the gateway, asks it everything, and stops it. It gives the first clear error, and fails on any wrong answer.
func (t *trial) serve() (unanswered error) {
	t.Helper()
	g, err := t.start()
	if err != nil {
		return err
	}
	for _, q := range t.questions {
		switch answer, body := q.ask(g.URL); {
		case answer == q.answer || t.lost && strings.HasPrefix(answer, "401 "):
		case gjson.Get(body, "details.0.reason").Str == "DATA_LOSS":
			unanswered = errors.New(q.path + ": " + body)
		case t.lost && strings.Contains(q.path, "/artifact") && strings.HasPrefix(answer, "404 "):
		default:
			t.Errorf("%s: got %.300s\nwant %.300s", q.path, answer+" in "+body, q.answer)
		}
	}
	_, body := send(g.URL, g.Token.Reveal(), "POST /task/run", `{"input": {}, "wait": true, "spec": {"tasks": [{"id": "t", "when": "false", "required_capabilities": ["work"]}]}}`)
	if gjson.Get(body, "state").Str != "completed" {
		t.Errorf("a new run: %s", body)
	}
	if err := g.Stop(); err != nil {
		t.Errorf("the gateway failed: %v", err)
	}
	return unanswered
}

// survive is the whole promise: no wrong answer, every error is one that the check finds too, and what it advises works.
func (t *trial) survive() {
	t.Helper()
	found := t.check()
	if err := t.serve(); len(found) == 0 {
		if err != nil {
			t.Fatalf("the check found nothing, and the gateway says: %v", err)
		}
		return
	}
	for range 3 {
		found = slices.DeleteFunc(t.check(), func(f check.Finding) bool { return f.Part == check.PartSnapshots })
		if len(found) == 0 {
			break
		}
		t.follow(found)
	}
	if len(found) > 0 {
		t.Fatalf("the advice leaves: %v", found)
	}
	if err := t.serve(); err != nil {
		t.Fatalf("after the advice: %v", err)
	}
}

var eraseAdvice = regexp.MustCompile("`remit erase (\\w+)`")

// follow does what the first finding's words say.
func (t *trial) follow(found []check.Finding) {
	t.Helper()
	advice := found[0].Error()
	t.Logf("the check says: %s", advice)
	says := func(words string) bool { return strings.Contains(advice, words) }
	putBack := func(name string) {
		must.Get(0, os.WriteFile(t.path(name), must.Get(os.ReadFile(filepath.Join(t.good, name))), 0o600))
	}
	switch named := regexp.MustCompile(regexp.QuoteMeta(t.cfg.Data) + `/([\w./-]*\w)`).FindStringSubmatch(advice); {
	case t.style == bare && eraseAdvice.MatchString(advice):
		g := must.Get(t.start())
		for _, f := range found {
			id := eraseAdvice.FindStringSubmatch(f.Remedy)[1]
			send(g.URL, g.Token.Reveal(), "POST /runs/"+id+"/cancel", "{}") // which one that has ended refuses
			if status, body := send(g.URL, g.Token.Reveal(), "POST /erase", `{"id": "`+id+`"}`); status != http.StatusOK {
				t.Fatalf("the erasure: %s", body)
			}
		}
		t.lost = true
		must.Get(0, g.Stop())
	case says("`remit restore"):
		_, err := host.Restore(t.Context(), t.cfg, quiet, t.backup, false)
		if t.style == bare && errors.Is(err, backup.ErrLoss) && says("--accept-loss") {
			t.lost = true
			_, err = host.Restore(t.Context(), t.cfg, quiet, "", true)
		}
		if err != nil {
			t.Fatalf("the restore: %v", err)
		}
	case says("or remove it"):
		must.Get(0, os.Remove(t.path(named[1])))
	case found[0].Part == check.PartKeys:
		putBack(named[1])
	case says("Put the object back"):
		putBack(filepath.Join("archive", found[0].Path))
	case says("restart monitoring"):
		g := must.Get(t.start())
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) { // it gives no signal
			if read, err := host.Check(t.Context(), t.cfg, quiet, func(check.Finding) {}); err == nil && read.Damaged == 0 {
				break
			}
		}
		must.Get(0, g.Stop())
	default:
		t.Fatal("that is no advice")
	}
}
