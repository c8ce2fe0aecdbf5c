package mesh

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
)

// SmallBytes is the size up to which a reply takes no room, so that large ones cannot hold it up.
const SmallBytes = turns.SmallBytes

var errNoRoom = fault.Unavailable("the caller's large replies hold its share of limits.replies_mib; try again")

// room is what a public call's large replies hold of Server.Replies. They hold it until the caller pulls again or
// closes the call, which the edge does once it has passed them on. So the edge's copies are counted too. Outbox.mu guards it.
type room struct {
	pool   *turns.Pool // nil if replies are not counted
	holder turns.Holder
	// reserved is for the next reply, queued for those in the outbox, and sent for those that the caller has.
	reserved, queued, sent int
	// read, if anyone waits for it, is closed when the caller has read them all.
	read chan struct{}
}

func (r *room) counts(bytes int) bool { return r.pool != nil && bytes > SmallBytes }

// queue counts a reply in place of what was reserved for it.
func (r *room) queue(bytes int) {
	if r.counts(bytes) {
		r.pool.Charge(r.holder, bytes-r.reserved)
		r.reserved, r.queued = 0, r.queued+bytes
	}
}

// free gives back one of its parts.
func (r *room) free(part *int) {
	if *part > 0 {
		r.pool.Release(r.holder, *part)
		*part = 0
	}
	if r.read != nil && r.queued+r.sent == 0 {
		close(r.read)
		r.read = nil
	}
}

func (o *Outbox) countAgainst(pool *turns.Pool, holder turns.Holder) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.room.pool, o.room.holder = pool, holder
}

type outboxKey struct{}

// Reserve waits for room for a handler's next reply, before the handler makes it.
func Reserve(ctx context.Context, bytes int) error {
	o, _ := ctx.Value(outboxKey{}).(*Outbox)
	if o == nil || !o.room.counts(bytes) {
		return nil
	}
	if deadline, set := ctx.Deadline(); set { // leave time to make the reply
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Until(deadline)*2/3, errNoRoom)
		defer cancel()
	}
	if err := o.room.pool.Wait(ctx, o.room.holder, bytes); err != nil {
		return err
	}
	o.addReserved(bytes)
	return nil
}

// ReadInTurn is Reserve for a reply whose size is not known beforehand. If there is no room for it, it is dropped, and read again when there is.
func ReadInTurn[Reply proto.Message](ctx context.Context, read func() (Reply, error)) (Reply, error) {
	reply, err := read()
	o, _ := ctx.Value(outboxKey{}).(*Outbox)
	if err != nil || o == nil {
		return reply, err
	}
	switch size := proto.Size(reply); {
	case !o.room.counts(size):
	case o.room.pool.Take(o.room.holder, size):
		o.addReserved(size)
	default:
		var none Reply
		if err := Reserve(ctx, size); err != nil {
			return none, err
		}
		return read()
	}
	return reply, nil
}

func (o *Outbox) addReserved(bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.room.reserved += bytes
}

// Settle gives back unused room, and waits until the caller has read the large replies so far, or the call is cancelled.
func (o *Outbox) Settle() {
	o.mu.Lock()
	r := &o.room
	if r.free(&r.reserved); r.read == nil && r.queued+r.sent > 0 {
		r.read = make(chan struct{})
	}
	read := r.read
	o.mu.Unlock()
	if read == nil {
		return
	}
	select {
	case <-read:
	case <-o.ctx.Done():
		o.mu.Lock()
		defer o.mu.Unlock()
		r.free(&r.queued)
		r.free(&r.sent)
	}
}
