package snapshot_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/testkit/servicetest"
)

func (w *world) dial() *nats.Conn {
	nc, err := w.NATS.Dial("test")
	w.must(err)
	w.t.Cleanup(nc.Close)
	return nc
}

func (w *world) js() jetstream.JetStream {
	js, err := jetstream.New(w.dial())
	w.must(err)
	return js
}

// shelf gives the messages of the replicas' shared snapshots, by subject.
func (w *world) shelf() map[string][]byte {
	stream, err := w.js().Stream(w.t.Context(), snapshot.Stream)
	w.must(err)
	info, err := stream.Info(w.t.Context(), jetstream.WithSubjectFilter(snapshot.Subjects("test")))
	w.must(err)
	messages := map[string][]byte{}
	for subject := range info.State.Subjects {
		msg, err := stream.GetLastMsgForSubject(w.t.Context(), subject)
		w.must(err)
		messages[subject] = msg.Data
	}
	return messages
}

func (w *world) put(subject string, data []byte) {
	_, err := w.js().Publish(w.t.Context(), subject, data)
	w.must(err)
}

func (w *world) covered(want uint64) {
	w.t.Helper()
	if got, err := snapshot.Covered(w.t.Context(), w.dial()); got != want || err != nil {
		w.t.Errorf("the snapshots cover %d, not %d: %v", got, want, err)
	}
}

// twoShared leaves a snapshot that shows "live" in the first slot, and one that shows "next" in the second.
func (w *world) twoShared() {
	w.history()
	w.end("live")
	w.begin("next", nil)
	w.start().Stop()
	w.emptyDisk()
}

var fromTheFirst = []string{"live", "live ends", "next"}

func TestANewReplicaStartsFromTheNewestSharedSnapshot(t *testing.T) {
	w := newWorld(t)
	w.twoShared()
	w.expect("next")
	w.alone = true
	w.expect("next") // it is now that replica's own too, with the blocks that it read
}

func TestABadSharedSnapshotIsNamedAndTheOneBeforeIsUsed(t *testing.T) {
	const head, part = "snapshot.test.2.head", "snapshot.test.2.0"
	for why, spoil := range map[string]func(*world){
		"it is damaged": func(w *world) { w.put(part, append([]byte{1}, w.shelf()[part][1:]...)) },
		"not the one that was signed": func(w *world) {
			w.put(part, w.shelf()["snapshot.test.1.0"]) // all of the first, which has one part where the second has two
			w.put("snapshot.test.2.1", nil)
		},
		"key did not sign it": func(w *world) {
			w.put(head, bytes.Replace(w.shelf()[head], []byte(`"sequence":5`), []byte(`"sequence":6`), 1))
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := newWorld(t)
			w.twoShared()
			spoil(w)
			w.expect(fromTheFirst...)
			w.logged("WARN", "snapshot.test.2", why)
			w.emptyDisk()
			w.expect("next") // the bad one has been replaced
		})
	}
}

func TestAnotherKeysSnapshotsAreRefused(t *testing.T) {
	w := newWorld(t)
	w.twoShared()
	w.key = "two"
	w.expect(w.causes...)
}

// A ledger that a restore took back is the same to a snapshot as another ledger: shorter, or with other commits.
func TestTheSnapshotsOfAnotherLedgerAreRefusedAndCoverNothing(t *testing.T) {
	for _, commits := range []int{2, 8} {
		t.Run(fmt.Sprint(commits), func(t *testing.T) {
			w, other := newWorld(t), another(t)
			other.twoShared()
			for range commits / 2 {
				run := fmt.Sprint("r", len(w.causes))
				w.begin(run, nil)
				w.end(run)
			}
			for subject, data := range other.shelf() {
				w.put(subject, data)
				w.put(strings.Replace(subject, ".test.", ".all.", 1), data)
			}
			w.covered(0)
			w.expect(w.causes...)
			w.logged("refused", "snapshot.test.2")
			w.emptyDisk()
			w.expect()
		})
	}
}

func TestAStaleCheckpointIsNotSkipped(t *testing.T) {
	w := newWorld(t)
	w.history()
	stale := w.Config
	w.emptyDisk()
	w.end("live")
	w.begin("next", nil)
	w.start().Stop()
	w.Config = stale
	w.write("state", nil)
	w.expect(fromTheFirst...)
	w.logged("snapshot.test.2", "newer than the newest checkpoint")
}

func TestAChangedFormatMeansReplay(t *testing.T) {
	w := another(t) // not in parallel, since it changes the table
	w.twoShared()
	w.expect("next")
	snapshot.Formats["tally"]++
	defer delete(snapshot.Formats, "tally")
	w.expect(w.causes...)
	w.logged("INFO", "format has changed", "tally=1")
	w.emptyDisk()
	w.expect("next")
}

func TestReplicasThatSaveAtOnceLeaveAFewGoodSnapshots(t *testing.T) {
	w := newWorld(t)
	w.history()
	replicas := []*replica{w.start(), w.start(), w.start()}
	for i := range 6 {
		w.add("tool.t", fmt.Sprint("call ", i), &ledgerv1.Event{})
		var saving sync.WaitGroup
		for _, r := range replicas {
			saving.Go(func() {
				_, err := r.Ledger.Sync(t.Context())
				if err := errors.Join(err, errors.Join(r.Snapshot.SaveNow(t.Context()))); err != nil {
					t.Error(err)
				}
			})
		}
		saving.Wait()
	}
	w.emptyDisk()
	w.expect("live", "call 5")
	heads := 0
	for subject := range w.shelf() {
		heads += strings.Count(subject, ".head")
	}
	if heads != 3 {
		t.Errorf("there are %d snapshots", heads)
	}
}

func TestACrashAtAnyWriteOfAnUploadLeavesTheOthers(t *testing.T) {
	crash := errors.New("crash")
	for writes := 1; writes <= 2; writes++ { // after the claim, and after a part
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			w, left := newWorld(t), writes
			w.twoShared()
			w.start().Stop()
			err := snapshot.Upload(t.Context(), w.dial(), "test", w.key, w.path("state"), func(string) error {
				if left--; left < 0 {
					return crash
				}
				return nil
			})
			if !errors.Is(err, crash) {
				t.Fatal(err)
			}
			w.emptyDisk()
			w.end("next")
			w.expect("next", "next ends")
			w.emptyDisk()
			w.expect()
		})
	}
}

func TestAPausedReplicaCannotSpoilALaterSnapshot(t *testing.T) {
	w := newWorld(t)
	w.history()
	older := w.path("state")
	w.emptyDisk()
	w.end("live")
	w.start().Stop()
	w.put("snapshot.test.2.head", nil)
	overtake := sync.OnceValue(func() error {
		return snapshot.Upload(t.Context(), w.dial(), "test", w.key, w.path("state"), func(string) error { return nil })
	})
	err := snapshot.Upload(t.Context(), w.dial(), "test", w.key, older, func(subject string) error {
		if strings.HasSuffix(subject, ".0") {
			return overtake()
		}
		return nil
	})
	if err == nil {
		t.Error("the paused replica finished its upload")
	}
	w.emptyDisk()
	w.expect()
}

func TestAnErasedPayloadLeavesEverySnapshot(t *testing.T) {
	w := newWorld(t)
	private := []byte("a private argument")
	sum := sha256.Sum256(private)
	called := &ledgerv1.ToolCalled{CallId: "call", Arguments: &ledgerv1.Payload{Digest: sum[:], Size: uint32(len(private))}}
	_, err := w.Ledger.Record(t.Context(), "team", "tool.t", ledger.Entry{
		Events:      []*ledgerv1.Event{{Body: &ledgerv1.Event_ToolCalled{ToolCalled: called}}},
		Attachments: []*ledgerv1.Attachment{{Digest: sum[:], Data: private}},
	})
	w.must(err)
	copies := func() (n int) {
		w.start().Stop()
		for _, data := range w.shelf() {
			n += bytes.Count(data, private)
		}
		return n + bytes.Count(w.read("state"), private)
	}
	copies()
	w.begin("live", nil)
	if n := copies(); n != 3 {
		t.Fatalf("there are %d copies before the erasure", n)
	}
	w.add("tool.erased", erasure.CauseRequested, &ledgerv1.Event{Body: &ledgerv1.Event_PayloadDeleted{PayloadDeleted: &ledgerv1.PayloadDeleted{Id: "call"}}})
	if n := copies(); n != 0 {
		t.Errorf("%d copies are left", n)
	}
}

func TestCoveredIsTheLeastOfTheServices(t *testing.T) {
	w := newWorld(t)
	w.covered(0)
	services := []string{mesh.Authority, mesh.Bidding, mesh.Execution, mesh.Verification, mesh.Monitoring}
	for _, name := range services {
		w.covered(0)
		w.begin(name, nil)
		w.startAs(name).Stop()
	}
	w.covered(1)
	w.startAs(mesh.Authority).Stop()
	w.covered(2)
}

func TestAnIdleReplicaSharesOnATimer(t *testing.T) {
	w := newWorld(t)
	w.Config.Retention.LedgerSecs = 1
	w.must(w.js().DeleteStream(t.Context(), snapshot.Stream)) // it is made again
	w.startAs("all")
	w.begin("live", nil)
	for nc, deadline := w.dial(), time.Now().Add(30*time.Second); ; time.Sleep(20 * time.Millisecond) {
		if covered, err := snapshot.Covered(t.Context(), nc); covered == 1 {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(covered, err)
		}
	}
}

func causes(commits ...*ledger.Commit) (all []string) {
	for _, c := range slices.DeleteFunc(commits, func(c *ledger.Commit) bool { return c == nil }) {
		all = append(all, c.Events[0].Cause)
	}
	return all
}

func TestAUserWithoutThePermissionGoesOnWithItsOwn(t *testing.T) {
	t.Parallel()
	w := &world{t: t}
	options := natsd.Options(t.TempDir())
	options.Users = []*server.User{{Username: "admin"}, {Username: "service", Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.*." + snapshot.Stream}},
	}}}
	running, err := natsd.Start(options)
	w.must(err)
	defer running.Stop()
	dial := func(user string) (*nats.Conn, error) {
		return nats.Connect("", nats.InProcessServer(running), nats.UserInfo(user, ""), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	}
	admin, err := dial("admin")
	w.must(err)
	defer admin.Close()
	w.must(service.CreateStreams(t.Context(), admin, 1, false))

	host := service.Host{Config: config.Default(), Log: slog.New(slog.NewTextHandler(&w.logs, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	host.Config.Data, host.Dial = t.TempDir(), func(string) (*nats.Conn, error) { return dial("service") }
	for range 2 {
		servicetest.Run(t, host, service.Service{Name: "test", Run: func(ctx context.Context, deps *service.Deps) error {
			w.must(deps.Follow(ctx))
			_, err := deps.Ledger.Record(ctx, "team", "flow.f", ledger.Entry{Events: []*ledgerv1.Event{{}}})
			return errors.Join(err, deps.Serve(ctx))
		}}).Stop()
	}
	w.logged("WARN", "cannot share", "remit init --deployment")
	w.logged("starting from a snapshot", "test-1")
}

func TestACommandBorrowsAServicesSnapshotAndSharesNone(t *testing.T) {
	w := newWorld(t)
	w.twoShared()
	w.end("next")
	host, before, shown := w.host(), w.shelf(), []*ledger.Commit{}
	host.BorrowsFrom = "test"
	servicetest.Run(t, host, service.Service{Name: "command", Run: func(ctx context.Context, deps *service.Deps) error {
		return errors.Join(deps.Follow(ctx, func(c *ledger.Commit) { shown = append(shown, c) }), deps.Serve(ctx))
	}}).Stop()
	if got := causes(shown...); !slices.Equal(got, []string{"next", "next ends"}) || !maps.EqualFunc(before, w.shelf(), bytes.Equal) {
		t.Errorf("it was shown %q, or has written", got)
	}
}
