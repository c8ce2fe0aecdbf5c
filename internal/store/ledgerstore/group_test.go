package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledger"
)

func openEmpty(t *testing.T) *Ledger {
	server, err := natsd.Start(natsd.Options(t.TempDir()))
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
	return l
}

// together holds every slot until all its commits wait, and counts those that conflict and those stored in a batch.
func together(t *testing.T, l *Ledger, from int) (conflicts, batched int) {
	commits, errs := make([]*ledger.Commit, leastBatch), make([]error, leastBatch)
	var appends sync.WaitGroup
	for range slots {
		l.group.join("default", nil, nil)
	}
	for i := range commits {
		draft := ledger.Draft{Namespace: "default", Topic: ledger.Topic("flow", fmt.Sprint(from+i)), Entry: ledger.Entry{Events: []*ledgerv1.Event{{}}}}
		appends.Go(func() { commits[i], errs[i] = l.Append(t.Context(), draft) })
	}
	for waiting := 0; waiting < leastBatch; runtime.Gosched() {
		l.group.mu.Lock()
		waiting = l.group.waiting.Len()
		l.group.mu.Unlock()
	}
	for range slots {
		l.group.release()
	}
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

func TestACommitDoesNotWaitForALaneForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g group
		for range slots {
			g.join("default", nil, nil)
		}
		if turn := g.join("default", nil, nil); !errors.Is(turn.err, errAlone) || g.waiting.Len() > 0 {
			t.Errorf("it got %+v, and %d still wait", turn, g.waiting.Len())
		}
	})
}

func TestNamespacesTakeTurnsToCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g group
		served := make(chan string, 8)
		for _, namespace := range []string{"flood", "flood", "flood", "flood", "flood", "quiet"} {
			go func() { g.join(namespace, nil, nil); served <- namespace }()
			synctest.Wait()
		}
		for range slots {
			<-served
		}
		for _, want := range []string{"flood", "quiet", "flood", "flood"} {
			if g.release(); <-served != want {
				t.Errorf("it was the turn of %s", want)
			}
		}
	})
}

func TestAuthorityNeverWaitsForASlot(t *testing.T) {
	l := openEmpty(t)
	for range slots {
		l.group.join("default", nil, nil)
	}
	if _, err := l.send(t.Context(), &nats.Msg{Subject: ledger.Subject("default", ledger.AuthorityTopic)}, nil); err != nil {
		t.Error(err)
	}
}
