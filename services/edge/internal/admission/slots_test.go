package admission

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit/internal/base/turns"
)

func TestAKeptSlotIsFreedOnce(t *testing.T) {
	for _, held := range []time.Duration{time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			class, p := turns.NewPool(1), &slot{}
			a, b := turns.Holder{Member: "a"}, turns.Holder{Member: "b"}
			if err := p.take(class, a); err != nil {
				t.Fatal(err)
			}
			release := p.keepFor(time.Minute)
			p.release()
			time.Sleep(held)
			if free := class.Take(b, 1); free != (held > time.Minute) {
				t.Fatalf("after %s, free is %v", held, free)
			} else if free {
				class.Release(b, 1)
			}
			if release(); !class.Take(a, 1) || class.Take(b, 1) {
				t.Errorf("after %s, there is not just one slot free", held)
			}
		})
	}
}

func TestANamespacesLargeRequestsAreParsedInTurn(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	cores := turns.NewCores()
	impatient, leave := context.WithCancel(t.Context())
	leave()
	parse := func(namespace string, bytes int, work func() error) error {
		r := &Request{ctx: cores.For(impatient, namespace), reservation: reservation{bytes: bytes}}
		return r.Parse(work)
	}
	nothing := func() error { return nil }
	err := parse("red", 1<<20, func() error {
		if parse("red", 1<<20, nothing) == nil {
			t.Error("a second large request did not wait")
		}
		return errors.Join(parse("red", 0, nothing), parse("blue", 1<<20, nothing))
	})
	if err != nil {
		t.Error(err)
	}
}
