package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/telemetry"
)

const (
	quietTimeout = 2 * time.Second
	ackTimeout   = time.Minute
	// A restore waits for its acknowledgements after this many messages, or bytes.
	windowMessages = 512
	windowBytes    = 8 << 20
)

// readStream gives the messages that a stream holds now, after a sequence. A missing stream holds none.
func readStream(ctx context.Context, js jetstream.JetStream, name string, after uint64, each func(message) error) error {
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil || stream.CachedInfo().State.Msgs == 0 || stream.CachedInfo().State.LastSeq <= after {
		return err
	}
	// A consumer that goes quiet is replaced. It would never notice by itself that
	// its pull was lost, as each wait for a message restarts its heartbeat timer.
	next, last := after+1, stream.CachedInfo().State.LastSeq
	for timeout := quietTimeout; ; {
		first, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(">"))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound): // the last ones are erased, or lost
			return nil
		case err != nil:
			return fmt.Errorf("read %s: %w", name, err)
		}
		from := next
		switch next, err = readUntilQuiet(ctx, stream, from, last, timeout, each); {
		case err != nil || next > last:
			return err
		case next == from && timeout > ackTimeout:
			return fmt.Errorf("read %s: NATS holds message %d, but does not deliver it", name, first.Sequence)
		case next == from:
			timeout *= 2
		}
	}
}

// readUntilQuiet gives the sequence to go on from.
func readUntilQuiet(ctx context.Context, stream jetstream.Stream, next, last uint64, timeout time.Duration,
	each func(message) error) (uint64, error) {
	name := stream.CachedInfo().Config.Name
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next, InactiveThreshold: 30 * time.Second,
		MaxResetAttempts: 3, // by default it tries for ever, whatever ctx says
	})
	if err != nil {
		return next, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(16 << 20))
	if err != nil {
		return next, err
	}
	defer messages.Stop()
	for next <= last && ctx.Err() == nil {
		msg, err := messages.Next(jetstream.NextMaxWait(timeout))
		if errors.Is(err, nats.ErrTimeout) {
			break
		}
		if err != nil {
			return next, fmt.Errorf("read %s: %w", name, err)
		}
		meta, err := msg.Metadata()
		if err == nil {
			err = each(message{meta.Sequence.Stream, msg.Subject(), msg.Headers().Get(telemetry.Header), msg.Data()})
		}
		if err != nil {
			return next, err
		}
		if next = meta.Sequence.Stream + 1; meta.NumPending == 0 {
			break
		}
	}
	return next, ctx.Err()
}

// load publishes. A ledger message must get its own sequence.
func load(ctx context.Context, js jetstream.JetStream, from source) error {
	type pending struct {
		message
		ack jetstream.PubAckFuture
	}
	var window []pending
	size := 0
	awaitAcks := func() error {
		ctx, cancel := context.WithTimeout(ctx, ackTimeout)
		defer cancel()
		for _, p := range window {
			select {
			case ack := <-p.ack.Ok():
				if p.inLedger() && ack.Sequence != p.Sequence {
					return fmt.Errorf("ledger message %d was stored as %d: something else is writing to the ledger", p.Sequence, ack.Sequence)
				}
			case err := <-p.ack.Err():
				return fmt.Errorf("store a message: %w", err)
			case <-ctx.Done():
				return fmt.Errorf("store a message: %w", ctx.Err())
			}
		}
		window, size = nil, 0
		return nil
	}
	err := from(func(m message) error {
		msg := nats.NewMsg(m.Subject)
		if msg.Data = m.Data; m.Traceparent != "" {
			msg.Header.Set(telemetry.Header, m.Traceparent)
		}
		ack, err := js.PublishMsgAsync(msg)
		if err != nil {
			return fmt.Errorf("store a message: %w", err)
		}
		if window, size = append(window, pending{m, ack}), size+len(m.Data); len(window) < windowMessages && size < windowBytes {
			return nil
		}
		return awaitAcks()
	})
	if err != nil {
		return err
	}
	return awaitAcks()
}
