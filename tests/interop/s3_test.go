//go:build interop

package interop_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/testkit/porttest"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

// startS3 runs moto on loopback, with the bucket "records", and gives the options of an archive's URL.
// The SDK gets dummy keys and no other source of them, so it contacts nothing else.
func startS3(t *testing.T) (options string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	address := porttest.Address(t)
	ip, port, _ := net.SplitHostPort(address)
	server := command(t, nil, cmp.Or(os.Getenv("MOTO_SERVER"), "moto_server"), "--host", ip, "--port", port)
	must.Get(0, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		reply, err := http.DefaultClient.Do(must.Get(http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+address+"/records", nil)))
		if err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK {
			return "?region=us-east-1&use_path_style=true&endpoint=http://" + address
		}
		if time.Since(began) > patience {
			t.Fatalf("moto made no bucket: %v", err)
		}
	}
}

func madeUp(name string, first, last uint64) (messages []archive.Message) {
	for n := first; n <= last; n++ {
		record := &ledgerv1.Record{Body: fmt.Append(nil, name, n), Attachments: []*ledgerv1.Attachment{{Data: fmt.Appendf(nil, "<%d>", n)}}}
		messages = append(messages, archive.Message{Sequence: n, Subject: fmt.Sprint("ledger.acme.run.", n%500), Data: must.Get(proto.Marshal(record))})
	}
	return messages
}

func sequences(messages archive.Messages, with string) (found []uint64) {
	for m, err := range messages {
		if bytes.Contains(must.Get(m, err).Data, []byte(with)) {
			found = append(found, m.Sequence)
		}
	}
	return found
}

func TestTheArchiveInS3(t *testing.T) {
	ctx, options := t.Context(), startS3(t)
	open := func(place string) *archive.Archive { return must.Get(archive.Open(ctx, "s3://"+place+options)) }

	t.Run("two writers, an index and an erasure", func(t *testing.T) {
		var writers sync.WaitGroup
		for _, step := range []uint64{300, 700} {
			writers.Go(func() {
				for a, first := open("records/one"), uint64(1); first < 2100; first += step {
					if err := a.Append(ctx, first, first+step-1, madeUp("one", first, first+step-1)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		a := open("records/one")
		if end := must.Get(a.End(ctx)); end != 2100 || len(sequences(a.Messages(ctx, 0, end), "<")) != 2100 {
			t.Fatalf("it ends at %d, or lacks messages", end)
		}
		trim := must.Get(a.Index(ctx, must.Get(a.Index(ctx, nil, 1000)), 2100))
		if got := sequences(a.Subject(ctx, trim, "ledger.acme.run.60", 0), "<"); !slices.Equal(got, []uint64{60, 560, 1060, 1560, 2060}) {
			t.Errorf("the subject has %v", got)
		}
		must.Get(0, a.Erase(ctx, []uint64{60, 2060}, func(m archive.Message) (_ archive.Message, err error) {
			if m.Sequence%2000 == 60 {
				m.Data, err = proto.Marshal(&ledgerv1.Record{Body: fmt.Append(nil, "one", m.Sequence)})
			}
			return m, err
		}))
		if got := sequences(a.Subject(ctx, trim, "ledger.acme.run.60", 0), "<"); !slices.Equal(got, []uint64{560, 1060, 1560}) {
			t.Errorf("after the erasure, these have payloads: %v", got)
		}
		if err := a.Append(ctx, 2100, 2101, madeUp("two", 2100, 2101)); !errors.Is(err, archive.ErrForked) {
			t.Errorf("another ledger gets %v", err)
		}
		must.Get(0, a.Bucket("ledger/").Delete(ctx, "0000000000/0000000000000001.commits"))
		if _, err := open("records/one").At(ctx, 5); !errors.Is(err, archive.ErrDamaged) {
			t.Errorf("a missing segment gives %v", err)
		}
	})

	t.Run("a missing bucket is away, and not damaged or empty", func(t *testing.T) {
		_, atEnd := open("absent").End(ctx)
		_, atRead := open("absent").At(ctx, 5)
		_, atIndex := open("absent").Index(ctx, &ledgerv1.LedgerTrimmed{Through: 1, Index: "index/1.json"}, 2)
		for _, err := range []error{atEnd, atRead, atIndex} {
			if err == nil || errors.Is(err, archive.ErrDamaged) || strings.Contains(err.Error(), "dummy-secret") {
				t.Errorf("got %v", err)
			}
		}
	})

	t.Run("a gateway", func(t *testing.T) {
		r, a := rig.Start(t, func(r *rig.Rig) { r.Config.Retention.Archive = "s3://records/gateway" + options }), open("records/gateway")
		ana := r.Register("ana", "human", `{"actions": ["call"], "tools": [{"name": "*"}]}`)
		copies := func() int {
			return len(sequences(a.Messages(ctx, 0, must.Get(a.End(ctx))), "private-")) + len(sequences(a.Payloads(ctx), "private-"))
		}
		ana.Call("echo", `{"path": "private-small"}`).Want(http.StatusOK)
		ana.Call("echo", `{"path": "private-`+strings.Repeat("large", 5000)+`"}`).Want(http.StatusOK)
		r.Until("both calls' arguments and results are archived", func() bool { return copies() == 4 })
		for _, id := range r.Operator.Get("/audit/events?type=TOOL_CALLED").Get("events.#.call_id").Array() {
			r.Operator.Do("POST /erase", `{"id": %q}`, id.Str).Want(http.StatusOK)
		}
		r.Until("they have left the archive", func() bool { return copies() == 0 })
	})

	t.Run("a trim, and a restore after NATS is lost", func(t *testing.T) {
		r := rig.Start(t, func(r *rig.Rig) {
			r.Config.Retention = config.Retention{LedgerSecs: 1, Archive: "s3://records/trimmed" + options}
		})
		r.Operator.Do("POST /flows", `{"name": "echoes", "tasks": [{"id": "t", "execution_model": "tool", "tool": "echo", "arguments": {"path": "kept"}}]}`).Want(http.StatusOK)
		const submission = `"flow": "echoes", "idempotency_key": "once"`
		run, quiet := r.Operator.Run(submission), slog.New(slog.DiscardHandler)
		r.Operator.Outcome(run)
		sound := func() check.Summary {
			return must.Get(host.Check(ctx, r.Config, quiet, func(f check.Finding) { t.Error(f) }))
		}
		commits := sound().Commits
		r.Operator.Derive(`{"actions": ["observe"]}`) // the last commit always stays
		r.Until("the run is trimmed", func() bool {
			_, rest, _ := strings.Cut(r.Fetch("http://"+r.Addresses["admin"]+"/metrics").Body, "\nremit_trimmed_commits ")
			var trimmed int64
			_, _ = fmt.Sscan(rest, &trimmed)
			return trimmed >= commits
		})
		must.Get(0, r.Stop())

		mistyped := *r.Config
		mistyped.Retention.Archive = "s3://records/trimed" + options
		if _, err := host.Check(ctx, &mistyped, quiet, func(f check.Finding) { t.Error(f) }); err == nil || !strings.Contains(err.Error(), "name the right one") {
			t.Errorf("a check with another prefix gives %v", err)
		}

		must.Get(0, os.RemoveAll(filepath.Join(r.Config.Data, "nats")))
		if restored := must.Get(host.Restore(ctx, r.Config, quiet, "", false)); restored.Trimmed == 0 {
			t.Errorf("the restored ledger is not trimmed: %+v", restored)
		}
		sound()
		r.Restart()
		if again := r.Operator.Run(submission); again != run || r.Operator.Outcome(run) != "completed" {
			t.Errorf("the key gives %s, and %s is %s", again, run, r.Operator.Outcome(run))
		}
	})
}
