package host

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/platform/service"
)

// staged gives a store whose batches are collected in a folder of the test's, and a way to add a message to one.
func staged(t *testing.T) (s *staging, add func(sequence string, last bool) string) {
	store := must(openEmbedded(OnFreePorts(t.TempDir()), "", slog.New(slog.DiscardHandler)))
	t.Cleanup(store.close)
	nc := must(store.dial("test"))
	t.Cleanup(nc.Close)
	if err := service.CreateStreams(t.Context(), nc, 1, false); err != nil {
		t.Fatal(err)
	}
	s = newStaging(store.store, t.TempDir())
	if err := os.MkdirAll(filepath.Join(s.folder, "left by a crash"), 0o700); err != nil {
		t.Fatal(err)
	}
	s.start()
	return s, func(sequence string, last bool) string {
		msg := &nats.Msg{Subject: "ledger.barrier", Header: nats.Header{"Nats-Batch-Id": {"b"}, "Nats-Batch-Sequence": {sequence}}}
		if last {
			msg.Header.Set("Nats-Batch-Commit", "1")
		}
		return string(must(nc.RequestMsgWithContext(t.Context(), msg)).Data)
	}
}

const storedTwo = `{"stream":"REMIT_LEDGER","seq":2,"batch":"b","count":2}`

func TestBatchesAreCollectedInMemory(t *testing.T) {
	s, add := staged(t)
	add("1", false)
	if batches := must(filepath.Glob(filepath.Join(s.folder, innerFolder, "*", "msgs"))); len(batches) != 1 || len(must(os.ReadDir(s.folder))) != 1 || !s.linked.Load() {
		t.Errorf("the folder has %v", must(os.ReadDir(s.folder)))
	}
	if ack := add("2", true); ack != storedTwo {
		t.Error(ack)
	}
	add("3", false) // answered only once NATS has removed the batch
	s.stop()
	for _, path := range []string{s.link, s.folder} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left: %v", path, err)
		}
	}
}

func TestBatchesGoBackToTheDiskIfTheMemoryIsGone(t *testing.T) {
	s, add := staged(t)
	if err := errors.Join(os.RemoveAll(s.folder), os.MkdirAll(filepath.Join(s.folder, innerFolder), 0o777)); err != nil {
		t.Fatal(err)
	}
	if add("1", false); len(must(os.ReadDir(filepath.Join(s.folder, innerFolder)))) > 0 {
		t.Error("a batch went to another's folder of the same name")
	}
	s.watch(t.Context(), slog.New(slog.DiscardHandler))
	add("1", false)
	if ack := add("2", true); ack != storedTwo || s.linked.Load() {
		t.Error(ack)
	}
}
