package ledgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A queue is a durable consumer of the ledger's commits, which replicas share. NATS gives each commit to one of
// them, and again until it is acknowledged. It holds only positions, so a backlog copies nothing.
const (
	queuePrefix = "queue_"
	// QueueLease is how long a replica may hold a commit without a word, before another is given it.
	QueueLease = 15 * time.Second
	// queueWindow bounds the commits that have been given out and not acknowledged. The rest wait in the ledger.
	queueWindow = 1024
	// queueIdle is when NATS removes a queue that no replica reads. No replica removes one, since another's config may still have it.
	queueIdle = 72 * time.Hour
)

// Queue finds a queue, or makes one that starts after a sequence.
func (l *Ledger) Queue(ctx context.Context, name string, after uint64) (_ jetstream.Consumer, made bool, err error) {
	return openQueue(ctx, l.reader, name, after)
}

func openQueue(ctx context.Context, js jetstream.JetStream, name string, after uint64) (_ jetstream.Consumer, made bool, err error) {
	queue, err := js.Consumer(ctx, Stream, queuePrefix+name)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return queue, false, err
	}
	queue, err = js.CreateConsumer(ctx, Stream, jetstream.ConsumerConfig{
		Durable: queuePrefix + name, FilterSubject: "ledger.*.>", // which leaves out most barriers
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: QueueLease, MaxAckPending: queueWindow, InactiveThreshold: queueIdle,
	})
	if errors.Is(err, jetstream.ErrConsumerExists) { // another replica was quicker
		queue, err = js.Consumer(ctx, Stream, queuePrefix+name)
		return queue, false, err
	}
	return queue, err == nil, err
}

// Backlog counts the commits that a queue's readers have yet to acknowledge.
func (l *Ledger) Backlog(ctx context.Context, name string) (uint64, error) {
	queue, err := l.reader.Consumer(ctx, Stream, queuePrefix+name)
	if err != nil {
		return 0, err
	}
	return queue.CachedInfo().NumPending + uint64(queue.CachedInfo().NumAckPending), nil
}

// QueuePositions gives, for each queue, a sequence up to which all is acknowledged. A backup saves them, and a trim stops at them.
func QueuePositions(ctx context.Context, js jetstream.JetStream) (map[string]uint64, error) {
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return nil, fmt.Errorf("list the ledger's queues: %w", err)
	}
	positions, consumers := map[string]uint64{}, stream.ConsumerNames(ctx) // a cluster's list of their states leaves out any that is slow to answer
	var failed error
	for consumer := range consumers.Name() {
		if name, ok := strings.CutPrefix(consumer, queuePrefix); ok {
			queue, err := stream.Consumer(ctx, consumer)
			if failed = cmp.Or(failed, err); err == nil {
				positions[name] = max(queue.CachedInfo().AckFloor.Stream+1, queue.CachedInfo().Config.OptStartSeq) - 1
			}
		}
	}
	if err := cmp.Or(consumers.Err(), failed); err != nil {
		return nil, fmt.Errorf("list the ledger's queues: %w", err)
	}
	return positions, nil
}

// QueuePositions is the function of that name, on the ledger's own connection.
func (l *Ledger) QueuePositions(ctx context.Context) (map[string]uint64, error) {
	return QueuePositions(ctx, l.reader)
}

// RestoreQueues undoes QueuePositions, on a stream that has its messages back.
func RestoreQueues(ctx context.Context, js jetstream.JetStream, positions map[string]uint64) error {
	for name, after := range positions {
		if _, _, err := openQueue(ctx, js, name, after); err != nil {
			return fmt.Errorf("restore the queue %q: %w", name, err)
		}
	}
	return nil
}
