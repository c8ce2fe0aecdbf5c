package ledgerstore_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// trimmed is a store with an archive, and a replica that keeps up.
type trimmed struct {
	*store
	*ledgerstore.Ledger
	dir     string
	archive *archive.Archive
}

func newTrimmed(t *testing.T) *trimmed {
	t.Parallel()
	s := &trimmed{store: newStore(t), dir: filepath.Join(t.TempDir(), "archive")}
	s.archive = archive.Over(archive.Folder(s.dir))
	s.Ledger = s.open()
	s.UseHistory(s.archive, nil)
	s.follow(s.Ledger)
	return s
}

// record archives all that there is, and records that as a trim.
func (s *trimmed) record() {
	ctx := s.t.Context()
	last, previous := must(s.Sync(ctx)), s.Trimmed().Trim()
	var messages []archive.Message
	for sequence := previous.GetThrough() + 1; sequence <= last; sequence++ {
		if m := must(s.stream.GetMsg(ctx, sequence)); len(m.Data) > 0 {
			messages = append(messages, archive.Message{Sequence: sequence, Subject: m.Subject, Data: m.Data})
		}
	}
	must(0, s.archive.Append(ctx, previous.GetThrough()+1, last, messages))
	event := &ledgerv1.Event{Body: &ledgerv1.Event_LedgerTrimmed{LedgerTrimmed: must(s.archive.Index(ctx, previous, last))}}
	must(s.Record(ctx, ledger.Root, ledger.TrimTopic, ledger.Entry{Events: []*ledgerv1.Event{event}}))
}

func (s *trimmed) trim() {
	s.record()
	must(0, ledgerstore.Purge(s.t.Context(), s.nc))
}

func (s *trimmed) takeArchiveAway() { must(0, os.Rename(s.dir, s.dir+"-away")) }

// link lets a test see, delay and change what a replica sends.
type link struct {
	net.Conn
	store  *store
	change *atomic.Pointer[func([]byte) []byte]
}

func (l link) InProcessConn() (_ net.Conn, err error) {
	l.Conn, err = l.store.server.InProcessConn()
	return l, err
}

func (l link) Write(p []byte) (int, error) {
	if change := l.change.Load(); change != nil {
		p = (*change)(p)
	}
	return l.Conn.Write(p)
}

// stale gives a replica that pauses, once it is about to send the text, while meanwhile runs.
func (s *trimmed) stale(text string, meanwhile func(), change func([]byte) []byte) *ledgerstore.Ledger {
	hook := &atomic.Pointer[func([]byte) []byte]{}
	nc := must(nats.Connect("", nats.InProcessServer(link{store: s.store, change: hook})))
	s.t.Cleanup(nc.Close)
	l := must(ledgerstore.Open(s.t.Context(), nc, slog.New(slog.DiscardHandler)))
	l.UseHistory(s.archive, nil)
	s.follow(l)
	must(l.Sync(s.t.Context()))
	hook.Store(new(func(p []byte) []byte {
		if meanwhile != nil && bytes.Contains(p, []byte(text)) {
			meanwhile()
			meanwhile = nil
		}
		return change(p)
	}))
	return l
}

func draft(topic string, after ledger.Head) ledger.Draft {
	return ledger.Draft{Entry: entry("step"), Namespace: "team", Topic: topic, After: after, Time: time.Now()}
}

func ending(d ledger.Draft) ledger.Draft {
	d.Events = []*ledgerv1.Event{{Body: &ledgerv1.Event_RunCompleted{RunCompleted: &ledgerv1.RunEnded{}}}}
	return d
}

func TestAStaleWriterCannotForkAChain(t *testing.T) {
	withoutFence := func(p []byte) []byte { // it expects nothing of a subject that is never written
		return bytes.ReplaceAll(p, []byte("Subject: ledger._root.trim"), []byte("Subject: ledger._root.none"))
	}
	for name, change := range map[string]func([]byte) []byte{"fenced": bytes.Clone, "and does without the fence": withoutFence} {
		for _, topic := range []string{ledger.RunTopic("r"), "policy"} {
			t.Run(name+" "+topic, func(t *testing.T) {
				s := newTrimmed(t)
				stale := s.stale("HPUB ledger.", func() {
					first := draft(topic, ledger.Head{})
					if ledger.IsRun(topic) {
						first = ending(first)
					}
					must(s.Append(t.Context(), first))
					s.trim()
				}, change)
				_, _ = stale.Append(t.Context(), draft(topic, ledger.Head{})) // a conflict, or no answer in time
				_, absent := s.stream.GetLastMsgForSubject(t.Context(), ledger.Subject("team", topic))
				if forked := absent == nil; forked == (name == "fenced") {
					t.Errorf("forked: %v", forked)
				}
			})
		}
	}
}

func TestAChainGoesOnFromItsTrimmedEnd(t *testing.T) {
	s := newTrimmed(t)
	ctx, run := t.Context(), ledger.RunTopic("r")
	first := must(s.Append(ctx, draft(run, ledger.Head{})))
	head := must(s.Append(ctx, ending(draft(run, first.Head())))).Head()
	for _, step := range []func(){s.record, s.trim, s.trim} {
		step()
		for _, behind := range []ledger.Head{{}, first.Head()} {
			if _, err := s.Append(ctx, draft(run, behind)); !errors.Is(err, ledgerstore.ErrConflict) {
				t.Errorf("after commit %d of %d: %v", behind.Number, head.Number, err)
			}
		}
		head = must(s.Append(ctx, draft(run, head))).Head()
		must(s.Record(ctx, "team", "policy", entry("x")))
	}
	if runs, policies := read(t, s.Ledger, ledger.AnyNamespace, run), read(t, s.Ledger, "team", "policy"); len(runs) != 5 || len(policies) != 3 {
		t.Errorf("read %d and %d commits, want 5 and 3", len(runs), len(policies))
	}
	if all := read(t, s.Ledger, "team", ledger.AnyTopic); len(all) != 8 || must(s.At(ctx, first.Sequence)).Id != first.Id {
		t.Errorf("read %d commits, want 8", len(all))
	}
}

func TestRunsThatStartTogetherShareAFence(t *testing.T) {
	s := newTrimmed(t)
	const runs = 100
	start := func(l *ledgerstore.Ledger, stored func(*ledger.Commit, error)) {
		var writers sync.WaitGroup
		for i := range runs {
			writers.Go(func() { stored(l.Append(t.Context(), ending(draft(ledger.RunTopic(strconv.Itoa(i)), ledger.Head{})))) })
		}
		writers.Wait()
	}
	meanwhile := func() {
		start(s.Ledger, func(commit *ledger.Commit, err error) {
			if must(s.At(t.Context(), must(commit, err).Sequence)).Id != commit.Id {
				t.Errorf("message %d is another commit", commit.Sequence)
			}
		})
		s.trim()
	}
	start(s.stale("HPUB ledger.", meanwhile, bytes.Clone), func(_ *ledger.Commit, err error) {
		if err == nil {
			t.Error("a stale writer started a run again")
		}
	})
	if barriers := s.Trimmed().Trim().Through - runs; barriers >= runs {
		t.Errorf("%d runs took %d barriers", runs, barriers)
	}
}

func TestAGuardHoldsAcrossATrim(t *testing.T) {
	s := newTrimmed(t)
	ctx := t.Context()
	authority := func() { must(s.Record(ctx, "team", ledger.AuthorityTopic, entry("x"))) }
	guarded := func(l *ledgerstore.Ledger, topic string, guard *ledger.Guard) error {
		d := draft(topic, ledger.Head{})
		d.Guard = guard
		_, err := l.Append(ctx, d)
		return err
	}
	authority()
	old := s.Guard("team")
	authority()
	s.trim()
	if err := guarded(s.Ledger, "a", old); !errors.Is(err, ledgerstore.ErrConflict) {
		t.Errorf("with a guard that a trimmed commit has passed: %v", err)
	}
	if err := guarded(s.Ledger, "a", s.Guard("team")); err != nil {
		t.Errorf("with a guard at a trimmed commit: %v", err)
	}
	stale := s.stale("HPUB ledger.", func() { authority(); s.trim() }, bytes.Clone)
	if err := guarded(stale, "b", s.Guard("team")); err == nil {
		t.Error("a paused writer missed what authority wrote")
	}
}

func TestAReadThatRacesAPurgeIsWhole(t *testing.T) {
	for _, topic := range []string{"policy", ledger.AnyTopic} {
		t.Run(topic, func(t *testing.T) {
			s := newTrimmed(t)
			for range 3 {
				must(s.Record(t.Context(), "team", "policy", entry("x")))
			}
			if got := read(t, s.stale("next_by_subj", s.trim, bytes.Clone), "team", topic); len(got) != 3 {
				t.Errorf("read %d commits of 3", len(got))
			}
		})
	}
}

func TestAFollowerCrossesWhatATrimCoversAndNoOtherGap(t *testing.T) {
	s := newTrimmed(t)
	var want, got []uint64
	for range 3 {
		want = append(want, must(s.Record(t.Context(), "team", "policy", entry("x"))))
		s.trim()
		want = append(want, s.Trimmed().Sequence)
	}
	late := s.open()
	late.UseHistory(s.archive, nil)
	s.follow(late, func(c *ledger.Commit) { got = append(got, c.Sequence) })
	if must(late.Sync(t.Context())); !slices.Equal(got, want) {
		t.Errorf("the views saw %v, want %v", got, want)
	}
	if err := <-s.follow(s.open()); err == nil {
		t.Error("a follower with no archive went on")
	}

	lost := must(s.Record(t.Context(), "team", "policy", entry("x")))
	must(s.Record(t.Context(), "team", "policy", entry("x")))
	must(0, s.stream.DeleteMsg(t.Context(), lost))
	late = s.open()
	late.UseHistory(s.archive, nil)
	wantLoss(t, <-s.follow(late), "lacks messages")
}

func TestOnlyWhatWasTrimmedNeedsTheArchive(t *testing.T) {
	s := newTrimmed(t)
	ctx, old, fresh := t.Context(), ledger.RunTopic("old"), ledger.RunTopic("fresh")
	must(s.Append(ctx, ending(draft(old, ledger.Head{}))))
	open := must(s.Append(ctx, draft(ledger.RunTopic("open"), ledger.Head{})))
	s.trim()
	s.takeArchiveAway()

	first := ending(draft(fresh, ledger.Head{}))
	if _, err := s.Append(ctx, first); !errors.Is(err, fault.ErrArchiveAway) {
		t.Errorf("a run that may have been trimmed: %v", err)
	}
	if err := readError(ctx, s.Ledger, "team", old); !errors.Is(err, fault.ErrArchiveAway) {
		t.Errorf("a run that was trimmed: %v", err)
	}
	first.Unused = s.Sequence()
	must(s.Append(ctx, first))
	must(s.Append(ctx, draft(open.Topic, open.Head())))
	must(s.Record(ctx, "team", "policy", entry("x")))
	if len(read(t, s.Ledger, ledger.AnyNamespace, fresh)) != 1 || len(read(t, s.Ledger, "team", "channel.none")) != 0 {
		t.Error("what began after the trim is not read as it was written")
	}
}
