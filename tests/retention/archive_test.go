package retention_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/services/monitoring"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

// archived has two replicas of monitoring, and gives a function that says whether the archive has a text.
func archived(t *testing.T, payloadSecs int) (*world, func(text string) bool) {
	address := "file://" + t.TempDir()
	w := start(t, payloadSecs, func(r *rig.Rig) { r.Config.Retention.Archive = address })
	w.AddReplica("monitoring", monitoring.Run)
	a := must.Get(archive.Open(t.Context(), address))
	return w, func(text string) bool {
		for _, messages := range []archive.Messages{a.Messages(t.Context(), 0, must.Get(a.End(t.Context()))), a.Payloads(t.Context())} {
			for m, err := range messages {
				if bytes.Contains(must.Get(m, err).Data, []byte(text)) {
					return true
				}
			}
		}
		return false
	}
}

func TestErasureOnRequestReachesTheArchive(t *testing.T) {
	w, holds := archived(t, 0)
	ids := []string{w.echo("secret-run"), w.echo(large("secret-large-run")), w.call("secret-call"), w.call(large("secret-large-call"))}
	w.ana.Call("echo", `{"region": "closed", "path": "secret-refused"}`)
	ids = append(ids, w.last("TOOL_REFUSED").Get("call_id").Str)
	w.call(large("others-large"))
	w.call("others-small")
	w.Until("the last call is archived", func() bool { return holds("others-small") })
	for _, what := range strings.Fields("run large-run call large-call refused") {
		if !holds("secret-" + what) {
			t.Fatalf("the %s was not archived", what)
		}
	}
	for _, id := range ids {
		w.erased(id)
	}
	w.Until("nothing that was erased is in the archive", func() bool { return !holds("secret-") })
	equal(t, holds("others-small") && holds("others-large"), true)
	lacks(t, w.Logs.String(), "never erased")
}

func TestRetentionReachesTheArchive(t *testing.T) {
	w, holds := archived(t, 4)
	w.echo("secret-run")
	w.Until("the run's payloads are archived", func() bool { return holds("secret-run") })
	w.Until("they have left the archive", func() bool { return !holds("secret-run") })
	lacks(t, w.Logs.String(), "never erased")
}
