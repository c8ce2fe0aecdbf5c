package snapshot_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/testkit/servicetest"
)

// tally is a summary: it counts commits, and lists their sequences in a file.
type tally struct {
	count uint64
	file  *snapshot.File
}

func (t *tally) keepIn(store *snapshot.Store) (err error) {
	t.file, err = store.File("tally", func(other *snapshot.Store) error { return new(tally).keepIn(other) })
	snapshot.Keep(store, "tally", t)
	return err
}

// row is large, so that a few commits fill a block.
func row(sequence uint64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, sequence), snapshot.BlockBytes/20)
}

func (t *tally) Save() uint64         { return t.count }
func (t *tally) Restore(count uint64) { t.count = count }
func (t *tally) Apply(c *ledger.Commit) {
	t.count++
	t.file.Append(row(c.Sequence))
}

type replica struct {
	servicetest.Replica
	*service.Deps
	tally
	// shown holds the cause of each commit's first event.
	shown []string
}

type world struct {
	*servicetest.Mesh
	t     *testing.T
	heads map[string]ledger.Head
	// causes is what a replay shows.
	causes []string
	// key signs the snapshots of the replicas that start from now on. They share none if alone is set.
	key   string
	alone bool
	logs  logs
}

type logs struct {
	sync.Mutex
	text strings.Builder
}

func (l *logs) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

// logged checks that one line has all these parts.
func (w *world) logged(parts ...string) {
	w.t.Helper()
	w.logs.Lock()
	defer w.logs.Unlock()
	for line := range strings.Lines(w.logs.text.String()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return
		}
	}
	w.t.Errorf("no line has %q:\n%s", parts, &w.logs.text)
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return another(t)
}

func another(t *testing.T) *world {
	w := &world{Mesh: servicetest.New(t), t: t, heads: map[string]ledger.Head{}, key: "one"}
	w.emptyDisk() // the probe's checkpoints stay out of the replicas' folder
	return w
}

// emptyDisk gives the replicas that start from now on a new data folder.
func (w *world) emptyDisk() {
	own := *w.Config
	own.Data, w.Config = w.t.TempDir(), &own
}

func (w *world) host() service.Host {
	log := slog.New(slog.NewTextHandler(&w.logs, nil))
	return service.Host{Config: w.Config, Dial: w.NATS.Dial, Log: log, SnapshotKey: []byte(w.key), Alone: w.alone}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() *replica { return w.startAs("test") }

func (w *world) startAs(name string) *replica {
	r := &replica{}
	r.Replica = servicetest.Run(w.t, w.host(), service.Service{Name: name, Run: func(ctx context.Context, deps *service.Deps) error {
		r.Deps = deps
		if err := r.keepIn(deps.Snapshot); err != nil {
			return err
		}
		if err := deps.Follow(ctx, func(c *ledger.Commit) { r.shown = append(r.shown, c.Events[0].Cause) }); err != nil {
			return err
		}
		return deps.Serve(ctx)
	}})
	return r
}

// expect starts a replica, checks what its view was shown and that its summary misses nothing, and stops it.
func (w *world) expect(shown ...string) {
	w.t.Helper()
	r := w.start()
	defer r.Stop()
	if !slices.Equal(r.shown, shown) {
		w.t.Errorf("the view was shown %q, not %q", r.shown, shown)
	}
	listed := make([]byte, r.file.Size())
	_, err := r.file.ReadAt(listed, 0)
	w.must(err)
	var want []byte
	for i := range w.causes {
		want = append(want, row(uint64(i+1))...)
	}
	if int(r.count) != len(w.causes) || !slices.Equal(listed, want) {
		w.t.Errorf("the summary counts %d of %d commits, and its file differs or has %d bytes of %d", r.count, len(w.causes), len(listed), len(want))
	}
}

func (w *world) add(topic, cause string, event *ledgerv1.Event) {
	w.t.Helper()
	event.Cause = cause
	draft := ledger.Draft{Namespace: "team", Topic: topic, After: w.heads[topic], Time: time.Now()}
	draft.Events = []*ledgerv1.Event{event}
	commit, err := w.Ledger.Append(w.t.Context(), draft)
	w.must(err)
	w.heads[topic], w.causes = commit.Head(), append(w.causes, cause)
}

func (w *world) begin(run string, expires *timestamppb.Timestamp) {
	w.add("run."+run, run, &ledgerv1.Event{Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{ExpiresAt: expires}}})
}

func (w *world) end(run string) {
	w.add("run."+run, run+" ends", &ledgerv1.Event{Body: &ledgerv1.Event_RunCompleted{RunCompleted: &ledgerv1.RunEnded{}}})
}

// history leaves a snapshot that shows only "live".
func (w *world) history() {
	w.begin("done", nil)
	w.begin("live", nil)
	w.end("done")
	w.expect(w.causes...)
}

func (w *world) path(name string) string {
	return filepath.Join(w.Config.Data, snapshot.Folder, "test-1", name)
}

func (w *world) read(name string) []byte {
	data, err := os.ReadFile(w.path(name))
	w.must(err)
	return data
}

func (w *world) write(name string, data []byte) { w.must(os.WriteFile(w.path(name), data, 0o600)) }

func TestOnlyWhatStillMattersIsShownAgain(t *testing.T) {
	w := newWorld(t)
	w.history()
	w.add("run.done", "late read", &ledgerv1.Event{})
	w.begin("expiring", timestamppb.Now())
	w.end("expiring")
	for _, cause := range []string{"old", "new"} {
		w.add("flow.f", cause+" flow", &ledgerv1.Event{})
		w.add("tool.t", cause+" call", &ledgerv1.Event{})
		w.add("channel.c", cause+" message", &ledgerv1.Event{})
	}
	w.start().Stop()
	w.expect("live", "expiring", "expiring ends", "old flow", "new flow", "new call", "new message")

	w.add("run.expiring", "erased", &ledgerv1.Event{Body: &ledgerv1.Event_PayloadErased{PayloadErased: &ledgerv1.PayloadErased{}}})
	w.start().Stop()
	w.expect("live", "old flow", "new flow", "new call", "new message")

	sequence, err := w.start().Ledger.Record(t.Context(), "team", "channel.c", ledger.Entry{Events: []*ledgerv1.Event{{}}})
	if err != nil || int(sequence) != len(w.causes)+1 {
		t.Errorf("a write after the channel's head gave %d, %v", sequence, err)
	}
}

func TestTheTokensOfGrantsThatAreGoneAreDropped(t *testing.T) {
	w := newWorld(t)
	w.add("authority", "ann", &ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{EntityRegistered: &ledgerv1.EntityRegistered{GrantId: "ann"}}})
	for _, id := range []string{"kept", "gone"} {
		w.add("authority", id, &ledgerv1.Event{Body: &ledgerv1.Event_TokenDerived{TokenDerived: &ledgerv1.TokenDerived{GrantId: id, ParentId: "ann"}}})
		w.add("authority", id+" rdid", &ledgerv1.Event{Body: &ledgerv1.Event_RdidIssued{RdidIssued: &ledgerv1.RdidIssued{GrantId: id, Rdid: id}}})
	}
	w.start().Stop()
	w.add("authority", "revoked", &ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: "gone"}}})
	w.start().Stop()
	w.expect("ann", "kept", "kept rdid", "revoked")

	w.add("authority", "ann goes", &ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: "ann"}}})
	w.add("authority", "head", &ledgerv1.Event{})
	w.start().Stop()
	w.expect("ann", "kept", "kept rdid", "ann goes", "head")
}

func TestACrashLeavesTheEarlierSnapshotGood(t *testing.T) {
	w := newWorld(t)
	w.history()
	earlier := w.read("state")
	w.end("live")
	w.start().Stop()
	w.write("state", earlier) // the files have grown past it
	w.write(".state.123", earlier[:10])
	w.expect("live", "live ends")
	if _, err := os.Stat(w.path(".state.123")); err == nil {
		t.Error("the half-written snapshot is still there")
	}
}

func TestASnapshotThatDoesNotFitMeansReplay(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"empty":     func(w *world) { w.write("state", nil) },
		"cut short": func(w *world) { w.write("state", w.read("state")[:200]) },
		"one bit": func(w *world) {
			state := w.read("state")
			state[len(state)-40] ^= 1
			w.write("state", state)
		},
		"other views": func(w *world) {
			w.Start("test", func(ctx context.Context, deps *service.Deps) error {
				if err := deps.Follow(ctx); err != nil {
					return err
				}
				return deps.Serve(ctx)
			}).Stop()
		},
		"another ledger of the same length": func(w *world) { w.adopt(0) },
		"a longer ledger":                   func(w *world) { w.adopt(2) },
		"past the checkpoint": func(w *world) {
			w.must(os.RemoveAll(filepath.Join(w.Config.Data, audit.Folder)))
			var tree audit.Tree
			for commit, err := range w.Ledger.Read(w.t.Context(), "team", "run.done", 0) {
				w.must(err)
				tree.Add(commit, nil)
				break
			}
			w.must(audit.Save(w.Config.Data, tree.Checkpoint(), nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.alone = true
			w.history()
			spoil(w)
			w.expect(w.causes...)
			w.expect("live")
		})
	}
}

// adopt takes the snapshot of another ledger. No checkpoint is left to give it away.
func (w *world) adopt(longerBy int) {
	other := another(w.t)
	for range longerBy {
		other.add("flow.f", "flow", &ledgerv1.Event{})
	}
	other.history()
	w.write("state", other.read("state"))
	w.write("tally", other.read("tally"))
	w.must(os.RemoveAll(filepath.Join(w.Config.Data, audit.Folder)))
}

func TestReplicasShareADataFolder(t *testing.T) {
	w := newWorld(t)
	w.alone = true
	w.history()
	first, second := w.start(), w.start()
	if len(first.shown) != 1 || len(second.shown) != 3 {
		t.Errorf("one has a snapshot and one has none, but they were shown %q and %q", first.shown, second.shown)
	}
	second.Stop()
	w.expect("live")
}

func TestAProcessThatCannotKeepSnapshotsStillServes(t *testing.T) {
	w := newWorld(t)
	w.must(os.WriteFile(filepath.Join(w.Config.Data, snapshot.Folder), nil, 0o600)) // a file in the way stops even root
	w.history()
	w.expect("live")
	w.alone = true
	w.expect(w.causes...)
}

func TestSnapshotsAreSavedAsTheLedgerGrows(t *testing.T) {
	w := newWorld(t)
	w.Start("test", func(ctx context.Context, deps *service.Deps) error { return cmp.Or(deps.Follow(ctx), deps.Serve(ctx)) })
	var writers sync.WaitGroup
	for _, topic := range []string{"tool.a", "tool.b", "tool.c", "tool.d"} {
		writers.Go(func() {
			draft := ledger.Draft{Namespace: "team", Topic: topic, Entry: ledger.Entry{Events: []*ledgerv1.Event{{}}}}
			for range snapshot.SaveEvery / 4 {
				commit, err := w.Ledger.Append(t.Context(), draft)
				if err != nil {
					t.Error(err)
					return
				}
				draft.After = commit.Head()
			}
		})
	}
	writers.Wait()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(w.path("state")); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestAFewLargeCommitsMakeASnapshotDue(t *testing.T) {
	store := snapshot.Open(t.TempDir(), "test", grant.NewTree(), slog.New(slog.DiscardHandler))
	defer store.Close()
	draft := ledger.Draft{Namespace: "team", Topic: "tool.a", Entry: ledger.Entry{
		Events: []*ledgerv1.Event{{}}, Attachments: []*ledgerv1.Attachment{{Data: make([]byte, snapshot.SaveBytes/2)}},
	}}
	for i := range uint64(4) {
		commit, err := draft.Seal("cmt", 1)
		if err != nil {
			t.Fatal(err)
		}
		commit.Sequence, draft.After = i+1, commit.Head()
		if store.Apply(commit); store.Due() != (i%2 == 1) {
			t.Fatalf("after commit %d, due is %v", i+1, store.Due())
		}
		if store.Due() {
			if err := errors.Join(store.SaveNow(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
	}
}
