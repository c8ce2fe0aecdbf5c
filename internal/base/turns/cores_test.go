package turns_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit/internal/base/turns"
)

const large = 1 << 20

// occupied gives cores in which red has taken all its turns.
func occupied(t *testing.T, take func(context.Context, int) (func(), error)) (cores *turns.Cores, red context.Context, done func()) {
	cores = turns.NewCores()
	red = cores.For(t.Context(), "red")
	for range turns.HalfOfCores() {
		done, _ = take(red, large)
	}
	return cores, red, done
}

func TestOnlyANamespacesOwnLargeWorkWaitsForIt(t *testing.T) {
	cores, red, done := occupied(t, turns.Compute)
	waits := func(ctx context.Context, bytes int) bool {
		impatient, leave := context.WithCancel(ctx)
		leave()
		_, err := turns.Compute(impatient, bytes)
		return err != nil
	}
	if !waits(red, turns.SmallBytes+1) {
		t.Error("large work past the share did not wait")
	}
	if waits(red, turns.SmallBytes) || waits(cores.For(t.Context(), "blue"), large) || waits(t.Context(), large) {
		t.Error("small work, another namespace's or nobody's waited")
	}
	done()
	done()
	if waits(red, large) || !waits(red, large) {
		t.Error("done must free just one turn, however often it is called")
	}
}

func TestOnlyATransfersTurnLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(red context.Context) time.Duration {
			patient, leave := context.WithTimeout(red, time.Hour)
			defer leave()
			began := time.Now()
			_, _ = turns.Compute(patient, large)
			return time.Since(began)
		}
		if _, red, _ := occupied(t, turns.Compute); wait(red) != time.Hour {
			t.Error("a computation lost its turn")
		}
		if _, red, _ := occupied(t, turns.Transfer); wait(red) != turns.TransferTime(large) {
			t.Error("a slow transfer kept its turn")
		}
		if turns.TransferTime(64*large) >= time.Second {
			t.Error("the largest transfer keeps its turn for long")
		}
	})
}

func TestAWaiterThatLeavesGivesUpItsPlace(t *testing.T) {
	gate, errLeft := turns.Gate{Each: 1, All: 1}, errors.New("it left")
	gate.Wait("red")
	impatient, leave := context.WithCancelCause(t.Context())
	leave(errLeft)
	if err := gate.Await(impatient, "red"); !errors.Is(err, errLeft) {
		t.Fatalf("got %v", err)
	}
	begun := false
	gate.Enter("red", func() { begun = true })
	if gate.Leave("red"); !begun {
		t.Error("the turn went to the waiter that had left")
	}
}
