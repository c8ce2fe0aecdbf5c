package provision_test

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/provision"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyTheTrimmersUserCanPurge(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	must(0, provision.Write(dir, provision.Plan{Nodes: []string{"nats"}}))
	t.Chdir(filepath.Join(dir, provision.NATS))
	options := must(server.ProcessConfigFile(provision.ServerFile))
	options.StoreDir, options.DontListen, options.HTTPPort, options.NoLog, options.NoSigs = t.TempDir(), true, 0, true, true
	options.TLSConfig, options.TLS = nil, false
	running := must(natsd.Start(options))
	defer running.Stop()
	connect := func(party, file string) *nats.Conn {
		key, public, err := provision.ReadKey(filepath.Join(dir, party, file))
		nc := must(nats.Connect("", nats.InProcessServer(must(running, err)), nats.Nkey(public, key.Sign),
			nats.CustomInboxPrefix(provision.Inbox(public)), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
		t.Cleanup(nc.Close)
		return nc
	}
	refused := func(nc *nats.Conn, subject string) bool {
		must(0, nc.Publish(subject, nil))
		return nc.Flush() == nil && nc.LastError() != nil && strings.Contains(nc.LastError().Error(), subject)
	}

	stream := must(must(jetstream.New(connect(provision.Admin, provision.UserFile))).CreateStream(ctx, ledgerstore.Config(1, true)))
	nc := connect("monitoring", provision.UserFile)
	l := must(ledgerstore.Open(ctx, nc, slog.New(slog.DiscardHandler)))
	must(l.QueuePositions(ctx))
	must(nc.RequestWithContext(ctx, "ledger.barrier", nil))
	trimmed := &ledgerv1.Event{Body: &ledgerv1.Event_LedgerTrimmed{LedgerTrimmed: &ledgerv1.LedgerTrimmed{Through: 1}}}
	must(l.Append(ctx, ledger.Draft{Entry: ledger.Entry{Events: []*ledgerv1.Event{trimmed}}, Namespace: ledger.Root, Topic: ledger.TrimTopic}))

	for _, party := range []string{provision.Admin, "authority", "bidding", "execution", "verification", "monitoring"} {
		nc := connect(party, provision.UserFile)
		if !refused(nc, "$JS.API.STREAM.PURGE."+ledgerstore.Stream) {
			t.Fatalf("%s may purge", party)
		}
		if party != provision.Admin && party != "monitoring" && !refused(nc, ledger.TrimSubject) {
			t.Errorf("%s may record a trim", party)
		}
	}
	trimmer := connect("monitoring", provision.TrimmerFile)
	if !refused(trimmer, ledger.TrimSubject) {
		t.Error("the trimmer's user may write")
	}
	must(0, ledgerstore.Purge(ctx, trimmer))
	if state := must(stream.Info(ctx)).State; state.FirstSeq != 2 || state.Msgs != 1 {
		t.Errorf("the purge left %+v", state)
	}
}
