package archive_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

const echoFlow = `{"name": "echoes", "tasks": [{"id": "t", "execution_model": "tool", "tool": "echo", "arguments": {"path": "${{ input.path }}"}}]}`

// trimming is a gateway that keeps commits in NATS for a second.
type trimming struct {
	*rig.Rig
	t   *testing.T
	dir string
}

func startTrimming(t *testing.T) *trimming {
	t.Parallel()
	w := &trimming{t: t, dir: filepath.Join(t.TempDir(), "archive")}
	w.Rig = rig.Start(t, func(r *rig.Rig) {
		r.Config.Retention = config.Retention{LedgerSecs: 1, Archive: "file://" + filepath.ToSlash(w.dir)}
	})
	return w
}

// stored gives the first and last sequences that NATS holds.
func (w *trimming) stored() (first, last uint64) {
	dial, release, err := host.Attach(w.t.Context(), w.Config, slog.New(slog.DiscardHandler))
	must.Get(0, err)
	defer release()
	nc := must.Get(dial("test"))
	defer nc.Close()
	state := must.Get(must.Get(jetstream.New(nc)).Stream(w.t.Context(), ledgerstore.Stream)).CachedInfo().State
	return state.FirstSeq, state.LastSeq
}

// trim returns once NATS has purged all that has been done so far.
func (w *trimming) trim() {
	w.t.Helper()
	_, last := w.stored()
	w.Operator.Derive(`{"actions": ["observe"]}`) // the last commit always stays
	w.Until("the ledger is trimmed", func() bool { first, _ := w.stored(); return first > last })
}

func (w *trimming) takeArchiveAway() (bringBack func()) {
	must.Get(0, os.Rename(w.dir, w.dir+"-away"))
	must.Get(0, os.WriteFile(w.dir, nil, 0o600)) // so that a new start cannot make the folder again
	return func() {
		must.Get(0, os.Remove(w.dir))
		must.Get(0, os.Rename(w.dir+"-away", w.dir))
	}
}

func (w *trimming) restartOnAnEmptyDisk() {
	must.Get(0, w.Stop())
	must.Get(0, os.RemoveAll(filepath.Join(w.Config.Data, "snapshots")))
	w.Restart()
}

func (w *trimming) hasMetric(line string) bool {
	return strings.Contains(w.Fetch("http://"+w.Addresses["admin"]+"/metrics").Body, line+"\n")
}

func (w *trimming) echo(path string) string {
	w.t.Helper()
	run := w.Operator.Run(`"flow": "echoes", "input": {"path": %q}`, path)
	w.want("the run's end", w.Operator.Outcome(run), "completed")
	return run
}

func (w *trimming) want(what, got, part string) {
	w.t.Helper()
	if !strings.Contains(got, part) {
		w.t.Fatalf("%s: got %.600s, want %s", what, got, part)
	}
}

func (w *trimming) wantAway(reply rig.Reply) {
	w.t.Helper()
	w.want("the reason", reply.Want(http.StatusServiceUnavailable).Raw, "ARCHIVE_UNAVAILABLE")
}
