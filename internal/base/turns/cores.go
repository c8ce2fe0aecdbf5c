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

// A turn is only a courtesy to other namespaces, so it must not be what fails a call: every turn lapses, and every waiter goes on in the end.
const (
	// A computation keeps its turn for leastTurn, and work waits for leastWait. Both grow with the largest work, which takes seconds itself.
	leastTurn, leastWait             = time.Second, 2 * time.Second
	computePerByte, longest          = 200 * time.Nanosecond, 6 * time.Second
	transferPerByte, longestTransfer = 40 * time.Nanosecond, 200 * time.Millisecond
	// A wait takes at most one part in waitParts of the time until lastStretch before its deadline.
	// So however many waits a request makes, they leave it that stretch.
	waitParts, lastStretch = 4, time.Second
	askEvery               = 100 * time.Millisecond
)

// Cores lets one namespace's large work use half of a process's cores, whichever service and step it is in.
// Go gives each runnable goroutine 10 ms or more, so otherwise every small step of another namespace's request would wait that long for each.
type Cores struct {
	gate  Gate
	taken atomic.Int64
}

// NewCores has more turns than cores, since work keeps its turn while it is off its core.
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
	patient   func() bool // may be nil
}

// For gives a context under which large work takes a namespace's turns.
func (c *Cores) For(ctx context.Context, namespace string) context.Context {
	return context.WithValue(ctx, shareKey{}, share{Cores: c, namespace: namespace})
}

// While gives a context whose waits for a turn end once patient, which another goroutine asks, says no.
// It is for work that holds up others, whose deadlines ctx does not have.
func While(ctx context.Context, patient func() bool) context.Context {
	s, shared := ctx.Value(shareKey{}).(share)
	if !shared {
		return ctx
	}
	s.patient = patient
	return context.WithValue(ctx, shareKey{}, s)
}

// Compute waits a while for a turn at work on so many bytes, if they are large and ctx is a namespace's, and then goes on with or without one.
// It fails only if ctx ends meanwhile. done is never nil, and may be called again.
func Compute(ctx context.Context, bytes int) (done func(), err error) {
	return take(ctx, bytes, max(leastTurn, computeTime(bytes)))
}

// Transfer is Compute for moving bytes to or from a peer, such as NATS, a caller or a tool server.
// Its turn lapses sooner, so a slow peer holds up little else.
func Transfer(ctx context.Context, bytes int) (done func(), err error) {
	return take(ctx, bytes, min(time.Duration(bytes)*transferPerByte, longestTransfer))
}

func take(ctx context.Context, bytes int, keep time.Duration) (done func(), err error) {
	if bytes <= SmallBytes {
		return func() {}, nil
	}
	s, shared := ctx.Value(shareKey{}).(share)
	if !shared {
		return func() {}, nil
	}
	waiting, cancel := context.WithTimeout(ctx, patience(ctx, bytes))
	defer cancel()
	if s.patient != nil {
		go s.watch(waiting, cancel)
	}
	if s.gate.Await(waiting, s.namespace) != nil {
		return func() {}, context.Cause(ctx)
	}
	s.taken.Add(1)
	leave := sync.OnceFunc(func() { s.gate.Leave(s.namespace) })
	lapse := time.AfterFunc(keep, leave)
	return func() { lapse.Stop(); leave() }, nil
}

func (s share) watch(waiting context.Context, giveUp func()) {
	defer giveUp()
	for s.patient() {
		select {
		case <-waiting.Done():
			return
		case <-time.After(askEvery):
		}
	}
}

func patience(ctx context.Context, bytes int) time.Duration {
	wait := max(leastWait, computeTime(bytes))
	if deadline, set := ctx.Deadline(); set {
		wait = min(wait, (time.Until(deadline)-lastStretch)/waitParts)
	}
	return wait
}

func computeTime(bytes int) time.Duration { return min(time.Duration(bytes)*computePerByte, longest) }
