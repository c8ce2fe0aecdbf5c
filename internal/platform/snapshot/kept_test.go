package snapshot_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
)

func TestKeptCommitsAreReadFromDiskAndMemory(t *testing.T) {
	w := newWorld(t)
	w.history()
	w.add("tool.t", "old call", &ledgerv1.Event{})
	w.add("tool.t", "new call", &ledgerv1.Event{})
	w.add("run.live", "progress", &ledgerv1.Event{})
	r := w.start()
	check := func() {
		t.Helper()
		for _, c := range []struct {
			topic string
			after uint64
			whole bool
			want  []string
		}{
			{"run.live", 0, true, []string{"live", "progress"}},
			{"run.live", 2, true, []string{"progress"}},
			{"run.live", 9, true, nil},
			{"run.done", 0, false, nil},
			{"tool.t", 0, false, []string{"new call"}},
			{"tool.t", 5, true, nil},
		} {
			commits, whole, err := r.Snapshot.Kept(ledger.Subject("team", c.topic), c.after)
			if got := causes(commits...); err != nil || whole != c.whole || !slices.Equal(got, c.want) {
				t.Errorf("%s after %d: %q, whole: %v, %v", c.topic, c.after, got, whole, err)
			}
		}
		for sequence, want := range map[uint64][]string{1: nil, 2: {"live"}, 4: nil, 6: {"progress"}} {
			if commit, err := r.Snapshot.KeptAt(sequence); err != nil || !slices.Equal(causes(commit), want) {
				t.Errorf("at %d: %q, %v", sequence, causes(commit), err)
			}
		}
	}
	check()
	w.must(errors.Join(r.Snapshot.SaveNow(t.Context())))
	check()

	w.write("state", bytes.ReplaceAll(w.read("state"), []byte("run.live"), []byte("run.evil")))
	if commits, _, err := r.Snapshot.Kept(ledger.Subject("team", "run.live"), 0); err == nil {
		t.Errorf("a damaged snapshot gave %q", causes(commits...))
	}
	w.add("flow.f", "flow", &ledgerv1.Event{})
	_, err := r.Ledger.Sync(t.Context())
	w.must(errors.Join(err, errors.Join(r.Snapshot.SaveNow(t.Context()))))
	check() // the next one took them from the ledger
}

func TestAHeldCallIsKeptUntilItExpires(t *testing.T) {
	w := newWorld(t)
	for id, lasts := range map[string]time.Duration{"pending": time.Hour, "expired": -time.Hour} {
		held := &ledgerv1.CallHeld{ApprovalId: id, ExpiresAt: timestamppb.New(time.Now().Add(lasts))}
		w.add("tool.held", id, &ledgerv1.Event{Body: &ledgerv1.Event_CallHeld{CallHeld: held}})
		w.add("tool.held", id+" decided", &ledgerv1.Event{Body: &ledgerv1.Event_CallDecided{CallDecided: &ledgerv1.CallDecided{ApprovalId: id}}})
	}
	for range 2 { // the second time from a snapshot
		w.add("tool.held", "last", &ledgerv1.Event{})
		w.start().Stop()
		w.expect("pending", "pending decided", "last")
	}
}

func TestAnEntityThatIsGoneIsDroppedAndAPersonIsNot(t *testing.T) {
	w := newWorld(t)
	for _, entity := range []*ledgerv1.Entity{{Id: "agent"}, {Id: "person", Issuer: "https://id.example"}} {
		registered := &ledgerv1.EntityRegistered{GrantId: entity.Id, Entity: entity}
		w.add("authority", entity.Id, &ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{EntityRegistered: registered}})
		w.add("authority", entity.Id+" goes", &ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: entity.Id}}})
	}
	w.add("authority", "head", &ledgerv1.Event{})
	w.start().Stop()
	w.expect("person", "person goes", "head")
}
