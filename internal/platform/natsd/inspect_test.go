package natsd_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/platform/natsd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, store string) (jetstream.JetStream, func()) {
	server := must(natsd.Start(natsd.Options(store)))
	nc := must(server.Dial("test"))
	stop := func() { nc.Close(); server.Stop() }
	t.Cleanup(stop)
	return must(jetstream.New(nc)), stop
}

// written has NATS store five messages, erase the second, and deliver one to a consumer. So these tests fail if a new NATS changes its files.
func written(t *testing.T) (store, dir, block string) {
	store = t.TempDir()
	js, stop := open(t, store)
	stream := must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}}))
	for i := range 5 {
		must(js.PublishMsg(t.Context(), &nats.Msg{Subject: fmt.Sprint("s.", i+1), Header: nats.Header{"A": {"b"}}, Data: []byte("data")}))
		if i == 2 {
			must(0, stream.SecureDeleteMsg(t.Context(), 2))
		}
	}
	must(must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "c"})).Next())
	stop()
	dir = filepath.Join(natsd.StreamsFolder(store, "$G"), "S")
	return store, dir, filepath.Join(dir, "msgs", "1.blk")
}

func inspect(dir string) (stream *natsd.Stream, seen []string) {
	stream = must(natsd.Inspect(dir, func(r natsd.Record) { seen = append(seen, fmt.Sprintf("%d %s %s", r.Sequence, r.Subject, r.Data)) }))
	return stream, seen
}

func TestEveryFlipCostsOneMessageAtMostAndNoneLooksTorn(t *testing.T) {
	_, dir, block := written(t)
	stream, whole := inspect(dir)
	if !slices.Equal(whole, []string{"1 s.1 data", "3 s.3 data", "4 s.4 data", "5 s.5 data"}) || len(stream.Flaws) > 0 || stream.Indexed != 5 {
		t.Fatalf("saw %q in %+v", whole, stream)
	}
	data := must(os.ReadFile(block))
	for at := range data {
		flipped := slices.Clone(data)
		flipped[at] ^= 1 << (at % 8)
		must(0, os.WriteFile(block, flipped, 0o600))
		stream, seen := inspect(dir)
		if len(seen) < 3 || slices.ContainsFunc(seen, func(s string) bool { return !slices.Contains(whole, s) }) ||
			len(seen) == 3 && (len(stream.Flaws) != 1 || stream.Flaws[0].Kind != natsd.BadRecords) {
			t.Fatalf("byte %d: saw %q, with %+v", at, seen, stream.Flaws)
		}
	}
}

func TestEveryUnfinishedWriteIsTorn(t *testing.T) {
	_, dir, block := written(t)
	data := must(os.ReadFile(block))
	first := data[:data[0]]
	for n := 1; n <= len(first)-8; n++ {
		for _, zeros := range []int{0, len(first) - n} { // a power cut may leave the file's new length
			must(0, os.WriteFile(block, slices.Concat(data, first[:n], make([]byte, zeros)), 0o600))
			if stream, _ := inspect(dir); len(stream.Flaws) != 1 || stream.Flaws[0].Kind != natsd.TornWrite {
				t.Fatalf("%d bytes and %d zeros: %+v", n, zeros, stream.Flaws)
			}
		}
	}
}

func TestMendingKeepsWhatFollowsTheDamageAndTheLastSequence(t *testing.T) {
	store, dir, block := written(t)
	data := must(os.ReadFile(block))
	data[30] ^= 1
	must(0, os.WriteFile(block, data[:len(data)-3], 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "obs", "c", "meta.inf"), []byte(`{"unknown": 1}`), 0o600))
	must(0, os.Remove(filepath.Join(dir, "meta.sum")))
	found, _ := inspect(dir)
	must(0, found.Mend(&jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}}))

	js, _ := open(t, store)
	if state := must(js.Stream(t.Context(), "S")).CachedInfo().State; state.Msgs != 2 || state.FirstSeq != 3 || state.LastSeq != 5 {
		t.Errorf("the stream has %+v", state)
	}
}
