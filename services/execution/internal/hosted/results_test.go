package hosted

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit/internal/base/turns"
)

func TestConversationsStayWithinTheRoomAndAllEnd(t *testing.T) {
	const conversations, calls, each = 100, 16, 256 << 10
	synctest.Test(t, func(t *testing.T) {
		room, answer := NewRoom(), make(chan struct{})
		var kept atomic.Int64
		var all sync.WaitGroup
		for range conversations {
			all.Go(func() {
				r := &results{Room: room, holder: turns.Holder{Namespace: "busy"}}
				defer r.leave()
				for range calls {
					if err := r.add(t.Context(), each); err != nil {
						t.Error(err)
					}
					kept.Add(each)
					time.Sleep(time.Second) // so that they grow in step
				}
				<-answer
			})
		}
		time.Sleep(time.Hour)
		if got := kept.Load(); got < roomBytes/2 || got > roomBytes+calls*each {
			t.Errorf("they keep %d MiB", got>>20)
		}
		close(answer)
		all.Wait()
		if !room.pool.Take(turns.Holder{}, roomBytes) {
			t.Error("room was not given back")
		}
	})
}
