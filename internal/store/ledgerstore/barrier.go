package ledgerstore

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	barrierSubject = "ledger.barrier"
	// barrierGap spaces a process's barriers in a cluster, where each is a write:
	// reads grow the ledger by 500 empty messages a second for each process at most.
	barrierGap = 2 * time.Millisecond
	// smallCommit is the size up to which fetching the last message is quicker than asking for the stream's state.
	smallCommit = 32 << 10
)

// barrier shares one question about the head among all who were waiting before it was sent.
type barrier struct {
	mu     sync.Mutex
	next   *question
	asking bool
}

type question struct {
	answered chan struct{}
	head     uint64
	err      error
}

// Sync returns once the views hold every commit that was acknowledged, to
// anyone, before it was called. It gives the sequence that they reached.
func (l *Ledger) Sync(ctx context.Context) (uint64, error) {
	b := &l.barrier
	b.mu.Lock()
	if b.next == nil {
		b.next = &question{answered: make(chan struct{})}
	}
	q := b.next
	if !b.asking {
		b.asking = true
		go l.askAll()
	}
	b.mu.Unlock()

	select {
	case <-q.answered:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	if q.err != nil {
		l.log.DebugContext(ctx, "the ledger's head is unknown", "error", q.err)
		return 0, errUnavailable
	}
	return q.head, l.Await(ctx, q.head)
}

func (l *Ledger) askAll() {
	b := &l.barrier
	for {
		b.mu.Lock()
		q := b.next
		b.next, b.asking = nil, q != nil
		b.mu.Unlock()
		if q == nil {
			return
		}
		asked, seen := time.Now(), l.Sequence()
		switch q.head, q.err = l.head(); {
		case q.err != nil:
		case l.clustered && q.head <= seen: // the barrier has taken a sequence that was another message's
			q.err = errGoneBack(seen, q.head-1)
			l.lose(q.err)
		case q.head < seen:
			q.err = errors.New("it is behind the views")
		}
		close(q.answered)
		if q.err != nil {
			l.suspectLoss(seen)
		}
		if l.clustered {
			l.restAfter(asked, q.head)
		}
	}
}

// restAfter holds the next barrier back until the views have the last. Those who wait for it could not go on before that,
// and the busier the cluster, the more of them share it.
func (l *Ledger) restAfter(asked time.Time, head uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), stallAfter)
	defer cancel()
	_ = l.Await(ctx, head)
	time.Sleep(barrierGap - time.Since(asked))
}

func (l *Ledger) head() (uint64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*publishFor)
	defer cancel()
	if l.clustered {
		// A node that is cut off answers reads with an old head, but never acknowledges a write.
		ack, err := l.writer.Publish(ctx, barrierSubject, nil)
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	if latest := l.latest.Load(); latest != nil && latest.Size() > smallCommit {
		return l.Last(ctx)
	}
	last, err := l.reader.Conn().RequestWithContext(ctx, "$JS.API.DIRECT.GET."+Stream, []byte(`{"last_by_subj":">"}`))
	if err != nil || last.Header.Get("Status") == "404" {
		return 0, err
	}
	return strconv.ParseUint(last.Header.Get(jetstream.SequenceHeader), 10, 64)
}
