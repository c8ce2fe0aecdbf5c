package ledger

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"testing"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/natsd"
)

func TestCommitsThatQueueUpShareABatch(t *testing.T) {
	server, err := natsd.Start(natsd.Options(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	nc, err := server.Dial("test")
	if err == nil {
		defer nc.Close()
		err = Create(t.Context(), nc, 1)
	}
	if err != nil {
		t.Fatal(err)
	}
	l, err := Open(t.Context(), nc, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}

	// together holds every lane until all its commits wait, and counts those that conflict and those stored in a batch.
	together := func(from int) (conflicts, batched int) {
		commits, errs := make([]*Commit, leastBatch), make([]error, leastBatch)
		var appends sync.WaitGroup
		for range lanes {
			l.group.join(nil)
		}
		for i := range commits {
			draft := Draft{Namespace: "default", Topic: Topic("flow", fmt.Sprint(from+i)), Entry: Entry{Events: []*ledgerv1.Event{{}}}}
			appends.Go(func() { commits[i], errs[i] = l.Append(t.Context(), draft) })
		}
		for waiting := 0; waiting < leastBatch; runtime.Gosched() {
			l.group.mu.Lock()
			waiting = len(l.group.waiting)
			l.group.mu.Unlock()
		}
		for range lanes {
			l.group.pass()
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
			if err != nil || msg.Subject != subjectOf(commit.Namespace, commit.Topic) {
				t.Fatalf("%s is not at %d: %v", commit.Topic, commit.Sequence, err)
			}
			if msg.Header.Get("Nats-Batch-Id") != "" {
				batched++
			}
		}
		return conflicts, batched
	}
	if conflicts, batched := together(0); conflicts != 0 || batched != leastBatch {
		t.Errorf("%d conflicts, and %d in a batch", conflicts, batched)
	}
	if conflicts, batched := together(leastBatch - 1); conflicts != 1 || batched != 0 {
		t.Errorf("with one stale expectation: %d conflicts, and %d in a batch", conflicts, batched)
	}
}
