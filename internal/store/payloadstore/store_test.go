package payloadstore_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/testkit/servicetest"
)

func TestALargePayloadComesBackWhole(t *testing.T) {
	m := servicetest.New(t)
	blob := payload.Seal("run_a", bytes.Repeat([]byte("0123456"), 300_000), nil)
	if attached, err := m.Payloads.Save(t.Context(), blob); err != nil || len(attached) != 0 {
		t.Fatalf("attached %d, %v", len(attached), err)
	}
	if got, err := m.Payloads.Load(t.Context(), blob.Ref, nil); err != nil || !bytes.Equal(got, blob.Data) {
		t.Fatalf("loaded %d bytes, %v", len(got), err)
	}
}

func TestAnExpiringDigestCannotBeGuessed(t *testing.T) {
	later := timestamppb.New(time.Now().Add(time.Hour))
	a, b := payload.Seal("run_a", []byte("yes"), later), payload.Seal("run_a", []byte("yes"), later)
	if bytes.Equal(a.Ref.Digest, b.Ref.Digest) || payload.Inline(a.Ref) {
		t.Fatalf("sealed as %v and %v", a.Ref, b.Ref)
	}
}

func TestReadersRefuseAnExpiredPayloadBeforeItIsErased(t *testing.T) {
	m := servicetest.New(t)
	blob := payload.Seal("run_a", []byte("private"), timestamppb.New(time.Now().Add(time.Hour)))
	if _, err := m.Payloads.Save(t.Context(), blob); err != nil {
		t.Fatal(err)
	}
	blob.Ref.ExpiresAt = timestamppb.Now()
	if _, err := m.Payloads.Load(t.Context(), blob.Ref, nil); !errors.Is(err, fault.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

func TestEraseRemovesOneFoldersBytesFromTheDisk(t *testing.T) {
	m := servicetest.New(t)
	later := timestamppb.New(time.Now().Add(time.Hour))
	first, kept, last := payload.Seal("run_a", []byte("private-1"), later), payload.Seal("run_b", []byte("kept-2"), later), payload.Seal("run_a", []byte("private-3"), later)
	if _, err := m.Payloads.Save(t.Context(), first, kept, last); err != nil {
		t.Fatal(err)
	}
	if err := m.Payloads.Erase(t.Context(), "run_a"); err != nil {
		t.Fatal(err)
	}
	if got, err := m.Payloads.Load(t.Context(), kept.Ref, nil); err != nil || string(got) != "kept-2" {
		t.Fatalf("the other folder holds %q, %v", got, err)
	}
	var disk []byte
	err := filepath.WalkDir(m.NATS.StoreDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path)
			disk = append(disk, data...)
		}
		return err
	})
	if err != nil || bytes.Contains(disk, []byte("private-")) || !bytes.Contains(disk, []byte("kept-2")) {
		t.Fatalf("erased bytes on disk: %t; kept bytes: %t; %v", bytes.Contains(disk, []byte("private-")), bytes.Contains(disk, []byte("kept-2")), err)
	}
}

func TestReplicasMayEraseOneFolderAtOnce(t *testing.T) {
	m := servicetest.New(t)
	for range 30 {
		if _, err := m.Payloads.Save(t.Context(), payload.Seal("run_a", []byte("private"), timestamppb.New(time.Now().Add(time.Hour)))); err != nil {
			t.Fatal(err)
		}
	}
	results := make(chan error, 4)
	for range cap(results) {
		go func() { results <- m.Payloads.Erase(t.Context(), "run_a") }()
	}
	for range cap(results) {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyLargeChunksWaitForThoseOnTheirWay(t *testing.T) {
	m := servicetest.New(t)
	save := func(ctx context.Context, size int) error {
		_, err := m.Payloads.Save(ctx, payload.Seal("run_a", make([]byte, size), nil))
		return err
	}
	if err := save(t.Context(), 600<<10); err != nil || !m.Payloads.FillSending() {
		t.Fatalf("a stored payload has kept its room, or failed: %v", err)
	}
	if err := save(t.Context(), 60<<10); err != nil {
		t.Error(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := save(brief, 70<<10); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a large chunk did not wait: %v", err)
	}
}
