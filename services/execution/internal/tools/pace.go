package tools

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
)

const (
	// firstAnswerWait is how long a tool's first call may hold up the calls that come with it.
	firstAnswerWait = 500 * time.Millisecond
	// mostPaces bounds the tools that are remembered. One that is forgotten starts again.
	mostPaces = 1 << 14
)

type paceKey struct{ namespace, tool string }

// pace spaces out a namespace's calls of a tool whose results are large. Sent together, they would all be made at once, and the
// gateway reads only a few at a time. A call keeps its turn until it is answered, or for as long as the last result would take to transfer.
type pace struct {
	gate  turns.Gate
	first time.Time
	// bytes is the size of the last result, or -1 before the first.
	bytes atomic.Int64
}

func newPace() *pace {
	p := &pace{gate: turns.Gate{Each: turns.HalfOfCores(), All: turns.HalfOfCores()}, first: time.Now()}
	p.bytes.Store(-1)
	return p
}

func (r *room) paceOf(namespace, tool string) *pace {
	key := paceKey{namespace, tool}
	r.mu.Lock()
	defer r.mu.Unlock()
	p, ok := r.paces.Get(key)
	if !ok {
		p = newPace()
		r.paces.Add(key, p)
	}
	return p
}

// hold is how long a call that is sent now may keep its turn. If that is not positive, it needs none.
func (p *pace) hold() time.Duration {
	if bytes := p.bytes.Load(); bytes >= 0 {
		return turns.TransferTime(int(bytes))
	}
	return firstAnswerWait - time.Since(p.first)
}

// awaitPace waits for a call's turn. answered ends it, and notes the size of the result, if there is one.
func (b *Bridge) awaitPace(ctx context.Context, c *call) (answered func(result []byte), err error) {
	p, leave := b.room.paceOf(c.namespace, c.Tool), func() {}
	if p.hold() > 0 {
		late := fault.Unavailable("%s was not called: it waited too long behind the namespace's other calls, which have large results; try again", c.Tool)
		if err := b.awaitTurn(ctx, c, late, func(ctx context.Context) error { return p.gate.Await(ctx, "") }); err != nil {
			return nil, err
		}
		c.began, leave = time.Now(), turns.Lapsing(p.hold(), func() { p.gate.Leave("") })
	}
	return func(result []byte) {
		if result != nil {
			p.bytes.Store(int64(len(result)))
		}
		leave()
	}, nil
}
