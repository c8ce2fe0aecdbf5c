package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledger"
)

func openEmpty(t *testing.T) *Ledger {
	l, _ := openIn(t, t.TempDir())
	return l
}

func openIn(t *testing.T, dir string) (_ *Ledger, stop func()) {
	server, err := natsd.Start(natsd.Options(dir))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	nc, err := server.Dial("test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	if err == nil {
		_, err = js.CreateStream(t.Context(), Config(1, false))
	}
	if err != nil {
		t.Fatal(err)
	}
	l, err := Open(t.Context(), nc, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	l.group.crowded = nil // so that no round is open unless a test holds it
	return l, server.Stop
}

// together holds a round open until all its commits wait, and counts those that conflict and those stored in a batch.
func together(t *testing.T, l *Ledger, from int) (conflicts, batched int) {
	commits, errs := make([]*ledger.Commit, leastBatch), make([]error, leastBatch)
	var appends sync.WaitGroup
	l.group.join("default", nil, nil)
	for i := range commits {
		draft := ledger.Draft{Namespace: "default", Topic: ledger.Topic("flow", fmt.Sprint(from+i)), Entry: ledger.Entry{Events: []*ledgerv1.Event{{}}}}
		appends.Go(func() { commits[i], errs[i] = l.Append(t.Context(), draft) })
	}
	for waiting := 0; waiting < leastBatch; runtime.Gosched() {
		l.group.mu.Lock()
		waiting = l.group.waiting.Len()
		l.group.mu.Unlock()
	}
	l.group.release()
	appends.Wait()
	for i, commit := range commits {
		if errors.Is(errs[i], ErrConflict) {
			conflicts++
			continue
		} else if errs[i] != nil {
			t.Fatal(errs[i])
		}
		msg, err := l.stream.GetMsg(t.Context(), commit.Sequence)
		if err != nil || msg.Subject != ledger.Subject(commit.Namespace, commit.Topic) {
			t.Fatalf("%s is not at %d: %v", commit.Topic, commit.Sequence, err)
		}
		if msg.Header.Get("Nats-Batch-Id") != "" {
			batched++
		}
	}
	return conflicts, batched
}

func TestCommitsThatQueueUpShareABatch(t *testing.T) {
	l := openEmpty(t)
	if conflicts, batched := together(t, l, 0); conflicts != 0 || batched != leastBatch {
		t.Errorf("%d conflicts, and %d in a batch", conflicts, batched)
	}
	if conflicts, batched := together(t, l, leastBatch-1); conflicts != 1 || batched != 0 {
		t.Errorf("with one stale expectation: %d conflicts, and %d in a batch", conflicts, batched)
	}
}

// syncing is a stream whose gets wait, as they do while the server syncs a batch.
type syncing struct {
	jetstream.Stream
	asked, synced chan struct{}
}

func (s syncing) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	close(s.asked)
	<-s.synced
	return s.Stream.GetLastMsgForSubject(ctx, subject)
}

func TestAProcessFollowsItsOwnBatchWithoutAGet(t *testing.T) {
	l := openEmpty(t)
	together(t, l, 0)
	stream, seen := syncing{l.stream, make(chan struct{}), make(chan struct{})}, make(chan *ledger.Commit, leastBatch)
	l.stream = stream
	var following sync.WaitGroup
	following.Go(func() { _ = l.Follow(t.Context(), l.reader.Conn(), func(c *ledger.Commit) { seen <- c }) })
	t.Cleanup(following.Wait)
	defer close(stream.synced)
	select {
	case <-stream.asked:
		t.Error("it asked about a batch that was acknowledged")
	case <-seen:
	}
}

func TestNoViewSeesABatchBeforeItIsSynced(t *testing.T) {
	l := openEmpty(t)
	together(t, l, 0)
	l.acknowledged.Store(0) // as for another process's batch, or a lost answer
	stream, seen := syncing{l.stream, make(chan struct{}), make(chan struct{})}, make(chan *ledger.Commit, leastBatch)
	l.stream = stream
	var following sync.WaitGroup
	following.Go(func() { _ = l.Follow(t.Context(), l.reader.Conn(), func(c *ledger.Commit) { seen <- c }) })
	t.Cleanup(following.Wait)
	select {
	case <-stream.asked:
	case <-seen:
		t.Error("a view saw the batch, and nothing waited for its sync")
	}
	if len(seen) > 0 {
		t.Error("a view saw the batch before its sync")
	}
	close(stream.synced)
	if err := l.Await(t.Context(), leastBatch); err != nil {
		t.Error(err)
	}
}

func TestACommitDoesNotWaitForARoundForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g group
		g.join("default", nil, nil)
		if turn := g.join("default", nil, nil); !errors.Is(turn.err, errAlone) || g.waiting.Len() > 0 {
			t.Errorf("it got %+v, and %d still wait", turn, g.waiting.Len())
		}
	})
}

// nextRound queues a commit of some size for each namespace, and gives what each of those in the next round is to send.
func nextRound(g *group, size int, namespaces ...string) (sends [][]string) {
	g.join("", nil, nil)
	turns := make(chan []string, len(namespaces))
	for _, namespace := range namespaces {
		go func() {
			if t := g.join(namespace, &nats.Msg{Subject: namespace, Data: make([]byte, size)}, nil); t.send {
				var batch []string
				for _, m := range t.batch {
					batch = append(batch, m.msg.Subject)
				}
				for _, m := range t.batch[min(1, len(t.batch)):] {
					m.turn <- turn{}
				}
				turns <- batch
			}
		}()
		synctest.Wait()
	}
	g.release()
	for synctest.Wait(); len(turns) > 0; {
		sends = append(sends, <-turns)
	}
	time.Sleep(publishFor) // the rest give up
	return sends
}

func TestARoundIsABatchOnlyIfThatIsCheaper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			quick          bool
			commits, sends int
		}{{false, leastBatch - 1, leastBatch - 1}, {false, leastBatch, 1}, {true, leastQuickBatch - 1, leastQuickBatch - 1}, {true, leastQuickBatch, 1}} {
			g := &group{quick: func() bool { return c.quick }}
			if sends := nextRound(g, 1, slices.Repeat([]string{"default"}, c.commits)...); len(sends) != c.sends || g.busy != c.sends {
				t.Errorf("%+v: %d sent, and the round waits for %d", c, len(sends), g.busy)
			}
		}
	})
}

func TestARoundGathersCommitsOnlyWhileTheCoresAreBusy(t *testing.T) {
	for _, c := range []struct {
		crowded bool
		waiting int
		want    time.Duration
	}{{false, leastQuickBatch, 0}, {true, leastQuickBatch - 1, 0}, {true, leastQuickBatch, gatherFor}, {true, ampleBatch, 0}} {
		synctest.Test(t, func(t *testing.T) {
			g := &group{crowded: func() bool { return c.crowded }, busy: 1}
			first := &member{msg: &nats.Msg{}, turn: make(chan turn, c.waiting)}
			for range c.waiting {
				g.waiting.Push("default", first)
			}
			began := time.Now()
			g.release()
			if <-first.turn; time.Since(began) != c.want {
				t.Errorf("%+v: the round began after %v", c, time.Since(began))
			}
		})
	}
}

func TestNamespacesTakeTurnsToCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fit = batchBytes / smallCommit
		sends := nextRound(&group{}, smallCommit, append(slices.Repeat([]string{"flood"}, 2*fit), "quiet")...)
		if len(sends) != 1 || len(sends[0]) != fit || sends[0][1] != "quiet" {
			t.Errorf("the round is %v", sends)
		}
	})
}

// A loss of power takes a batch that NATS had collected in memory, perhaps after part of it has reached the disk.
func TestPartOfABatchIsAWholeLedger(t *testing.T) {
	dir := t.TempDir()
	l, stop := openIn(t, dir)
	together(t, l, 0)
	stop()
	msgs := filepath.Join(dir, "jetstream", "$G", "streams", Stream, "msgs")
	block, err := os.Stat(filepath.Join(msgs, "1.blk"))
	if err == nil {
		err = errors.Join(os.Truncate(filepath.Join(msgs, "1.blk"), block.Size()/2), os.Remove(filepath.Join(msgs, "index.db")))
	}
	if err != nil {
		t.Fatal(err)
	}

	l, _ = openIn(t, dir)
	var following sync.WaitGroup
	following.Go(func() { _ = l.Follow(t.Context(), l.reader.Conn()) })
	t.Cleanup(following.Wait)
	kept, err := l.Sync(t.Context())
	if err != nil || kept == 0 || kept >= leastBatch {
		t.Fatalf("%d commits were kept: %v", kept, err)
	}
	if conflicts, _ := together(t, l, 0); conflicts != int(kept) {
		t.Errorf("%d commits were kept, and %d could not be made again", kept, conflicts)
	}
}

func TestAuthorityNeverWaitsForARound(t *testing.T) {
	l := openEmpty(t)
	l.group.join("default", nil, nil)
	if _, err := l.send(t.Context(), "default", ledger.AuthorityTopic, &nats.Msg{Subject: ledger.Subject("default", ledger.AuthorityTopic)}, nil); err != nil {
		t.Error(err)
	}
}
