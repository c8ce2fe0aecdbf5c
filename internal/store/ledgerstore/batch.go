package ledgerstore

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/store/ledger"
)

const batchHeader = "Nats-Batch-Id"

// publishBatch gives the sequence of the first message. The server stores all of them in a row, or none.
// A message can expect only one subject's last sequence, so each guard that is not nil has an empty barrier before them.
func (l *Ledger) publishBatch(ctx context.Context, msgs []*nats.Msg, guards ...*ledger.Guard) (uint64, error) {
	batch := append(barriers(guards), msgs...)
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	nc, id := l.writer.Conn(), ids.New("b")
	answered := make(chan struct{})
	l.batches.Store(id, answered)
	defer l.batches.Delete(id)
	defer close(answered)
	var msg *nats.Msg
	for i, m := range batch {
		msg = &nats.Msg{Subject: m.Subject, Header: maps.Clone(m.Header), Data: m.Data}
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
	l.acknowledge(ack.Seq)
	return ack.Seq - uint64(len(msgs)) + 1, nil
}

// acknowledge notes that the server has synced all up to a sequence.
func (l *Ledger) acknowledge(sequence uint64) {
	for old := l.acknowledged.Load(); old < sequence && !l.acknowledged.CompareAndSwap(old, sequence); {
		old = l.acknowledged.Load()
	}
}

// awaitSync returns once the batch that holds a message is on the disk. The server shows a batch to consumers before it
// syncs it, but answers no get until it has. A get may wait for the next batch too, so a process's own go by their acknowledgements.
func (l *Ledger) awaitSync(ctx context.Context, batch string, msg jetstream.Msg) error {
	if answered, own := l.batches.Load(batch); own {
		<-answered.(chan struct{}) // within publishFor
	}
	if meta, err := msg.Metadata(); err == nil && meta.Sequence.Stream <= l.acknowledged.Load() {
		return nil
	}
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
