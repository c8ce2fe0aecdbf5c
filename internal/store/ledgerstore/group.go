package ledgerstore

import (
	"context"
	"errors"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/store/ledger"
)

// One server syncs once for each message, or a few times for a whole atomic batch. So commits go in rounds: those
// that queue up during one round make the next, as a batch if there are enough of them. A cluster groups its syncs by itself.
const (
	// A batch is cheaper than its messages from leastBatch of them, or leastQuickBatch if NATS collects it in memory.
	leastBatch, leastQuickBatch, mostBatch = 16, 4, 256
	// batchBytes closes a batch early, since every other write waits for its sync.
	batchBytes = 1 << 20
	// While the process has other work for its cores, a round waits for ampleBatch commits, for gatherFor at most.
	ampleBatch, gatherFor, gatherStep = 32, 10 * time.Millisecond, 500 * time.Microsecond
)

// errAlone tells a commit to go by itself: its turn did not come in time, or its batch
// failed, perhaps over another's expectation, or was stored unacknowledged.
var errAlone = errors.New("the batch was not acknowledged")

// group is the commits that wait for the next round. Namespaces take turns.
type group struct {
	// quick, if set, reports whether leastQuickBatch applies.
	quick func() bool
	// crowded, if set, reports whether other work is waiting for a core.
	crowded func() bool

	mu sync.Mutex
	// busy counts this round's messages or batches that are still on their way.
	busy int
	// last is the size of the last round.
	last    int
	waiting turns.Line[*member]
}

type member struct {
	msg *nats.Msg
	// fence is set if it may be stored only behind one; see expect.
	fence *ledger.Guard
	// turn tells it to send, a batch or else only itself; or it tells of a batch that another sent.
	turn chan turn
}

type turn struct {
	send     bool
	batch    []*member
	sequence uint64
	err      error
}

// BatchSoonerIf takes a function that reports whether NATS collects batches in memory. It comes before any write.
func (l *Ledger) BatchSoonerIf(quick func() bool) { l.group.quick = quick }

// send is publishAlone for a commit's first try. It waits for a round, for publishFor at most.
// Authority's commits never wait, so that no flood delays a revocation.
func (l *Ledger) send(ctx context.Context, namespace, topic string, msg *nats.Msg, fence *ledger.Guard) (uint64, error) {
	if l.clustered || len(msg.Data) > smallCommit || topic == ledger.AuthorityTopic {
		return l.publishAlone(ctx, msg, nil, fence)
	}
	t := l.group.join(namespace, msg, fence)
	if !t.send {
		return t.sequence, t.err
	}
	defer l.group.release()
	if t.batch == nil {
		return l.publishAlone(ctx, msg, nil, fence)
	}
	var msgs []*nats.Msg
	for _, m := range t.batch {
		if msgs = append(msgs, m.msg); m.fence != nil && (fence == nil || m.fence.Sequence < fence.Sequence) {
			fence = m.fence // if the oldest holds, all are the same
		}
	}
	first, err := l.publishBatch(context.WithoutCancel(ctx), msgs, fence)
	if err != nil {
		err = errAlone
	}
	for i, m := range t.batch[1:] {
		m.turn <- turn{sequence: first + 1 + uint64(i), err: err}
	}
	return first, err
}

func (g *group) join(namespace string, msg *nats.Msg, fence *ledger.Guard) turn {
	g.mu.Lock()
	if g.busy == 0 {
		g.busy++
		g.mu.Unlock()
		return turn{send: true}
	}
	m := &member{msg, fence, make(chan turn, 1)}
	g.waiting.Push(namespace, m)
	g.mu.Unlock()
	select {
	case t := <-m.turn:
		return t
	case <-time.After(publishFor):
	}
	if g.leave(namespace, m) {
		return turn{err: errAlone}
	}
	return <-m.turn
}

// leave reports whether a member was still waiting.
func (g *group) leave(namespace string, m *member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.waiting.Remove(namespace, func(other *member) bool { return other == m })
}

// release ends a member's part in a round. The last to do so begins the next.
func (g *group) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.busy--; g.busy > 0 {
		return
	}
	if max(g.last, g.waiting.Len()) >= leastQuickBatch && g.wantsMore() {
		g.busy = 1
		go g.gather()
		return
	}
	g.begin()
}

// wantsMore needs the lock. Waiting then costs no throughput, and a batch's fixed cost is shared by more commits.
func (g *group) wantsMore() bool {
	return g.waiting.Len() < ampleBatch && g.crowded != nil && g.crowded()
}

func (g *group) gather() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for until := time.Now().Add(gatherFor); g.wantsMore() && time.Now().Before(until); {
		g.mu.Unlock()
		time.Sleep(gatherStep)
		g.mu.Lock()
	}
	g.begin()
}

func goroutinesWait() bool {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return runnable[0].Value.Uint64() > 0
}

// begin needs the lock.
func (g *group) begin() {
	var round []*member
	for size := 0; g.waiting.Len() > 0 && len(round) < mostBatch && size < batchBytes; size += len(round[len(round)-1].msg.Data) {
		round = append(round, g.waiting.Pop())
	}
	if g.last = len(round); g.worthABatch(round) {
		g.busy = 1
		round[0].turn <- turn{send: true, batch: round}
		return
	}
	g.busy = len(round)
	for _, m := range round {
		m.turn <- turn{send: true}
	}
}

func (g *group) worthABatch(round []*member) bool {
	fenced := func(m *member) bool { return m.fence != nil } // which needs a batch anyway
	return len(round) >= leastBatch || len(round) >= leastQuickBatch && g.quick != nil && g.quick() || len(round) > 1 && slices.ContainsFunc(round, fenced)
}
