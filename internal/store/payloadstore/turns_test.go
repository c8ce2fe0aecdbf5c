package payloadstore_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/testkit/servicetest"
)

func TestALargePayloadTakesATurnEachWay(t *testing.T) {
	m, cores := servicetest.New(t), turns.NewCores()
	red, blob := cores.For(t.Context(), "red"), payload.Seal("run_a", bytes.Repeat([]byte("x"), 1<<20), nil)
	if _, err := m.Payloads.Save(red, blob); err != nil || cores.Taken() != 1 {
		t.Fatalf("saving took %d turns, %v", cores.Taken(), err)
	}
	if _, err := m.Payloads.Load(red, blob.Ref, nil); err != nil || cores.Taken() != 2 {
		t.Fatalf("saving and loading took %d turns, %v", cores.Taken(), err)
	}
}

func TestAPayloadThatGetsNoTurnIsStillSavedInTime(t *testing.T) {
	m, blob := servicetest.New(t), payload.Seal("run_a", bytes.Repeat([]byte("x"), 100<<10), nil)
	red, stop := context.WithTimeout(turns.NewCores().For(t.Context(), "red"), 3*time.Second)
	defer stop()
	for range turns.HalfOfCores() {
		_, _ = turns.Compute(red, len(blob.Data))
	}
	if _, err := m.Payloads.Save(red, blob); err != nil {
		t.Fatal(err)
	}
}
