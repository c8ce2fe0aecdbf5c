package cli

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestOnlyAHeapOfPayloadsIsCollectedSooner(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 100}, {130, 10, 100}, {900, 400, 100}, {500, 29, 50}, {5000, 10, 25}} {
		if got := gcPercent(c.live<<20, c.scanned<<20, 96<<20); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	defer paceHeap(1)()
	payloads, percent := make([]byte, 512<<20), []metrics.Sample{{Name: "/gc/gogc:percent"}}
	defer runtime.KeepAlive(payloads)
	for range 1000 {
		runtime.GC()
		if metrics.Read(percent); percent[0].Value.Uint64() < 100 {
			return
		}
	}
	t.Error("a heap of payloads may still double")
}
