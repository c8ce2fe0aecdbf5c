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

// waited is how long so many large steps in a row wait. None may fail.
func waited(ctx context.Context, t *testing.T, steps int) time.Duration {
	began := time.Now()
	for range steps {
		done, err := turns.Compute(ctx, large)
		if done(); err != nil {
			t.Fatal(err)
		}
	}
	return time.Since(began)
}

func TestEveryTurnLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, red, _ := occupied(t, turns.Compute); waited(red, t, 1) != time.Second {
			t.Error("a long computation kept its turn")
		}
		if _, red, _ := occupied(t, turns.Transfer); waited(red, t, 1) != 40*large*time.Nanosecond {
			t.Error("a slow transfer kept its turn")
		}
		largest := func(ctx context.Context, _ int) (func(), error) { return turns.Transfer(ctx, 64*large) }
		if _, red, _ := occupied(t, largest); waited(red, t, 1) != 200*time.Millisecond {
			t.Error("the largest transfer keeps its turn for long")
		}
	})
}

func TestTheLargestWorkKeepsItsTurnAndWaitsLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, red, _ := occupied(t, func(ctx context.Context, _ int) (func(), error) { return turns.Compute(ctx, 64*large) })
		if got := waited(red, t, 4); got != 6*time.Second {
			t.Errorf("it kept its turn for %s", got)
		}
		cores, began := turns.NewCores(), time.Now()
		cores.Fill("red")
		if _, err := turns.Transfer(cores.For(t.Context(), "red"), 64*large); err != nil || time.Since(began) != 6*time.Second {
			t.Errorf("it waited %s, %v", time.Since(began), err)
		}
	})
}

func TestAWaiterGoesOnWithoutATurn(t *testing.T) {
	for name, c := range map[string]struct {
		deadline, until time.Duration
		steps           int
		least, most     time.Duration
	}{
		"with no deadline":           {steps: 1, least: 2 * time.Second, most: 2 * time.Second},
		"with a far deadline":        {deadline: time.Hour, steps: 1, least: 2 * time.Second, most: 2 * time.Second},
		"with a near deadline":       {deadline: 5 * time.Second, steps: 1, least: time.Second, most: time.Second},
		"in the last second":         {deadline: time.Second, steps: 1},
		"many times, by a deadline":  {deadline: 10 * time.Second, steps: 100, least: 8 * time.Second, most: 9 * time.Second},
		"many times, holding up one": {until: 3 * time.Second, steps: 100, least: 3 * time.Second, most: 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cores := turns.NewCores()
				cores.Fill("red")
				red := cores.For(t.Context(), "red")
				if c.deadline > 0 {
					var cancel context.CancelFunc
					red, cancel = context.WithTimeout(red, c.deadline)
					defer cancel()
				}
				if c.until > 0 {
					until := time.Now().Add(c.until)
					red = turns.While(red, func() bool { return time.Now().Before(until) })
				}
				if got := waited(red, t, c.steps); got < c.least || got > c.most || cores.Taken() != 0 {
					t.Errorf("it waited %s, and took %d turns", got, cores.Taken())
				}
			})
		})
	}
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
