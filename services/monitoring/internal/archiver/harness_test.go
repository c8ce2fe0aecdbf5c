package archiver

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"gocloud.dev/blob/driver"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/testkit/servicetest"
)

// world is a ledger on NATS, in which tests play execution's part, and a folder for its archive.
type world struct {
	*servicetest.Mesh
	t   *testing.T
	dir string
}

func start(t *testing.T) *world { return &world{servicetest.New(t), t, t.TempDir()} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Error(err)
	}
}

func (w *world) archiver() *Archiver { return w.archiverOver(archive.Folder(w.dir)) }

func (w *world) archiverOver(bucket driver.Bucket) *Archiver {
	deps := *w.Deps
	deps.Archive, deps.Metrics, deps.Log = archive.Over(bucket), metrics.New(), slog.New(slog.DiscardHandler)
	return New(&deps)
}

// round takes each of an archiver's steps once, as if time had passed, and gives the first error.
func (w *world) round(a *Archiver) error {
	ctx := w.t.Context()
	must(w.Ledger.Sync(ctx))
	if err := a.copy(ctx); err != nil {
		return err
	}
	if err := a.eraseInline(ctx, time.Now().Add(settleAfter)); err != nil {
		return err
	}
	return a.compare(ctx)
}

type run struct {
	id   string
	head ledger.Head
}

// run stores a text twice: inside a commit, and in the payload store.
func (w *world) run(text string, expires *timestamppb.Timestamp) *run {
	r := &run{id: ids.New("run")}
	small, large := payload.Seal(r.id, []byte(text+"-small"), nil), payload.Seal(r.id, []byte(text+"-large"+strings.Repeat(".", 20<<10)), expires)
	started := &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{Input: large.Ref}}
	w.commit(r, &ledgerv1.Event{Note: small.Ref, Body: started}, must(w.Payloads.Save(w.t.Context(), small, large))...)
	return r
}

func (w *world) commit(r *run, e *ledgerv1.Event, attachments ...*ledgerv1.Attachment) {
	e.Actor = w.Actor("")
	r.head = must(w.Ledger.Append(w.t.Context(), ledger.Draft{
		Entry: ledger.Entry{Events: []*ledgerv1.Event{e}, Attachments: attachments}, Namespace: "acme", Topic: ledger.RunTopic(r.id), After: r.head, Time: time.Now(),
	})).Head()
}

func (w *world) erase(r *run) {
	deleted := &ledgerv1.Event_PayloadDeleted{PayloadDeleted: &ledgerv1.PayloadDeleted{Folder: r.id, Id: r.id}}
	w.commit(r, &ledgerv1.Event{Cause: erasure.CauseRequested, Body: deleted})
	w.check(w.Payloads.Erase(w.t.Context(), r.id))
}

func all(messages archive.Messages) (list []archive.Message) {
	for m, err := range messages {
		list = append(list, must(m, err))
	}
	return list
}

// wantCopy ends the test unless the archive has exactly what NATS shows.
func (w *world) wantCopy() {
	w.t.Helper()
	ctx, a := w.t.Context(), w.archiver()
	head := must(w.Ledger.Sync(ctx))
	if got, want := all(a.Archive.Messages(ctx, 0, must(a.Archive.End(ctx)))), all(a.messages(ctx)(0, head)); !reflect.DeepEqual(got, want) {
		w.t.Fatalf("the archive has %d commits, which are not the ledger's %d", len(got), len(want))
	}
	if got, want := all(a.Archive.Payloads(ctx)), all(store{w.Deps}.Messages(ctx, 0, 1<<40)); !reflect.DeepEqual(got, want) {
		w.t.Fatalf("the archive has %d payloads, which are not the store's %d", len(got), len(want))
	}
}

var decompressor = must(zstd.NewReader(nil))

// holds looks for a text in every frame of every file, whether or not a reader would use it.
func (w *world) holds(text string) (found bool) {
	const zstdMagic = "\x28\xb5\x2f\xfd"
	w.check(fs.WalkDir(os.DirFS(w.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(w.dir + "/" + name)
		for _, frame := range bytes.Split(data, []byte(zstdMagic))[1:] {
			plain, _ := decompressor.DecodeAll(append([]byte(zstdMagic), frame...), nil) // what follows the frame is an error
			found = found || bytes.Contains(plain, []byte(text))
		}
		return err
	}))
	return found
}
