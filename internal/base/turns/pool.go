package turns

import (
	"context"
	"sync"
)

// Share is how much one may hold of what the others leave: four fifths, so that a flood always leaves room.
func Share(left int) int { return left - left/5 }

// Holder is a namespace, and optionally something within it, such as an entity or a tool server.
type Holder struct{ Namespace, Member string }

func (h Holder) key() string { return h.Namespace + " " + h.Member }

// Pool shares an amount, such as slots or bytes. A holder gets its Share, and all of a namespace's holders together get nine tenths
// of what the other namespaces leave. One that holds nothing is not bound by its share, so any amount that comes alone is taken.
type Pool struct {
	size int

	mu          sync.Mutex
	total       int
	byHolder    map[Holder]int
	byNamespace map[string]int
	waiting     Line[*waiter]
}

type waiter struct {
	Holder
	amount int
	served chan struct{}
}

// NewPool makes a pool of a size.
func NewPool(size int) *Pool {
	return &Pool{size: size, byHolder: map[Holder]int{}, byNamespace: map[string]int{}}
}

// Take takes an amount if there is room now, and the holder has nothing waiting.
func (p *Pool) Take(h Holder, amount int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.take(h, amount)
}

// Has reports whether there is room for an amount now.
func (p *Pool) Has(h Holder, amount int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fits(h, amount)
}

func (p *Pool) take(h Holder, amount int) bool {
	if !p.fits(h, amount) || p.waiting.Len() > 0 && p.waiting.items[h.key()] != nil {
		return false
	}
	p.add(h, amount)
	return true
}

// Wait takes an amount in the holder's turn, unless ctx ends first.
func (p *Pool) Wait(ctx context.Context, h Holder, amount int) error {
	p.mu.Lock()
	if p.waiting.Len() == 0 && p.take(h, amount) {
		p.mu.Unlock()
		return nil
	}
	w := &waiter{h, amount, make(chan struct{})}
	p.waiting.Push(h.key(), w)
	p.serve()
	p.mu.Unlock()
	select {
	case <-w.served:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.waiting.Remove(h.key(), func(other *waiter) bool { return other == w }) { // it has just been served
		p.add(h, -amount)
	}
	p.serve()
	return context.Cause(ctx)
}

// Charge counts an amount that is in use already, whether or not there is room.
func (p *Pool) Charge(h Holder, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(h, amount)
	p.serve()
}

// Release gives an amount back.
func (p *Pool) Release(h Holder, amount int) { p.Charge(h, -amount) }

func (p *Pool) fits(h Holder, amount int) bool {
	free, own, team := p.size-p.total, p.byHolder[h], p.byNamespace[h.Namespace]
	return p.total == 0 || amount <= free &&
		(own == 0 || own+amount <= Share(free+own)) &&
		(team == 0 || team+amount <= free+team-(free+team)/10)
}

func (p *Pool) add(h Holder, amount int) {
	p.total += amount
	if p.byHolder[h] += amount; p.byHolder[h] == 0 {
		delete(p.byHolder, h)
	}
	if p.byNamespace[h.Namespace] += amount; p.byNamespace[h.Namespace] == 0 {
		delete(p.byNamespace, h.Namespace)
	}
}

// serve gives room to those that wait, one holder after another. So that small amounts cannot starve a large one, a holder that has
// nothing and does not fit keeps those behind it from taking more: its own namespace's, and everyone's if its namespace has nothing.
func (p *Pool) serve() {
	var starved map[string]bool
	for i, everyone := 0, false; i < len(p.waiting.keys); {
		w := p.waiting.items[p.waiting.keys[i]][0]
		holds := p.byHolder[w.Holder] > 0
		if yields := holds && (everyone || starved[w.Namespace]); !yields && p.fits(w.Holder, w.amount) {
			p.add(w.Holder, w.amount)
			close(p.waiting.take(i, 0).served)
			continue
		}
		if i++; !holds {
			if starved == nil {
				starved = map[string]bool{}
			}
			starved[w.Namespace], everyone = true, everyone || p.byNamespace[w.Namespace] == 0
		}
	}
}
