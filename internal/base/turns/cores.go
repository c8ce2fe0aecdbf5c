package turns

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// SmallBytes is the size up to which work takes no turn and no room, so that large work cannot hold it up.
const SmallBytes = 64 << 10

const transferPerByte, longestTransfer = 40 * time.Nanosecond, 200 * time.Millisecond

// Cores lets one namespace's large work use half of a process's cores, whichever service and step it is in.
// Go gives each runnable goroutine 10 ms or more, so otherwise every small step of another namespace's request would wait that long for each.
type Cores struct {
	gate  Gate
	taken atomic.Int64
}

// NewCores has more turns than cores, since work keeps its turn to its end.
func NewCores() *Cores {
	return &Cores{gate: Gate{Each: HalfOfCores(), All: 16 * HalfOfCores()}}
}

// HalfOfCores is at least one.
func HalfOfCores() int { return max(runtime.GOMAXPROCS(0)/2, 1) }

// Taken counts the turns so far.
func (c *Cores) Taken() int64 { return c.taken.Load() }

type shareKey struct{}

type share struct {
	*Cores
	namespace string
}

// For gives a context under which large work takes a namespace's turns.
func (c *Cores) For(ctx context.Context, namespace string) context.Context {
	return context.WithValue(ctx, shareKey{}, share{c, namespace})
}

// Compute waits for a turn at work on so many bytes, if they are large and ctx is a namespace's. It fails only if ctx ends first.
// The work must wait for nothing that may need a turn itself. done is never nil, and may be called again.
func Compute(ctx context.Context, bytes int) (done func(), err error) {
	if bytes <= SmallBytes {
		return func() {}, nil
	}
	s, shared := ctx.Value(shareKey{}).(share)
	if !shared {
		return func() {}, nil
	}
	if err := s.gate.Await(ctx, s.namespace); err != nil {
		return func() {}, err
	}
	s.taken.Add(1)
	return sync.OnceFunc(func() { s.gate.Leave(s.namespace) }), nil
}

// Transfer is Compute for moving bytes to or from a peer, such as NATS, a caller or a tool server.
// Its turn lapses, so a slow peer holds up little else.
func Transfer(ctx context.Context, bytes int) (done func(), err error) {
	leave, err := Compute(ctx, bytes)
	if bytes <= SmallBytes || err != nil {
		return leave, err
	}
	lapse := time.AfterFunc(TransferTime(bytes), leave)
	return func() { lapse.Stop(); leave() }, nil
}

// TransferTime is how long a quick peer would take over so many bytes, up to longestTransfer.
func TransferTime(bytes int) time.Duration {
	return min(time.Duration(bytes)*transferPerByte, longestTransfer)
}
