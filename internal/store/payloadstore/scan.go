package payloadstore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A scan fetches this much at a time, and its consumer may sit idle for scanIdle.
const (
	scanNames, scanChunks = 4096, 64
	scanIdle              = 5 * time.Minute
)

// Chunk is one of the stream's messages.
type Chunk struct {
	Sequence uint64
	Subject  string
	Data     []byte
}

// Extent gives the stream's last sequence, and how many of the messages up to there it no longer has.
func (s *Store) Extent(ctx context.Context) (last, gone uint64, _ error) {
	stream, err := s.js.Stream(ctx, Stream)
	if err != nil {
		return 0, 0, fmt.Errorf("read the payload store: %w", err)
	}
	state := stream.CachedInfo().State
	return state.LastSeq, state.LastSeq - state.Msgs, nil
}

// Next gives the sequence of the first message after another that matches some subjects, or 0.
func (s *Store) Next(ctx context.Context, subjects string, after uint64) (uint64, error) {
	chunk, err := s.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subjects))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("read the payload store: %w", err)
	}
	return chunk.Sequence, nil
}

// Scan gives all that the stream holds after a sequence and through another, in order. It needs the right to make consumers.
func (s *Store) Scan(ctx context.Context, after, through uint64, withData bool) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for after, stuck := after, 0; after < through; stuck++ {
			// A consumer may be on a replica that is behind, so the leader says whether there is more.
			next, err := s.Next(ctx, ">", after)
			if err == nil && (next == 0 || next > through) {
				return
			}
			stopped := false
			if err == nil && stuck > 3 {
				err = fmt.Errorf("NATS holds message %d, but does not deliver it", next)
			} else if err == nil {
				err = s.consume(ctx, next, withData, func(c Chunk) bool {
					after, stuck = c.Sequence, 0
					stopped = after > through || !yield(c, nil)
					return !stopped && after < through
				})
			}
			if err != nil && !stopped {
				yield(Chunk{}, fmt.Errorf("scan the payload store: %w", err))
			}
			if err != nil || stopped {
				return
			}
		}
	}
}

// consume stops when take does, or at the first message that it cannot be sure comes next.
func (s *Store) consume(ctx context.Context, from uint64, withData bool, take func(Chunk) bool) error {
	creating, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	consumer, err := s.js.CreateConsumer(creating, Stream, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy,
		HeadersOnly: !withData, MemoryStorage: true, Replicas: 1, InactiveThreshold: scanIdle,
	})
	if err != nil {
		return fmt.Errorf("make a consumer, which a NATS config from an earlier release does not allow: %w", err)
	}
	defer func() {
		deleting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.js.DeleteConsumer(deleting, Stream, consumer.CachedInfo().Name) // else it expires
	}()
	size := scanNames
	if withData {
		size = scanChunks
	}
	for delivered, more := uint64(0), true; more && ctx.Err() == nil; {
		batch, err := consumer.FetchNoWait(size)
		if err != nil {
			return err
		}
		more = false
		for msg := range batch.Messages() {
			meta, err := msg.Metadata()
			if delivered++; err != nil || meta.Sequence.Consumer != delivered || !take(Chunk{meta.Sequence.Stream, msg.Subject(), msg.Data()}) {
				return err
			}
			more = meta.NumPending > 0
		}
	}
	return ctx.Err()
}
