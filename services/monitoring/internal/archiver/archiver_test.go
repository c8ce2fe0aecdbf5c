package archiver

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/testkit/archivetest"
)

func (w *world) wantErased(text string) {
	w.t.Helper()
	w.wantCopy()
	if w.holds(text) || !w.holds("kept-small") || !w.holds("kept-large") {
		w.t.Fatalf("the archive has %q, or has lost what is kept", text)
	}
	if owed := must(w.archiver().Archive.Owed(w.t.Context())); len(owed) > 0 {
		w.t.Fatalf("erasures are still owed: %v", owed)
	}
}

func TestNoFailedWriteLosesOrKeepsAnything(t *testing.T) {
	for name, fault := range archivetest.Faults {
		for _, crash := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w := start(t)
				w.run("kept", nil)
				for at, struck := int64(1), true; struck; at++ {
					w.dir = t.TempDir()
					bucket := &archivetest.Bucket{Bucket: archive.Folder(w.dir), At: at, Fault: fault}
					a := w.archiverOver(bucket)
					round := func() {
						if err := w.round(a); errors.Is(err, archivetest.ErrFault) {
							if crash {
								a = w.archiver()
							}
							w.check(w.round(a))
						} else {
							w.check(err)
						}
					}
					secret := w.run("secret", nil)
					if round(); !w.holds("secret-small") || !w.holds("secret-large") {
						t.Fatalf("with a fault at write %d, the run was not archived", at)
					}
					w.erase(secret)
					round()
					round()
					w.wantErased("secret")
					struck = bucket.Struck() && at < 16 // each erased run adds writes to later turns
				}
			})
		}
	}
}

// The replica is paused in each of its writes in turn, while another archives the same, and erases it.
func TestAPausedReplicaBringsNothingBackForGood(t *testing.T) {
	t.Parallel()
	cameBack := 0
	for at, struck := int64(1), true; struck; at++ {
		w := start(t)
		w.run("kept", nil)
		first, second := w.run("first", nil), w.run("second", nil)
		other := w.archiver()
		bucket := &archivetest.Bucket{Bucket: archive.Folder(w.dir), At: at, Fault: archivetest.Paused(func() {
			w.check(w.round(other))
			w.erase(second)
			w.check(errors.Join(w.round(other), w.round(other)))
		})}
		paused := w.archiverOver(bucket)
		w.check(w.round(paused))
		w.erase(first)
		w.check(errors.Join(w.round(paused), w.round(paused)))
		if struck = bucket.Struck(); !struck {
			break
		}
		if w.holds("second") {
			cameBack++
		}
		paused.late.Store(true) // as it is by a pause of over lateAfter
		w.check(errors.Join(w.round(paused), w.round(paused)))
		w.wantErased("first")
		w.wantErased("second")
	}
	if cameBack == 0 {
		t.Error("no pause brought anything back, even for a while, so this tests nothing")
	}
}

func TestAnotherLedgerIsRefusedAndWritesNothing(t *testing.T) {
	t.Parallel()
	ours := start(t)
	ours.run("kept", nil)
	ours.run("kept", nil)
	ours.check(ours.round(ours.archiver()))
	theirs := start(t)
	theirs.dir = ours.dir
	a := theirs.archiver()
	for range 3 { // it is shorter, as long, and longer
		theirs.run("foreign", nil)
		if err := theirs.round(a); !errors.Is(err, archive.ErrForked) || !a.forked.Load() {
			t.Fatalf("got %v", err)
		}
		if !errors.Is(a.erase(t.Context()), errNotYet) || !errors.Is(a.patrol(t.Context()), errNotYet) {
			t.Fatal("it goes on with its other work")
		}
	}
	ours.wantErased("foreign")
}

func TestWhatExpiresGoesAndWhatNATSLosesStays(t *testing.T) {
	t.Parallel()
	w, ctx := start(t), t.Context()
	a := w.archiver()
	lost, expiring := w.run("lost", nil), w.run("expiring", timestamppb.New(time.Now().Add(clockSkew)))
	due := payload.Retain(5*time.Second, "acme", "cal_due", time.Now())
	stray := payload.Seal(expiring.id, []byte("stray"), timestamppb.New(time.Now().Add(time.Hour)))
	must(w.Payloads.Save(ctx, due.Seal([]byte("retained")), stray))
	w.check(errors.Join(w.Payloads.WriteSlot(ctx, "con_a", 0, []byte("old token")), w.round(a)))
	gone := []string{"expiring-large", "retained", "stray", "old token"}
	for _, text := range gone {
		if !w.holds(text) {
			t.Fatalf("%q was not archived", text)
		}
	}
	w.check(w.Payloads.WriteSlot(ctx, "con_a", must(w.Payloads.ReadSlot(ctx, "con_a")).Revision, []byte("new token")))
	for _, folder := range []string{lost.id, expiring.id, due.Folder()} {
		w.check(w.Payloads.Erase(ctx, folder))
	}
	w.check(w.round(a))
	if i := slices.IndexFunc(gone, w.holds); i >= 0 || !w.holds("lost-large") || !w.holds("new token") || a.lost != 1 {
		t.Fatalf("text %d is still there, or the lost payload is not; %d count as lost", i, a.lost)
	}
	w.commit(lost, &ledgerv1.Event{Cause: "requested", Body: &ledgerv1.Event_PayloadDeleted{PayloadDeleted: &ledgerv1.PayloadDeleted{Id: lost.id}}})
	if w.check(w.round(a)); w.holds("lost-") {
		t.Fatal("a lost payload cannot be erased")
	}
}

func TestThePatrolWritesAgainWhatIsDamagedOrMissing(t *testing.T) {
	t.Parallel()
	w := start(t)
	a := w.archiver()
	for range 3 {
		w.run("kept", nil)
		w.check(w.round(a))
	}
	for _, harm := range []func(string) error{os.Remove, func(name string) error { return os.Truncate(name, 60) }} {
		for _, prefix := range []string{"tail", "payloads"} {
			names := must(filepath.Glob(filepath.Join(w.dir, prefix, "*")))
			w.check(harm(names[(len(names)-1)/2]))
			w.check(a.patrol(t.Context()))
			w.wantCopy()
		}
	}
}

func TestADamagedNewestTailIsWrittenAgainFromItsOwnLedgerAlone(t *testing.T) {
	t.Parallel()
	w, other := start(t), start(t)
	other.dir = w.dir
	for _, inTable := range []bool{true, false} {
		for range 3 {
			w.run("kept", nil)
			other.run("foreign", nil)
		}
		w.check(w.round(w.archiver()))
		newest := slices.Max(must(filepath.Glob(filepath.Join(w.dir, "tail", "*"))))
		data := must(os.ReadFile(newest))
		data[map[bool]int{true: len(data) - 1, false: 50}[inTable]]++
		w.check(os.WriteFile(newest, data, 0o600))

		if err := other.round(other.archiver()); !errors.Is(err, archive.ErrForked) {
			t.Errorf("another ledger got %v", err)
		}
		a, ctx := w.archiver(), t.Context()
		trim := &ledgerv1.LedgerTrimmed{Through: w.Ledger.Sequence()}
		if err := a.Archive.MendEnd(ctx, a.agree(ctx), trim, a.messages(ctx)); !errors.Is(err, archive.ErrDamaged) {
			t.Errorf("with the tail the only copy, mending gave %v", err)
		}
		if !slices.Equal(must(os.ReadFile(newest)), data) {
			t.Error("the tail was replaced")
		}
		w.check(w.round(a))
		w.wantCopy()
	}
}

func TestItCatchesUpAfterTheArchiveWasAway(t *testing.T) {
	t.Parallel()
	w := start(t)
	a := w.archiver()
	w.run("kept", nil)
	w.check(errors.Join(w.round(a), os.Rename(w.dir, w.dir+"-away")))
	current := a.current.Load()
	w.run("kept", nil)
	if err := w.round(a); err == nil || errors.Is(err, archive.ErrDamaged) || a.current.Load() != current {
		t.Fatalf("while it is away, a round gives %v, or the lag does not grow", err)
	}
	w.check(errors.Join(os.Rename(w.dir+"-away", w.dir), w.round(a)))
	w.wantCopy()
}
