package backup_test

import (
	"bytes"
	"context"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/store/payloadstore"
)

// deployment is a NATS server of its own, after `remit init`.
type deployment struct {
	t     *testing.T
	cfg   *config.Config
	nats  *natsd.Server
	store string
	port  int
}

func deploy(t *testing.T) *deployment {
	d := &deployment{t: t, cfg: host.OnFreePorts(t.TempDir()), store: t.TempDir(), port: server.RANDOM_PORT}
	d.listen()
	t.Cleanup(func() { d.nats.Stop() })
	d.cfg.NATS.URL, d.port = d.nats.ClientURL(), d.nats.Addr().(*net.TCPAddr).Port
	refused(t, host.Init(t.Context(), d.cfg, quiet), "")
	return d
}

func (d *deployment) listen() {
	options := natsd.Options(d.store)
	options.DontListen, options.Host, options.Port, options.SyncAlways = false, "127.0.0.1", d.port, false
	d.nats = must(natsd.Start(options))
}

func (d *deployment) js() jetstream.JetStream {
	nc := must(d.nats.Dial("test"))
	d.t.Cleanup(nc.Close)
	return must(jetstream.New(nc))
}

// probe works on the ledger as a service would.
func (d *deployment) probe(work func(context.Context, *service.Deps)) {
	ctx, done := context.WithCancel(d.t.Context())
	defer done()
	refused(d.t, service.Run(ctx, service.Host{Config: d.cfg, Log: quiet, Dial: d.nats.Dial}, service.Service{Name: "probe", Run: func(ctx context.Context, deps *service.Deps) error {
		if err := deps.Follow(ctx); err != nil {
			return err
		}
		work(ctx, deps)
		done()
		return nil
	}}), "")
}

func (d *deployment) register(entities ...*ledgerv1.Entity) {
	d.probe(func(ctx context.Context, deps *service.Deps) {
		for _, entity := range entities {
			event := &ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{EntityRegistered: &ledgerv1.EntityRegistered{Entity: entity, GrantId: entity.Name}}}
			must(deps.Ledger.Record(ctx, grant.DefaultNamespace, ledger.AuthorityTopic, ledger.Entry{Events: []*ledgerv1.Event{event}}))
		}
	})
}

func (d *deployment) noServiceStarts(says string) {
	d.t.Helper()
	for _, name := range slices.DeleteFunc(host.Names(), func(name string) bool { return name == mesh.Edge }) {
		ctx, served := context.WithCancel(d.t.Context())
		refused(d.t, host.Serve(ctx, name, d.cfg, quiet, func(map[string]string) { served() }), says)
		served()
	}
}

func TestNoServiceStartsOnALedgerThatLostCommits(t *testing.T) {
	d := deploy(t)
	d.register(&ledgerv1.Entity{Name: "a"}, &ledgerv1.Entity{Name: "b"})
	js := d.js()
	refused(t, js.DeleteStream(t.Context(), ledgerstore.Stream), "")
	d.noServiceStarts("the ledger is missing")
	refused(t, host.Init(t.Context(), d.cfg, quiet), "it had 2 commits")

	_, err := js.CreateStream(t.Context(), ledgerstore.Config(1, false))
	refused(t, err, "")
	d.noServiceStarts("behind its checkpoint")
	data := d.cfg.Data
	d.cfg.Data = t.TempDir()
	d.register(&ledgerv1.Entity{Name: "a"}, &ledgerv1.Entity{Name: "c"}, &ledgerv1.Entity{Name: "person", Issuer: "https://id.example"})
	d.cfg.Data = data
	d.noServiceStarts("differs from its checkpoint")

	config := ledgerstore.Config(1, false)
	config.Metadata = map[string]string{ledgerstore.RestoringKey: "true"}
	must(js.UpdateStream(t.Context(), config))
	d.noServiceStarts("interrupted")

	must(host.Restore(t.Context(), d.cfg, quiet, "", true))
	d.probe(func(_ context.Context, deps *service.Deps) {
		if deps.Grants.Resolve("person", time.Now()) == nil || deps.Grants.Resolve("c", time.Now()) == nil || deps.Grants.Standing("anyone", "default").Revoked.IsZero() {
			t.Error("a grant ended, or the provider's earlier tokens still count")
		}
	})
}

func TestARunningServiceStopsWhenNATSComesBackWithLess(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*deployment)
		says      string
	}{
		"shorter": {func(*deployment) {}, "may have lost a revocation"},
		"regrown": {func(d *deployment) { d.register(&ledgerv1.Entity{Name: "b"}, &ledgerv1.Entity{Name: "c"}) }, "came back without ledger message 1"},
		"missing": {func(d *deployment) { refused(t, d.js().DeleteStream(t.Context(), ledgerstore.Stream), "") }, "the ledger is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			d, other := deploy(t), deploy(t)
			d.register(&ledgerv1.Entity{Name: "a"})
			c.meanwhile(other)
			other.nats.Stop()

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			refused(t, host.Serve(ctx, mesh.Bidding, d.cfg, quiet, func(map[string]string) {
				d.nats.Stop()
				d.store = other.store
				d.listen()
			}), c.says)
		})
	}
}

func TestAnOutageThatLosesNothingStopsNothing(t *testing.T) {
	d := deploy(t)
	d.register(&ledgerv1.Entity{Name: "a"})
	served := *d.cfg
	served.Data = t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	ready, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- host.Serve(ctx, mesh.Bidding, &served, quiet, func(map[string]string) { close(ready) })
	}()
	select {
	case <-ready:
	case err := <-done:
		t.Fatalf("it did not start: %v", err)
	}
	d.nats.Stop()
	d.listen()
	d.register(&ledgerv1.Entity{Name: "b"})
	for must(audit.Newest(served.Data)).Size < 2 {
		select {
		case err := <-done:
			t.Fatalf("it stopped: %v", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	cancel()
	refused(t, <-done, "")
}

func TestPayloadsAndSequencesSurvive(t *testing.T) {
	d, data := deploy(t), bytes.Repeat([]byte("0123456789"), 150_000)
	kept, erased := payload.Seal("kept", data, timestamppb.New(time.Now().Add(time.Hour))), payload.Seal("erased", data, nil)
	js := d.js()
	for range 700 { // more than a restore sends at once
		must(js.Publish(t.Context(), "ledger.barrier", nil))
	}
	d.register(&ledgerv1.Entity{Name: "a"})
	d.probe(func(ctx context.Context, deps *service.Deps) {
		must(deps.Payloads.Save(ctx, kept, erased))
		refused(t, deps.Payloads.Erase(ctx, "erased"), "")
	})
	path, held := filepath.Join(t.TempDir(), "remit.backup"), must(audit.Newest(d.cfg.Data))
	saved := must(host.Backup(t.Context(), d.cfg, quiet, path, false))
	refused(t, js.DeleteStream(t.Context(), payloadstore.Stream), "")

	if restored := must(host.Restore(t.Context(), d.cfg, quiet, path, false)); restored != saved || saved.Chunks != 3 || saved.Commits != held.Size {
		t.Errorf("saved %+v and restored %+v", saved, restored)
	}
	d.probe(func(ctx context.Context, deps *service.Deps) {
		if !bytes.Equal(must(deps.Payloads.Load(ctx, kept.Ref, nil)), data) || deps.Ledger.Sequence() != 701 {
			t.Errorf("the payload changed, or the ledger ends at %d", deps.Ledger.Sequence())
		}
	})
}
