package tools

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/remit/remit/internal/platform/config"
)

func TestLargeResultsAreReadInTurn(t *testing.T) {
	for size, atOnce := range map[int]int64{256 << 10: 20, 1 << 20: 8, 5 << 20: 2} {
		synctest.Test(t, func(t *testing.T) {
			r, c := newRoom(config.Limits{}), &call{namespace: "red", entry: &entry{server: &server{Name: "up"}}}
			var read atomic.Int64
			finish := make(chan struct{})
			for range 20 {
				go func() {
					ctx, end := context.WithCancel(t.Context())
					defer end()
					if r.reading(ctx, c)(ctx, size) == nil {
						read.Add(1)
						<-finish
					}
				}()
			}
			if synctest.Wait(); read.Load() != atOnce {
				t.Errorf("%d results of %d bytes are read at once, want %d", read.Load(), size, atOnce)
			}
			close(finish)
			if synctest.Wait(); read.Load() != 20 {
				t.Errorf("only %d results of %d bytes were ever read", read.Load(), size)
			}
		})
	}
}
