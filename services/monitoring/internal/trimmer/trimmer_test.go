package trimmer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/testkit/archivetest"
)

func TestOnlyOldCommitsAreTrimmedAndAnIdleLedgerIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	due := w.fill(nil)
	w.wantRound("", due)
	w.wantRound("", due)
	w.Keep = 0
	last := w.Ledger.Trimmed().Sequence - 1
	for range 3 {
		w.copy(nil)
		w.wantRound("", last)
		w.Keep = 1
	}
	w.wantWhole(2)
}

func TestEachWriteMayBeLostOrStoredDespiteAnError(t *testing.T) {
	const indexWrites = 2
	faults := map[string]func(*world) archivetest.Fault{
		"paused while another replica trims": func(w *world) archivetest.Fault {
			return archivetest.Paused(func() { must(w.Trim(w.t.Context())) })
		},
	}
	for name, fault := range archivetest.Faults {
		faults[name] = func(*world) archivetest.Fault { return fault }
	}
	for name, fault := range faults {
		for write := range int64(indexWrites) {
			t.Run(fmt.Sprint("the index's write ", write+1, " ", name), func(t *testing.T) {
				w := newWorld(t)
				due, bucket := w.fill(nil), &archivetest.Bucket{Bucket: archive.Folder(w.dir), At: write + 1, Fault: fault(w)}
				_, err := w.replica(archive.Over(bucket), "").Trim(t.Context())
				if !bucket.Struck() || err != nil && must(w.Ledger.Purged(t.Context())) > 0 {
					t.Errorf("struck: %v; purged despite %v", bucket.Struck(), err)
				}
				w.wantRound("", due)
				w.wantWhole(1)
			})
		}
		for _, subject := range []string{ledger.TrimSubject, "$JS.API.STREAM.PURGE." + ledgerstore.Stream} {
			t.Run(subject+" "+name, func(t *testing.T) {
				w := newWorld(t)
				due, struck := w.fill(nil), make(chan struct{})
				w.strike(subject, func(do func() error) error {
					defer close(struck)
					must(w.Ledger.Sync(t.Context()))
					return fault(w)(do)
				})
				_, _ = w.replica(w.Archive, subject).Trim(t.Context()) // and then it crashes
				<-struck
				w.wantRound("", due)
				w.wantWhole(1)
			})
		}
	}
}

func TestACopyThatDiffersIsNeverPurged(t *testing.T) {
	for name, change := range map[string]func(*archive.Message){
		"in its body":     func(m *archive.Message) { m.Data = bytes.Replace(m.Data, []byte("step"), []byte("stop"), 1) },
		"in its sequence": func(m *archive.Message) { m.Sequence-- },
		"in its subject":  func(m *archive.Message) { m.Subject = "ledger.other.policy" },
		"in a payload":    func(m *archive.Message) { m.Data[len(m.Data)-1]++ },
		"by lacking a payload": func(m *archive.Message) {
			var record ledgerv1.Record
			must(0, proto.Unmarshal(m.Data, &record))
			m.Data = must(proto.Marshal(&ledgerv1.Record{Body: record.Body}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.fill(change)
			w.wantRound(metrics.ByCopy, 0)
			w.wantWhole(0)
		})
	}
}

func TestADamagedCopyIsNeverPurged(t *testing.T) {
	w := newWorld(t)
	w.write(old)
	w.copy(nil)
	first := must(filepath.Glob(filepath.Join(w.dir, "tail", "*")))
	due := w.fill(nil)
	for _, path := range first {
		sound := must(os.ReadFile(path))
		flipped := bytes.Clone(sound)
		flipped[len(flipped)/4] ^= 1
		must(0, os.WriteFile(path, flipped, 0o600))
		w.wantRound(metrics.ByCopy, 0)
		must(0, os.WriteFile(path, sound, 0o600))
	}
	if w.wantRound("", due); len(first) == 0 {
		t.Error("no file was damaged")
	}
}

func TestATrimWaitsForAllThatNeedsItsCommits(t *testing.T) {
	w := newWorld(t)
	ctx, covered, dial := t.Context(), w.Covered, w.Dial
	queue, _, err := w.Ledger.Queue(ctx, "hook", w.write(old))
	must(0, err)
	first := w.Ledger.Sequence()
	second, third := w.write(old), w.write(old)
	w.copy(nil)
	unarchived := w.write(old)
	w.write(0)

	w.Covered = func(context.Context) (uint64, error) { return 0, nil }
	w.wantRound(metrics.BySnapshots, 0)
	w.Covered = covered
	w.wantRound(metrics.ByWebhook, first)
	for range 5 {
		must(0, must(queue.Next()).DoubleAck(ctx))
	}
	w.Covered = func(context.Context) (uint64, error) { return third, nil }
	w.wantRound(metrics.BySnapshots, second)
	w.Covered = covered
	w.wantRound(metrics.ByArchive, third)

	w.copy(nil)
	w.Dial = func() (*nats.Conn, error) { return nil, errors.New("no such user") }
	w.wantRound(metrics.ByPurge, third)
	w.Dial = dial
	must(0, os.Rename(w.dir, w.dir+"-away"))
	w.wantRound(metrics.ByArchive, third) // though the trim is recorded
	must(0, os.Rename(w.dir+"-away", w.dir))
	w.wantRound("", unarchived)
	w.wantWhole(4)
}
