package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapBytes is how much more garbage each service may make between two collections.
const heapBytes = 16 << 20

// paceHeap spaces out garbage collections until release is called, unless GOGC or GOMEMLIMIT is set. A gateway has a small
// live heap and makes much garbage, so it would otherwise collect many times a second. Unlike a higher GOGC,
// a ballast costs the same however large the heap grows.
func paceHeap(services int) (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast := make([]byte, services*heapBytes) // never touched, so never resident
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer runtime.KeepAlive(ballast)
		defer debug.SetGCPercent(100)
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		for percent := 100; awaitCollection(ctx); {
			metrics.Read(heap)
			if next := gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64(), uint64(len(ballast))); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
	return stop
}

// gcPercent keeps large payloads from doubling the heap. They hold no pointers, so collecting more often costs little.
func gcPercent(live, scanned, ballast uint64) int {
	return int(min(max(200*(scanned+ballast)/max(live, 1), 25), 100))
}

func awaitCollection(ctx context.Context) bool {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, collected)
	select {
	case <-collected:
		return true
	case <-ctx.Done():
		return false
	}
}
