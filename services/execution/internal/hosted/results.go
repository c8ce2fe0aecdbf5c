package hosted

import (
	"context"

	"github.com/remit/remit/internal/base/turns"
)

// results counts the tool results of one conversation, past the first turns.SmallBytes. A conversation keeps its room while it
// waits for more, so all could wait for each other. To prevent that, one in each namespace goes on to its end without waiting.
type results struct {
	Room
	holder      turns.Holder
	bytes, held int
	isOver      bool
}

// add waits for room for so many more bytes, or for the turn to do without.
func (r *results) add(ctx context.Context, bytes int) error {
	r.bytes += bytes
	more := r.bytes - turns.SmallBytes - r.held
	if more <= 0 {
		return nil
	}
	if r.isOver || !r.pool.Take(r.holder, more) && !r.wait(ctx, more) {
		r.pool.Charge(r.holder, more)
	}
	r.held += more
	return context.Cause(ctx)
}

// wait reports whether it took the room.
func (r *results) wait(ctx context.Context, bytes int) bool {
	ctx, stop := context.WithCancel(ctx)
	over := make(chan bool)
	go func() {
		err := r.over.Await(ctx, r.holder.Namespace)
		stop()
		over <- err == nil
	}()
	err := r.pool.Wait(ctx, r.holder, bytes)
	stop()
	r.isOver = <-over
	return err == nil
}

func (r *results) leave() {
	if r.held > 0 {
		r.pool.Release(r.holder, r.held)
	}
	if r.isOver {
		r.over.Leave(r.holder.Namespace)
	}
}
