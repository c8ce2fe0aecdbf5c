package archive

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

var (
	scale       = flag.Uint64("commits", 5000, "how many commits TestScale stores, five to a subject")
	commitBytes = flag.Int("bytes", 1000, "the size of each one's body")
)

// scaleSubject has each run's five commits a hundred apart, as when a hundred runs are in progress.
func scaleSubject(sequence uint64) string {
	return fmt.Sprintf("ledger.acme.run.run_%024d", (sequence-1)/500*100+(sequence-1)%100)
}

// TestScale logs rates and the live heap. A fifth of a body is random, and its inline payload is a tenth as large.
func TestScale(t *testing.T) {
	ctx, a, random, end := t.Context(), Over(Folder(t.TempDir())), rand.NewChaCha8([32]byte{}), *scale/500*500
	var peak uint64
	sample := func() {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		peak = max(peak, stats.HeapAlloc)
	}
	measure := func(what string, count uint64, do func()) {
		began := time.Now()
		peak = 0
		do()
		sample()
		t.Logf("%-16s %9.0f a second, live heap %3d MiB", what, float64(count)/time.Since(began).Seconds(), peak>>20)
		if peak > 96<<20 {
			t.Errorf("%s needs too much memory", what)
		}
	}
	var trim Trim
	measure("append", end, func() {
		for first := uint64(1); first <= end; first += 4096 {
			var batch []Message
			for n := first; n <= min(end, first+4095); n++ {
				body := slices.Repeat([]byte("one event "), *commitBytes/10)
				_, _ = random.Read(body[:len(body)/5])
				data := must(proto.Marshal(&ledgerv1.Record{Body: body, Attachments: []*ledgerv1.Attachment{{Data: body[:len(body)/10]}}}))
				batch = append(batch, Message{Sequence: n, Subject: scaleSubject(n), Data: data})
			}
			check(t, a.Append(ctx, first, batch[len(batch)-1].Sequence, batch))
		}
	})
	measure("index", end, func() {
		for step := uint64(1); step <= 20; step++ {
			trim = must(a.Index(ctx, trim, end*step/20))
			sample()
		}
	})
	measure("read in bulk", end, func() {
		next := uint64(1)
		for m, err := range a.Messages(ctx, 0, end) {
			if next++; err != nil || m.Sequence != next-1 {
				t.Fatalf("got message %d and %v in place of %d", m.Sequence, err, next-1)
			}
			if next%(end/10) == 0 {
				sample()
			}
		}
		if next != end+1 {
			t.Fatalf("it stopped at %d", next)
		}
	})
	for what, commits := range map[string]int{"present subject": 5, "absent subject": 0} {
		measure(what, 100, func() {
			for range 100 {
				subject := scaleSubject(1+random.Uint64()%end) + "x"[:1-commits/5]
				if got := must(collect(a.Subject(ctx, trim, subject, 0))); len(got) != commits {
					t.Fatalf("%s has %d commits", subject, len(got))
				}
			}
		})
	}
	sizes := map[string]int64{}
	for _, prefix := range []string{segmentsPrefix, indexPrefix} {
		for _, object := range must(a.list(ctx, prefix)) {
			sizes[prefix] += object.Size
		}
	}
	t.Logf("%d index files; bytes stored: %v", len(must(a.manifest(ctx, trim)).Files), sizes)
}
