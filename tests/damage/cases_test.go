package damage_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/tests/internal/must"
)

const (
	ledgerBlock  = "nats/jetstream/REMIT/streams/REMIT_LEDGER/msgs/1.blk"
	payloadsDir  = "nats/jetstream/REMIT/streams/REMIT_PAYLOADS/"
	payloadBlock = payloadsDir + "msgs/1.blk"
)

func (t *trial) edit(name string, change func([]byte) []byte) {
	must.Get(0, os.WriteFile(t.path(name), change(must.Get(os.ReadFile(t.path(name)))), 0o600))
}

// flipAfter flips a bit a little way after the last place that has some text.
func (t *trial) flipAfter(name, text string, skip int) {
	t.edit(name, func(data []byte) []byte {
		data[bytes.LastIndex(data, []byte(text))+len(text)+skip] ^= 1
		return data
	})
}

func (t *trial) wants(text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in: %s", word, text)
		}
	}
}

func (t *trial) refuses(words ...string) {
	t.Helper()
	if _, err := t.start(); err == nil {
		t.Fatal("it started")
	} else {
		t.wants(err.Error(), words...)
	}
	t.survive()
}

func (t *trial) losesNothing() {
	t.Helper()
	if err := t.serve(); err != nil {
		t.Fatal(err)
	}
	if found := t.check(); len(found) > 0 {
		t.Errorf("then the check finds %v", found)
	}
}

func TestEachKindOfDamage(t *testing.T) {
	t.Parallel()
	f := record(t, backedUp, 0)
	run := func(name, folder string, test func(*trial)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(f.try(t, folder))
		})
	}
	run("a flip in mid-block after a crash names the run, and cuts nothing", f.crashed, func(t *trial) {
		t.flipAfter(ledgerBlock, "ledger.default.run."+f.small, 200)
		t.refuses("is damaged or missing", "hurts "+f.small, "Nothing was changed")
	})
	run("a cut after a crash is known by the checkpoint", f.crashed, func(t *trial) {
		t.edit(ledgerBlock, func(data []byte) []byte { return data[:len(data)-100] })
		t.refuses("behind its checkpoint")
	})
	run("a write that a crash tore was never acknowledged", f.crashed, func(t *trial) {
		last := slices.Max(must.Get(fs.Glob(os.DirFS(t.cfg.Data), payloadsDir+"msgs/*.blk")))
		for _, block := range []string{ledgerBlock, last} {
			t.edit(block, func(data []byte) []byte { return append(data, data[:100]...) })
		}
		if found := t.check(); len(found) > 0 {
			t.Errorf("the check finds %v", found)
		}
		t.losesNothing()
	})
	run("a stream's settings are written again", f.stopped, func(t *trial) {
		t.edit(payloadsDir+"meta.sum", func([]byte) []byte { return nil })
		t.losesNothing()
		t.wants(t.logs.String(), "the settings of REMIT_PAYLOADS are damaged")
	})
	run("a flip in the token key ends no token", f.stopped, func(t *trial) {
		t.edit("token.key", func(data []byte) []byte {
			at := bytes.Index(data, []byte(`"secret": "`)) + 15
			data[at] = map[bool]byte{false: 'a', true: 'b'}[data[at] == 'a']
			return data
		})
		t.refuses("token.key is damaged")
	})
	run("a flip in a checkpoint's root is not taken for a loss", f.stopped, func(t *trial) {
		name := must.Get(filepath.Rel(t.cfg.Data, slices.Max(must.Get(filepath.Glob(t.path("checkpoints/*.signed"))))))
		t.edit(name, func(data []byte) []byte {
			lines := bytes.Split(data, []byte("\n"))
			lines[2][0] = map[bool]byte{false: 'a', true: 'b'}[lines[2][0] == 'a']
			return data
		})
		t.refuses(".signed is damaged")
	})
	run("a damaged payload is DATA_LOSS, and an erased one is not", f.crashed, func(t *trial) {
		t.flipAfter(payloadBlock, "payload."+f.large, 1000)
		if found := t.check(); !slices.ContainsFunc(found, func(found check.Finding) bool { return found.Run == f.large }) {
			t.Errorf("the check finds %v", found)
		}
		g := must.Get(t.start())
		for _, q := range f.questions {
			if answer, body := q.ask(g.URL); q.path == "/task/"+f.large+".t/artifact" {
				t.wants(answer+body, "500 ", "DATA_LOSS")
			} else if answer != q.answer && !strings.Contains(q.path, f.large) { // which is 404 for the erased run's
				t.Errorf("%s: %.300s", q.path, body)
			}
		}
		t.wants(t.logs.String(), "level=ERROR msg=\"a payload is damaged or missing")
		status, scraped := send("http://"+g.Addresses["admin"], "", "GET /metrics", "")
		if status != http.StatusOK || strings.Contains(scraped, `remit_damage_total{store="payloads"} 0`) {
			t.Error("it was not counted")
		}
	})
	run("a deployment's NATS starts on damage, and the check names the runs", f.stopped, func(t *trial) {
		t.flipAfter(ledgerBlock, "ledger.default.run."+f.small, 200)
		t.flipAfter(payloadBlock, "payload."+f.large, 1000)
		options := natsd.Options(t.path("nats"))
		must.Get(0, options.ProcessConfigString(`accounts { REMIT { jetstream: enabled, users: [{user: remit}] } }, no_auth_user: remit`))
		options.DontListen, options.Host, options.Port = false, "127.0.0.1", -1
		server := must.Get(natsd.Start(options))
		defer server.Stop()
		t.cfg.Data, t.cfg.NATS.URL = t.TempDir(), server.ClientURL()
		var said strings.Builder
		must.Get(host.Check(t.Context(), t.cfg, quiet, func(f check.Finding) { said.WriteString(f.Part + ": " + f.What() + "\n") }))
		t.wants(said.String(), "ledger: the ledger's message", "hurts "+f.small, "payloads: payload sha256:", "hurts "+f.large)
		if strings.Contains(said.String(), f.erased) {
			t.Error(said.String())
		}
	})
}

func TestADamagedNewestTailIsWrittenAgain(t *testing.T) {
	t.Parallel()
	f := record(t, archived, 0)
	tr := f.try(t, f.stopped)
	newest := slices.Max(must.Get(fs.Glob(os.DirFS(tr.cfg.Data), "archive/tail/[0-9]*")))
	tr.edit(newest, func(data []byte) []byte { return data[:len(data)-1] })
	tr.survive()
}
