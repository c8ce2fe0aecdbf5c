package turns

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

var ada, bob, eve = Holder{"red", "ada"}, Holder{"red", "bob"}, Holder{"blue", "eve"}

func fill(p *Pool, h Holder) (taken int) {
	for p.Take(h, 1) {
		taken++
	}
	return taken
}

func TestAHolderAndItsNamespaceLeaveRoom(t *testing.T) {
	p := NewPool(100)
	if got := []int{fill(p, ada), fill(p, bob), fill(p, eve)}; !slices.Equal(got, []int{80, 10, 8}) {
		t.Errorf("they took %v", got)
	}
	if p := NewPool(100); !p.Take(ada, 500) || p.Take(eve, 1) {
		t.Error("what comes alone must be taken, and counted")
	}
}

// queue has holders wait one after another, and gives those that have been served.
func queue(ctx context.Context, p *Pool, amount int, holders ...Holder) <-chan Holder {
	served := make(chan Holder, len(holders))
	for _, h := range holders {
		go func() {
			if p.Wait(ctx, h, amount) == nil {
				served <- h
			}
		}()
		synctest.Wait()
	}
	return served
}

func TestHoldersThatWaitTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, last := NewPool(1), ada
		p.Take(last, 1)
		gone, leave := context.WithCancel(t.Context())
		queue(gone, p, 1, bob)
		served := queue(t.Context(), p, 1, ada, ada, ada, eve, eve)
		leave()
		synctest.Wait()
		for i, want := range []Holder{ada, eve, ada, eve, ada} {
			if p.Release(last, 1); <-served != want {
				t.Fatalf("turn %d was not %v's", i, want)
			}
			last = want
		}
		if p.Release(last, 1); p.total+len(p.byHolder)+len(p.byNamespace)+p.waiting.Len() != 0 {
			t.Error("something is still held")
		}
	})
}

func TestSmallAmountsDoNotStarveALargeOne(t *testing.T) {
	for _, other := range []Holder{bob, eve} {
		synctest.Test(t, func(t *testing.T) {
			p := NewPool(10)
			fill(p, ada)
			large := queue(t.Context(), p, 5, other)
			queue(t.Context(), p, 1, slices.Repeat([]Holder{ada}, 20)...)
			for range 4 {
				p.Release(ada, 1)
			}
			if synctest.Wait(); len(large) == 0 {
				t.Errorf("%v still waits", other)
			}
		})
	}
}
