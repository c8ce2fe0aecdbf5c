package archive

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// small opens a folder with short spans, so that a few messages cross many.
func small(dir string) *Archive {
	a := Over(Folder(dir))
	a.span = 8
	return a
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// history makes up a ledger. Every seventh message is a barrier, and every third has an inline payload.
func history(name string, last uint64) (messages []Message) {
	for n := uint64(1); n <= last; n++ {
		record := &ledgerv1.Record{Body: fmt.Appendf(nil, "%s %d", name, n)}
		if n%3 == 0 {
			record.Attachments = []*ledgerv1.Attachment{{Digest: []byte{byte(n)}, Data: fmt.Appendf(nil, "private %d", n)}}
		}
		if n%7 != 0 {
			messages = append(messages, Message{n, fmt.Sprint("ledger.acme.run.", n%5), strings.Repeat("t", int(n%2)), must(proto.Marshal(record))})
		}
	}
	return messages
}

func within(messages []Message, after, through uint64) []Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m Message) bool { return m.Sequence <= after || m.Sequence > through })
}

func collect(messages Messages) (all []Message, err error) {
	err = each(messages, func(m Message) error {
		all = append(all, m)
		return nil
	})
	return all, err
}

func expect(t testing.TB, messages Messages, want []Message) {
	t.Helper()
	got, err := collect(messages)
	check(t, err)
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Fatalf("got %d messages, want %d:\n%.5v\n%.5v", len(got), len(want), got[:min(len(got), 40)], want[:min(len(want), 40)])
	}
}

func ofSubject(messages []Message, subject string) []Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m Message) bool { return m.Subject != subject })
}

func TestEveryReadAgreesWithWhatWasAppended(t *testing.T) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	a, all := small(t.TempDir()+"/new"), history("one", 200)
	var trim Trim
	for end := uint64(0); end < 180; {
		from, to := end-random.Uint64N(min(end, 5)+1), end+1+random.Uint64N(20)
		check(t, a.Append(ctx, from+1, to, within(all, from, to)))
		if end = must(a.End(ctx)); end != to {
			t.Fatalf("it ends at %d, not %d", end, to)
		}
		after, through := random.Uint64N(end), random.Uint64N(end+1)
		expect(t, a.Messages(ctx, after, through), within(all, after, through))
		trim = must(a.Index(ctx, trim, end))
		for n := range 6 {
			subject := fmt.Sprint("ledger.acme.run.", n)
			expect(t, a.Subject(ctx, trim, subject, after), ofSubject(within(all, after, end), subject))
			expect(t, a.Subject(ctx, trim, fmt.Sprint("ledger.*.run.", n), after), ofSubject(within(all, after, end), subject))
			expect(t, a.Subject(ctx, trim, fmt.Sprint("ledger.other.run.", n), after), nil)
		}
	}
	for _, want := range within(all, 0, trim.Through) {
		if got := must(a.At(ctx, want.Sequence)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	if _, err := a.At(ctx, 7); err != ErrNoCommit || must(a.Last(ctx, 7)).Sequence != 6 { //nolint:errorlint // exactly that
		t.Errorf("a barrier gives %v", err)
	}
	if files := must(a.manifest(ctx, trim)).Files; len(files) > 4 {
		t.Errorf("the index has %d files", len(files))
	}
	if tails := must(a.numbers(ctx, tailsPrefix)); tails[0] < trim.Through-a.span {
		t.Errorf("tails are left: %v", tails)
	}
}
