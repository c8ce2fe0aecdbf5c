package pool

import (
	"container/heap"
	"container/list"
	"slices"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/grant"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/pkg/remitv1"
)

// posting is an attempt that is open for bids.
type posting struct {
	attempt
	class  *class
	posted *ledgerv1.TaskPosted
	window *window
	// serial and since date from its first window, so posting it again does not cost it its turn.
	serial uint64
	since  time.Time
	// bids are the recorded ones, oldest first and one for each entity.
	bids []offer

	// deciding is set while an order to award or close it is out, and resting after one has failed.
	deciding, resting bool
	// notBefore gives agents time to reconnect before their absence counts.
	notBefore time.Time
	place     *list.Element // in class.waiting
	alarm     time.Time
	slot      int // in Pool.alarms, from 1
}

// window is one announcement of a posting. Feeds and orders read it without the pool's lock.
type window struct {
	event *remitv1.FeedEvent
	over  atomic.Bool
}

// offer is a bid with its bidder.
type offer struct {
	agent *agent
	grant *grant.Grant
	bid   *remitv1.Bid
}

func (o *posting) closesAt() time.Time { return o.posted.ClosesAt.AsTime() }

// weighs reports whether bids are collected and scored.
func (o *posting) weighs() bool { return o.posted.Strategy == plan.StrategyBest && !o.class.direct() }

func (o *posting) avoids(g *grant.Grant) bool {
	return slices.Contains(o.posted.Avoid, g.Entity.GetId())
}

func (o *posting) avoidsUntil() time.Time {
	return earlier(o.since.Add(avoidFor), o.closesAt())
}

// holdsBack reports whether an agent that has failed the task must wait for one that has not.
func (o *posting) holdsBack(g *grant.Grant, now time.Time) bool {
	if !o.avoids(g) || !now.Before(o.avoidsUntil()) {
		return false
	}
	for a := range o.class.agents {
		if !o.avoids(a.grant) && a.grant.Live(now) {
			return true
		}
	}
	return false
}

// class groups the postings that have the same terms. Eligibility is worked out
// once for each class and agent, and an agent's next task is at the head of one of its classes.
type class struct {
	*Terms
	// agents are the connected ones that it admits, on any replica.
	agents map[*agent]struct{}
	// changed is set when one of them comes, goes or may have become full.
	changed bool
	// contested are those of the open postings that have bids.
	open, contested map[*posting]struct{}
	// waiting are those with no decision under way, oldest first.
	waiting list.List
}

func (p *Pool) classOf(namespace string, posted *ledgerv1.TaskPosted) *class {
	terms := &Terms{namespace, posted.GetRequiredCapabilities(), posted.GetEligible()}
	key := terms.key()
	c := p.classes[key]
	if c == nil {
		c = &class{Terms: terms, agents: map[*agent]struct{}{}, open: map[*posting]struct{}{}, contested: map[*posting]struct{}{}}
		p.classes[key] = c
		for _, a := range p.agents {
			if a.connected() {
				c.admit(a)
			}
		}
	}
	return c
}

func (c *class) admit(a *agent) {
	if c.Admits(a.grant) {
		c.agents[a], a.classes[c] = struct{}{}, struct{}{}
	}
}

func (c *class) enqueue(o *posting) {
	if last := c.waiting.Back(); last == nil || last.Value.(*posting).serial < o.serial {
		o.place = c.waiting.PushBack(o)
		return
	}
	next := c.waiting.Front() // one that comes back is among the oldest
	for next.Value.(*posting).serial < o.serial {
		next = next.Next()
	}
	o.place = c.waiting.InsertBefore(o, next)
}

func (c *class) dequeue(o *posting) {
	if o.place != nil {
		c.waiting.Remove(o.place)
		o.place = nil
	}
}

// alarms is a heap of postings, by when each must next be considered.
type alarms []*posting

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].alarm.Before(h[j].alarm) }

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *alarms) Push(o any) {
	*h = append(*h, o.(*posting))
	o.(*posting).slot = len(*h)
}

func (h *alarms) Pop() any {
	last := len(*h) - 1
	o := (*h)[last]
	o.slot, *h = 0, slices.Delete(*h, last, last+1)
	return o
}

func (h *alarms) set(o *posting, at time.Time) {
	h.clear(o)
	o.alarm = at
	heap.Push(h, o)
}

func (h *alarms) clear(o *posting) {
	if o.slot > 0 {
		heap.Remove(h, o.slot-1)
	}
}

func (h *alarms) due(now time.Time) *posting {
	if len(*h) == 0 || (*h)[0].alarm.After(now) {
		return nil
	}
	return heap.Pop(h).(*posting)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
