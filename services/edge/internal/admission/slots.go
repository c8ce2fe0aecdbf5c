package admission

import (
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
)

// ErrBusy refuses a request that finds no slot free.
var ErrBusy = fault.Unavailable("the gateway has too much work in flight for limits.in_flight; try again")

// slot is the one that a request holds, if any.
type slot struct {
	class  *turns.Pool
	holder turns.Holder
}

// take releases the slot that is held, and takes one of another class. A request that finds none free is refused, not queued.
func (s *slot) take(class *turns.Pool, holder turns.Holder) error {
	s.release()
	if !class.Take(holder, 1) {
		return ErrBusy
	}
	*s = slot{class, holder}
	return nil
}

// keepFor empties s, but keeps its slot taken for d, or until release is called.
func (s *slot) keepFor(d time.Duration) (release func()) {
	kept := *s
	*s = slot{}
	timer := time.AfterFunc(d, kept.release)
	return func() {
		if timer.Stop() {
			kept.release()
		}
	}
}

func (s *slot) release() {
	if s.class != nil {
		s.class.Release(s.holder, 1)
		s.class = nil
	}
}

// SmallBytes is the size up to which a request reserves no bytes, so that large requests cannot crowd it out.
const SmallBytes = turns.SmallBytes

var errTooManyBytes = fault.Unavailable("the gateway has too many large requests in flight for limits.in_flight_mib; try again")

// reservation is a request's share of the bytes in flight.
type reservation struct {
	class  *turns.Pool
	holder turns.Holder
	bytes  int
}

// grow raises the reservation to a total of so many bytes.
func (b *reservation) grow(bytes int) error {
	if bytes <= max(b.bytes, SmallBytes) {
		return nil
	}
	if b.release(); !b.class.Take(b.holder, bytes) { // as a whole, so that a request that comes alone may pass its share
		return errTooManyBytes
	}
	b.bytes = bytes
	return nil
}

func (b *reservation) release() {
	if b.bytes > 0 {
		b.class.Release(b.holder, b.bytes)
		b.bytes = 0
	}
}

// Reserve makes room for a request of a given size, until the request ends. A transport that knows the
// size in advance calls it before reading.
func (r *Request) Reserve(bytes int) error { return r.reservation.grow(bytes) }

// Parse runs work that takes only CPU, and in proportion to the request's size, in the namespace's turn.
func (r *Request) Parse(work func() error) error {
	done, err := turns.Compute(r.ctx, r.reservation.bytes)
	if err != nil {
		return err
	}
	defer done()
	return work()
}

// entity is the holder of a resolved request's slots and bytes.
func entity(resolution *meshv1.Resolution) turns.Holder {
	return turns.Holder{Namespace: resolution.Namespace, Member: resolution.EntityId}
}
