package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/testkit/archivetest"
)

// payloads stands in for the payload store.
type payloads struct {
	held []Message
	lost string
}

func (p *payloads) Messages(_ context.Context, after, through uint64) Messages {
	return listed(within(p.held, after, through))
}

func (p *payloads) Names(ctx context.Context, after, through uint64) Messages {
	return p.Messages(ctx, after, through)
}

func (p *payloads) Lost(_ context.Context, subject string, _ uint64) (bool, error) {
	return subject == p.lost, nil
}

func (p *payloads) add(first, last uint64) {
	for n := first; n <= last; n++ {
		p.held = append(p.held, Message{Sequence: n, Subject: fmt.Sprint("payload.", n), Data: fmt.Appendf(nil, "stored %d.", n)})
	}
}

func (p *payloads) mirror(ctx context.Context, a *Archive, last uint64) error {
	_, err := a.MirrorPayloads(ctx, p, Comparison{Copied: last, Last: func(context.Context) (uint64, error) { return last, nil }})
	return err
}

// gateway is all that a writer does, in steps that are each safe to repeat.
type gateway struct {
	store  payloads
	erased []uint64
	trim   Trim
	done   int
}

const gatewayEnd = 19

func (g *gateway) hide(m Message) (Message, error) {
	if slices.Contains(g.erased, m.Sequence) {
		m.Data, _ = split(m.Data)
	}
	return m, nil
}

func (g *gateway) ledger(after, through uint64) Messages {
	return hidden(listed(within(history("one", gatewayEnd), after, through)), g.hide)
}

func (g *gateway) run(ctx context.Context, a *Archive) error {
	follow := func(last uint64) func() error {
		return func() error {
			after, err := a.PayloadsEnd(ctx)
			if g.store.add(max(after, uint64(len(g.store.held)))+1, last); err == nil {
				_, err = a.CopyPayloads(ctx, &g.store, after, last)
			}
			return errors.Join(err, a.Append(ctx, 1, last, must(collect(g.ledger(0, last)))))
		}
	}
	index := func(through uint64) func() error {
		return func() error {
			trim, err := a.Index(ctx, g.trim, through)
			if err == nil && through > g.trim.GetThrough() {
				g.trim = trim
			}
			return err
		}
	}
	erase := func(sequences ...uint64) func() error {
		return func() error {
			g.erased = append(g.erased, sequences...)
			g.store.held = slices.DeleteFunc(g.store.held, func(m Message) bool { return slices.Contains(sequences, m.Sequence) })
			return errors.Join(a.Erase(ctx, sequences, g.hide), g.store.mirror(ctx, a, gatewayEnd))
		}
	}
	steps := []func() error{follow(4), follow(10), index(6), follow(gatewayEnd), erase(3, 18), index(17), erase(6, 15)}
	for g.done < len(steps) {
		step := g.done
		if err := steps[step](); err != nil {
			return err
		}
		g.done = max(g.done, step+1)
	}
	return nil
}

// verify looks at what readers get, and at every pack, whether or not a reader would use it.
func (g *gateway) verify(t *testing.T, a *Archive) {
	t.Helper()
	ctx, want := t.Context(), must(collect(g.ledger(0, gatewayEnd)))
	expect(t, a.Messages(ctx, 0, must(a.End(ctx))), want)
	expect(t, a.Payloads(ctx), g.store.held)
	expect(t, a.Subject(ctx, g.trim, "ledger.acme.run.1", 0), ofSubject(within(want, 0, 17), "ledger.acme.run.1"))
	for _, object := range must(a.list(ctx, "")) {
		_, _ = a.readPack(ctx, object.Key, func(m Message) error {
			if text := string(m.Data); slices.Contains(g.erased, m.Sequence) && (strings.Contains(text, "private") || strings.Contains(text, "stored")) {
				t.Errorf("%s still has the payload of message %d", object.Key, m.Sequence)
			}
			return nil
		})
	}
}

func faulty(dir string, at int64, fault archivetest.Fault) (*Archive, *archivetest.Bucket) {
	bucket := &archivetest.Bucket{Bucket: Folder(dir), At: at, Fault: fault}
	a := Over(bucket)
	a.span = small(dir).span
	return a, bucket
}

func TestEachWriteMayBeLostOrStoredDespiteAnError(t *testing.T) {
	for name, fault := range archivetest.Faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for at, struck := int64(1), true; struck && !t.Failed(); at++ {
				dir, g := t.TempDir(), &gateway{}
				a, bucket := faulty(dir, at, fault)
				if err := g.run(t.Context(), a); errors.Is(err, archivetest.ErrFault) {
					check(t, g.run(t.Context(), small(dir)))
				} else {
					check(t, err)
				}
				g.verify(t, small(dir))
				if struck = bucket.Struck(); !struck && at < 30 {
					t.Fatalf("only %d writes", at)
				}
			}
		})
	}
}

func TestAWriterMayPauseInEachWriteWhileAnotherDoesEverything(t *testing.T) {
	t.Parallel()
	for at, struck := int64(1), true; struck && !t.Failed(); at++ {
		ctx, dir, g := t.Context(), t.TempDir(), &gateway{}
		other := small(dir)
		a, bucket := faulty(dir, at, archivetest.Paused(func() {
			if err := g.run(ctx, other); err != nil {
				t.Errorf("during a pause at write %d: %v", at, err)
			}
		}))
		_ = g.run(ctx, a) // it may find that it has been overtaken
		check(t, errors.Join(other.EraseAgain(ctx, g.hide), g.store.mirror(ctx, other, gatewayEnd)))
		g.verify(t, other)
		if tails := must(other.numbers(ctx, tailsPrefix)); tails[0] != 17 {
			t.Errorf("after a pause at write %d, tails are left: %v", at, tails)
		}
		struck = bucket.Struck()
	}
}

func TestOfTwoLedgersThatRaceOnlyOneIsStored(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	ours, theirs := history("one", 12), history("two", 12)
	a, _ := faulty(dir, 1, archivetest.Paused(func() { check(t, small(dir).Append(ctx, 1, 3, ours[:3])) }))
	if err := a.Append(ctx, 1, 12, theirs); !errors.Is(err, ErrForked) {
		t.Fatalf("got %v", err)
	}
	if err := a.Append(ctx, 5, 5, ours[4:5]); err == nil {
		t.Error("a gap was stored")
	}
	expect(t, a.Messages(ctx, 0, must(a.End(ctx))), ours[:3])
}

func TestDamageIsNamedAndNeverGivesAWrongAnswer(t *testing.T) {
	t.Parallel()
	ctx, dir, g, random := t.Context(), t.TempDir(), &gateway{}, rand.New(rand.NewPCG(3, 4))
	check(t, g.run(ctx, small(dir)))
	reads := func(a *Archive) []Messages {
		return []Messages{a.Messages(ctx, 0, gatewayEnd), a.Payloads(ctx), a.Subject(ctx, g.trim, "ledger.acme.run.2", 0)}
	}
	var want [][]Message
	for _, read := range reads(small(dir)) {
		want = append(want, must(collect(read)))
	}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(key, "erasures/") {
			return err
		}
		name := filepath.Join(dir, key)
		whole := must(os.ReadFile(name))
		for try := range 30 {
			harmed, at := slices.Clone(whole), random.IntN(len(whole))
			if harmed[at] ^= 1 << random.IntN(8); try%4 == 1 {
				harmed = whole[:at]
			}
			if check(t, os.WriteFile(name, harmed, 0o600)); try == 0 && !strings.HasPrefix(key, payloadsPrefix) { // only the ledger knows what payloads there are
				check(t, os.Remove(name))
			}
			for i, read := range reads(small(dir)) {
				got, err := collect(read)
				if (err == nil && len(got) != len(want[i])) || len(got) > 0 && !reflect.DeepEqual(got, want[i][:len(got)]) || err != nil && !errors.Is(err, ErrDamaged) {
					t.Fatalf("with %s harmed at byte %d, read %d gives %d messages and %v", key, at, i, len(got), err)
				}
				if err != nil && try > 0 && !strings.Contains(err.Error(), key) {
					t.Fatalf("%q does not name %s", err, key)
				}
			}
		}
		return os.WriteFile(name, whole, 0o600)
	}))
}

func TestASegmentIsMendedFromTheLedger(t *testing.T) {
	ctx, dir, g := t.Context(), t.TempDir(), &gateway{}
	a := small(dir)
	check(t, g.run(ctx, a))
	check(t, os.Truncate(filepath.Join(dir, a.segmentOf(9).key(commitsExt)), 20))
	_, err := collect(a.Messages(ctx, 0, gatewayEnd))
	damage, ok := errors.AsType[*Damage](err)
	if !ok || damage.First != 9 || damage.Last != 16 {
		t.Fatalf("got %#v", err)
	}
	check(t, a.Mend(ctx, damage.First, g.ledger))
	g.verify(t, a)
}

func TestTheCopyFollowsAStoreThatIsRenumberedAndKeepsWhatIsLost(t *testing.T) {
	ctx, a, store := t.Context(), small(t.TempDir()), &payloads{lost: "payload.30"}
	store.add(20, 30)
	must(a.CopyPayloads(ctx, store, 0, 30))
	lost := store.held[10]
	store.held = store.held[:10]
	for i := range store.held {
		store.held[i].Sequence -= 19
	}
	check(t, store.mirror(ctx, a, 10))
	expect(t, a.Payloads(ctx), append(store.held, lost))
}

func TestAnOlderIndexOutlivesItsReadersAndThenGoes(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	a, all := small(dir), history("one", 40)
	check(t, a.Append(ctx, 1, 40, all))
	oldest := must(a.Index(ctx, nil, 10))
	newest := must(a.Index(ctx, must(a.Index(ctx, oldest, 20)), 40))
	subject := all[0].Subject
	expect(t, small(dir).Subject(ctx, oldest, subject, 0), ofSubject(within(all, 0, 10), subject))
	must(a.retire(ctx, newest, must(a.manifest(ctx, newest)), time.Now().Add(retiredFor)))
	if _, err := collect(small(dir).Subject(ctx, oldest, subject, 0)); !errors.Is(err, errMissing) {
		t.Errorf("the oldest index is still there: %v", err)
	}
	expect(t, small(dir).Subject(ctx, newest, subject, 0), ofSubject(all, subject))
}
