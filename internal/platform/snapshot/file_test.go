package snapshot_test

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledgerstore"
)

func TestAFileReadsAsASliceDoes(t *testing.T) {
	w, random := newWorld(t), rand.New(rand.NewPCG(1, 2))
	w.begin("live", nil)
	fill := func(n int) []byte { return bytes.Repeat([]byte{byte(random.Uint32())}, n) }
	var model []byte
	for life := range 4 {
		store := snapshot.Open(w.Config.Data, "test", grant.NewTree(), slog.Default())
		w.must(store.Share(snapshot.Sharing{NATS: w.dial()}))
		f, err := store.File("file", nil)
		w.must(errors.Join(err, store.Restore(t.Context(), w.unfollowed())))
		for range snapshot.MostPatches {
			data := fill(1 + random.IntN(600))
			if at := f.Append(data); at != int64(len(model)) {
				t.Fatalf("appended at %d, not %d", at, len(model))
			}
			model = append(model, data...)
			at := random.IntN(len(model))
			if edge := at / snapshot.BlockBytes * snapshot.BlockBytes; edge > 0 && random.IntN(10) == 0 {
				at = edge - 5
			}
			data = fill(min(24, len(model)-at))
			f.Patch(data, int64(at))
			copy(model[at:], data)
			at = random.IntN(len(model))
			got := make([]byte, min(random.IntN(10_000), len(model)-at))
			if _, err := f.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, model[at:at+len(got)]) {
				t.Fatalf("life %d: %d bytes at %d differ: %v", life, len(got), at, err)
			}
		}
		w.add("tool.t", "call", &ledgerv1.Event{})
		commit, err := w.Ledger.At(t.Context(), uint64(len(w.causes)))
		w.must(err)
		store.Apply(commit)
		w.must(errors.Join(store.SaveNow(t.Context())))
		all := make([]byte, f.Size())
		if _, err := f.ReadAt(all, 0); err != nil || !bytes.Equal(all, model) {
			t.Fatalf("life %d: the file differs: %v", life, err)
		}
		if store.Close(); life%2 == 0 {
			w.emptyDisk()
		}
	}
}

func (w *world) unfollowed() *ledgerstore.Ledger {
	l, err := ledgerstore.Open(w.t.Context(), w.dial(), slog.Default())
	w.must(err)
	return l
}

func flip(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func (w *world) sharedBlocks() (subjects []string) {
	for subject := range w.shelf() {
		if strings.Contains(subject, ".block.") {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

func TestADamagedBlockIsFetchedAgainOrRebuilt(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"one bit": flip,
		"cut":     func(data []byte) []byte { return data[:100] },
		"swapped": func(data []byte) []byte { return append(data[len(data)/2:], data[:len(data)/2]...) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.twoShared()
			w.expect("next")
			w.write("tally", spoil(w.read("tally")))
			w.expect("next")
			if log := w.logs.text.String(); strings.Contains(log, "rebuilding") {
				t.Errorf("there was a good copy:\n%s", log)
			}

			w.write("tally", spoil(w.read("tally")))
			for _, subject := range w.sharedBlocks() {
				w.put(subject, flip(w.shelf()[subject]))
			}
			w.expect("next")
			w.logged("WARN", "rebuilding", "tally")
		})
	}
}

func TestWithAnArchiveBlocksStayOutOfNATSAndAStartNeedsNone(t *testing.T) {
	w, archive := newWorld(t), filepath.Join(t.TempDir(), "archive")
	w.Config.Retention.Archive = "file://" + filepath.ToSlash(archive)
	w.twoShared()
	if blocks := w.sharedBlocks(); blocks != nil {
		t.Errorf("NATS has %v", blocks)
	}

	w.must(os.Rename(archive, archive+".away"))
	r, first := w.start(), make([]byte, 8)
	if info, err := os.Stat(w.path("tally")); len(r.shown) != 1 || errors.Is(err, fs.ErrNotExist) || info.Size() > 0 {
		t.Errorf("it was shown %q, or has fetched blocks", r.shown)
	}
	if _, err := r.file.ReadAt(first, 0); err == nil {
		t.Errorf("with the archive away, it read %x", first)
	}
	w.must(os.Rename(archive+".away", archive))
	if _, err := r.file.ReadAt(first, 0); err != nil || !bytes.HasPrefix(row(1), first) {
		t.Errorf("with the archive back, it read %x: %v", first, err)
	}
}
