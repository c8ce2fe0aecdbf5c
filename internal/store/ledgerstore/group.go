package ledgerstore

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/store/ledger"
)

// One server syncs once for each message, or a few times for a whole atomic
// batch. So when syncs are the limit and commits queue up, they go as a batch.
// A cluster groups its syncs by itself.
const (
	// slots is how many messages or batches may be on their way at once.
	slots = 2
	// leastBatch is where a batch becomes cheaper than its messages.
	leastBatch, mostBatch = 24, 256
	// batchBytes closes a batch early, since every other write waits for its sync.
	batchBytes = 1 << 20

	batchHeader = "Nats-Batch-Id"
)

// errAlone tells a commit to go by itself: no slot came free in time, or its batch
// failed, perhaps over another's expectation, or was stored unacknowledged.
var errAlone = errors.New("the batch was not acknowledged")

// group is the commits that wait for a slot. Namespaces take turns.
type group struct {
	mu      sync.Mutex
	busy    int
	waiting turns.Line[*member]
}

type member struct {
	msg *nats.Msg
	// turn gives it a slot, with the batch to send or else alone; or it tells of a batch that another sent.
	turn chan turn
}

type turn struct {
	slot     bool
	batch    []*member
	sequence uint64
	err      error
}

// send is publish for a commit's first try. It waits for a slot, which is never held longer than one publish.
// Authority's commits never wait, so that no flood delays a revocation.
func (l *Ledger) send(ctx context.Context, msg *nats.Msg) (uint64, error) {
	_, rest, _ := strings.Cut(msg.Subject, ".")
	namespace, topic, _ := strings.Cut(rest, ".")
	if l.clustered || len(msg.Data) > smallCommit || topic == ledger.AuthorityTopic {
		return l.publish(ctx, msg)
	}
	t := l.group.join(namespace, msg)
	if !t.slot {
		return t.sequence, t.err
	}
	defer l.group.release()
	if t.batch == nil {
		return l.publish(ctx, msg)
	}
	first, err := l.publishBatch(context.WithoutCancel(ctx), t.batch)
	if err != nil {
		err = errAlone
	}
	for i, m := range t.batch[1:] {
		m.turn <- turn{sequence: first + 1 + uint64(i), err: err}
	}
	return first, err
}

func (g *group) join(namespace string, msg *nats.Msg) turn {
	g.mu.Lock()
	if g.busy < slots {
		g.busy++
		g.mu.Unlock()
		return turn{slot: true}
	}
	m := &member{msg, make(chan turn, 1)}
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

// release hands a slot to the commit whose turn is next.
func (g *group) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch n := min(g.waiting.Len(), mostBatch); {
	case n == 0:
		g.busy--
	case n < leastBatch:
		g.waiting.Pop().turn <- turn{slot: true}
	default:
		batch := make([]*member, 0, n)
		for size := 0; len(batch) < n && size < batchBytes; size += len(batch[len(batch)-1].msg.Data) {
			batch = append(batch, g.waiting.Pop())
		}
		batch[0].turn <- turn{slot: true, batch: batch}
	}
}

// publishBatch gives the sequence of the first message. The server stores all of them in a row, or none.
func (l *Ledger) publishBatch(ctx context.Context, batch []*member) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	nc, id := l.writer.Conn(), ids.New("b")
	var msg *nats.Msg
	for i, m := range batch {
		msg = &nats.Msg{Subject: m.msg.Subject, Header: maps.Clone(m.msg.Header), Data: m.msg.Data}
		msg.Header.Set(batchHeader, id)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == len(batch)-1 {
			break
		}
		if err := nc.PublishMsg(msg); err != nil {
			return 0, err
		}
	}
	msg.Header.Set("Nats-Batch-Commit", "1")
	reply, err := nc.RequestMsgWithContext(ctx, msg)
	var ack struct {
		Seq, Count uint64
		Error      *jetstream.APIError
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &ack)
	}
	switch {
	case err != nil:
		return 0, err
	case ack.Error != nil:
		return 0, ack.Error
	case ack.Count != uint64(len(batch)):
		return 0, errors.New("the batch was acknowledged in part")
	}
	return ack.Seq - ack.Count + 1, nil
}

// awaitSync returns once every batch that a consumer has seen is on the disk. The server
// shows a batch to consumers before it syncs it, but answers no get until it has.
func (l *Ledger) awaitSync(ctx context.Context) error {
	return backoff.Persist(ctx, func(err error) bool { return err != nil }, func() error {
		ctx, cancel := context.WithTimeout(ctx, publishFor)
		defer cancel()
		_, err := l.stream.GetLastMsgForSubject(ctx, barrierSubject) // any get will do, and this one's answer is empty
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
}
