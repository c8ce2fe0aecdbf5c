package ledgerstore

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/store/ledger"
)

// stallAfter is how long the views may stand still, while someone waits for
// them, before the consumer is replaced. One whose node has died takes ten
// seconds to notice by itself.
const stallAfter = 500 * time.Millisecond

// createFor is short because a cluster leaves the request unanswered during an election, or if it picks a dead node.
const createFor = time.Second

// Follow feeds the views until ctx ends or a commit cannot be read; it never
// skips one. nc must be its own, as a consumer stalls behind heavy publishing.
func (l *Ledger) Follow(ctx context.Context, nc *nats.Conn, views ...ledger.View) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	following, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(l.lost, func() { fail(context.Cause(l.lost)) })()
	go l.recheckAfterOutages(following, nc.StatusChanged(nats.RECONNECTING, nats.CONNECTED))
	var applying sync.Mutex // a replaced consumer may still deliver
	var synced string       // the last batch known to be durable
	receive := func(msg jetstream.Msg) {
		applying.Lock()
		defer applying.Unlock()
		if following.Err() != nil {
			return
		}
		if batch := msg.Headers().Get(batchHeader); batch != "" && batch != synced {
			if l.awaitSync(following, batch, msg) != nil {
				return
			}
			synced = batch
		}
		if err := l.apply(following, msg, views); err != nil {
			fail(err)
		}
	}
	for following.Err() == nil {
		began := time.Now()
		if err := l.consume(following, js, receive); err != nil && following.Err() == nil {
			l.log.WarnContext(ctx, "cannot follow the ledger; trying again", "error", err)
			_ = backoff.Sleep(following, stallAfter-time.Since(began))
		}
	}
	applying.Lock() // no view runs after Follow has returned
	defer applying.Unlock()
	if ctx.Err() != nil {
		return nil //nolint:nilerr // asked to stop
	}
	return context.Cause(following)
}

// consume delivers from the views' position until it stalls.
func (l *Ledger) consume(ctx context.Context, js jetstream.JetStream, receive jetstream.MessageHandler) error {
	creating, cancel := context.WithTimeout(ctx, createFor)
	defer cancel()
	consumer, err := js.OrderedConsumer(creating, Stream, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: l.Sequence() + 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(receive, jetstream.PullMaxBytes(16<<20))
	if err != nil {
		return err
	}
	// After a reconnection the library resets the consumer by itself, and Stop waits
	// for that: ten seconds, if its request was lost in a cluster's election.
	defer func() { go consuming.Stop() }()
	for stuckAt, waited := uint64(0), false; backoff.Sleep(ctx, stallAfter) == nil; {
		at, waiting := l.progress.position()
		if waiting && waited && at == stuckAt {
			break
		}
		stuckAt, waited = at, waiting
	}
	return nil
}

func (l *Ledger) apply(ctx context.Context, msg jetstream.Msg, views []ledger.View) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	sequence, next := meta.Sequence.Stream, l.Sequence()+1
	if sequence < next {
		return nil
	}
	if sequence > next {
		if err := l.bridge(ctx, sequence-1, views); err != nil {
			return err
		}
	}
	commit, err := ledger.Decode(msg.Subject(), sequence, msg.Headers().Get(telemetry.Header), msg.Data())
	if commit != nil {
		err = l.extend(commit)
	}
	if err != nil {
		if lost, _ := l.lostSince(ctx, l.latest.Load()); lost != nil { // which breaks chains too, and has another remedy
			return lost
		}
		return l.damaged(ctx, "ledger", err)
	}
	if commit != nil {
		l.Recall(commit, views...)
	}
	l.progress.reach(sequence)
	return nil
}
