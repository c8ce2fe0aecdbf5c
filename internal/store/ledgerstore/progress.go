package ledgerstore

import (
	"context"
	"sync"
	"sync/atomic"
)

// progress is how far the views have got, and who waits for them to get further.
type progress struct {
	sequence atomic.Uint64

	mu      sync.Mutex
	waiting map[uint64]chan struct{}
}

// Sequence gives the last ledger message that every view has seen.
func (l *Ledger) Sequence() uint64 { return l.progress.sequence.Load() }

// Await returns once every view has seen the message with this sequence.
func (l *Ledger) Await(ctx context.Context, sequence uint64) error {
	if l.Sequence() >= sequence {
		return nil
	}
	p := &l.progress
	p.mu.Lock()
	if l.Sequence() >= sequence {
		p.mu.Unlock()
		return nil
	}
	reached, ok := p.waiting[sequence]
	if !ok {
		reached = make(chan struct{})
		p.waiting[sequence] = reached
	}
	p.mu.Unlock()
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// AwaitShown returns once every view has seen the last commit that any of them has. Unlike Sync, it asks nothing of NATS.
func (l *Ledger) AwaitShown(ctx context.Context) error {
	if latest := l.latest.Load(); latest != nil {
		return l.Await(ctx, latest.Sequence)
	}
	return nil
}

func (p *progress) reach(sequence uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sequence.Store(sequence)
	if reached, ok := p.waiting[sequence]; ok {
		close(reached)
		delete(p.waiting, sequence)
	}
}

// skipTo is reach across a gap.
func (p *progress) skipTo(sequence uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sequence.Store(sequence)
	for awaited, reached := range p.waiting {
		if awaited <= sequence {
			close(reached)
			delete(p.waiting, awaited)
		}
	}
}

func (p *progress) position() (sequence uint64, awaited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sequence.Load(), len(p.waiting) > 0
}
