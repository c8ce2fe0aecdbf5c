package mesh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
)

const (
	// maxPullWait is the longest a pull waits for something to send.
	maxPullWait = 4 * time.Second
	// abandonAfter is how long a caller may go without pulling.
	abandonAfter = 15 * time.Second
	// outboxBytes is how far a handler may run ahead of its caller.
	outboxBytes = 256 << 10
)

var errAbandoned = fault.Unavailable("the stream was read too slowly; resume it from the last cursor")

// Outbox is the handler's side of an exchange.
type Outbox struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	conn   *Conn

	mu      sync.Mutex
	items   [][]byte
	size    int           // of the items
	drained chan struct{} // made by a Send that waits for room
	replyTo string        // the reply subject of the waiting pull
	subject string        // where pulls arrive, once a second one is needed
	timer   *time.Timer
	due     time.Time
	opened  bool
	closing bool // see SendLast
	ended   bool
	failure error
	room    room
}

func newOutbox(ctx context.Context, conn *Conn, replyTo string) *Outbox {
	o := &Outbox{conn: conn, replyTo: replyTo}
	o.ctx, o.cancel = context.WithCancelCause(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.due, o.timer = time.Now().Add(maxPullWait), time.AfterFunc(maxPullWait, o.tick)
	return o
}

// Open tells the caller that the stream is accepted, before there is anything to send.
func (o *Outbox) Open() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.opened = true
	o.flush()
}

// Send queues an item, waiting while the caller is far behind. It is safe for concurrent use.
func (o *Outbox) Send(item proto.Message) error {
	encoded, err := Encode(item)
	if err != nil {
		return err
	}
	return o.SendItem(encoded)
}

// SendItem is Send for an item that several outboxes may share.
func (o *Outbox) SendItem(item Item) error {
	for o.ctx.Err() == nil {
		drained := o.offer(item)
		if drained == nil {
			return nil
		}
		select {
		case <-drained:
		case <-o.ctx.Done():
		}
	}
	return context.Cause(o.ctx)
}

// SendLast queues an item that goes with the handler's outcome, which saves the caller a pull. The handler must return next.
func (o *Outbox) SendLast(item proto.Message) error {
	o.mu.Lock()
	o.closing = true
	o.mu.Unlock()
	return o.Send(item)
}

// Cancel ends the handler's context, and gives the caller this error.
func (o *Outbox) Cancel(cause error) { o.cancel(cause) }

// offer queues an item, or gives a signal to wait for.
func (o *Outbox) offer(item Item) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size >= outboxBytes {
		if o.drained == nil {
			o.drained = make(chan struct{})
		}
		return o.drained
	}
	o.opened = true
	if o.queue(item); !o.closing {
		o.flush()
	}
	return nil
}

// hold queues an item that goes with the handler's outcome, and gives the bytes that are queued. It never waits.
func (o *Outbox) hold(message proto.Message) (int, error) {
	item, err := Encode(message)
	if err != nil {
		return 0, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.opened = true // a tick may send it early
	o.queue(item)
	return o.size, nil
}

func (o *Outbox) queue(item Item) {
	o.room.queue(len(item))
	o.items, o.size = append(o.items, item), o.size+len(item)
}

// end queues a unary reply, if there is one, with the outcome.
func (o *Outbox) end(reply Item, failure error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if errors.Is(failure, fault.ErrUnauthenticated) {
		o.items, o.size = nil, 0 // a revoked caller does not get what was still queued
		o.room.free(&o.room.queued)
	}
	if reply != nil {
		o.queue(reply)
	}
	o.ended, o.failure = true, failure
	o.flush()
}

func (o *Outbox) pulled(msg *nats.Msg) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.replyTo = msg.Reply
	o.room.free(&o.room.sent)
	// All idle streams are answered at the same instant, which is much cheaper than waking for each.
	o.tickIn(time.Until(time.Now().Truncate(maxPullWait).Add(maxPullWait)))
	if len(o.items) > 0 || o.ended {
		o.flush()
	}
}

func (o *Outbox) tickIn(wait time.Duration) {
	o.due = time.Now().Add(wait)
	o.timer.Reset(wait)
}

func (o *Outbox) tick() {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case time.Now().Before(o.due): // it was put off while this tick waited for the lock
	case o.replyTo != "":
		o.flush()
	default:
		o.conn.direct.Delete(o.subject)
		o.cancel(errAbandoned)
	}
}

// flush answers the waiting pull, if there is one.
func (o *Outbox) flush() {
	if o.replyTo == "" {
		return
	}
	header := nats.Header{}
	large := o.room.queued > 0 && o.failure == nil // never the last reply, so that the caller says when it has read it
	if o.opened || large {
		header.Set(headerOpen, "1")
	}
	if o.ended && !large {
		o.timer.Stop()
		o.conn.direct.Delete(o.subject)
		if o.failure != nil {
			header.Set(headerFailed, failureKind(o.failure))
			o.items = append(o.items, appendItem(nil, encodeError(o.failure)))
		}
	} else {
		if o.subject == "" {
			o.subject = o.conn.listen(o.pulled)
		}
		header.Set(headerNext, o.subject)
		o.tickIn(abandonAfter)
	}
	if len(o.items) != 1 { // a lone one is not copied
		o.items = [][]byte{slices.Concat(o.items...)}
	}
	o.conn.reply(o.replyTo, header, o.items[0])
	o.replyTo, o.items, o.size = "", nil, 0
	if large {
		o.room.sent, o.room.queued = o.room.sent+o.room.queued, 0
	}
	o.room.free(&o.room.queued)
	if o.drained != nil {
		close(o.drained)
		o.drained = nil
	}
}
