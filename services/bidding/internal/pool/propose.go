package pool

import (
	"math"
	"time"

	"github.com/remit/remit/internal/gen/meshv1"
)

// reservation holds a slot for a proposal until its commit is seen.
type reservation struct {
	agent *agent
	until time.Time
}

// Propose matches postings that are not yet committed, where no wait could change the outcome.
func (p *Pool) Propose(request *meshv1.ProposeRequest, now time.Time) *meshv1.ProposeResponse {
	reply := &meshv1.ProposeResponse{}
	// A repeat gives its slots back first. Each goes to the same agent if it
	// can, since the earlier answer may still be the one that is committed.
	before := map[attempt]*agent{}
	for _, opening := range request.Openings {
		key := attempt{opening.TaskId, opening.Attempt}
		if r, ok := p.reserved[key]; ok {
			before[key] = r.agent
			p.unreserve(key)
		}
	}
	leaving := p.leaving(request.Retiring, now)
	for _, opening := range request.Openings {
		if opening.Posting == nil || opening.Posting.Hosted {
			continue
		}
		c := p.classOf(request.Namespace, opening.Posting)
		o := &posting{attempt: attempt{opening.TaskId, opening.Attempt}, class: c, posted: opening.Posting, since: now}
		offers := o.standingOffers(nil, now, func(a *agent) int {
			load := len(a.claims) - leaving[a]
			if a == before[o.attempt] && a.takes(o.class, load) {
				return -1
			}
			return load
		})
		if len(offers) == 0 && reply.Elsewhere == "" {
			reply.Elsewhere = c.takerElsewhere(leaving)
		}
		if len(offers) == 0 || o.weighs() && !o.heardFromAll(offers, now) {
			continue
		}
		if winner, award := p.choose(o, offers); !o.holdsBack(winner.grant, now) {
			winner.agent.claims[o.attempt]++
			winner.agent.turn = p.next()
			p.unreserve(o.attempt) // the request may name it twice
			p.reserved[o.attempt] = reservation{winner.agent, now.Add(reserveFor)}
			reply.Awards = append(reply.Awards, award)
		}
	}
	p.refill(now)
	return reply
}

// takerElsewhere names the replica with the least loaded agent that would take a posting unasked, or gives "".
func (c *class) takerElsewhere(leaving map[*agent]int) (replica string) {
	least := math.MaxInt
	for a := range c.agents {
		load := len(a.claims) - leaving[a]
		for name, there := range a.elsewhere {
			if load < least && (load < there.limit || c.Direct && a.limitElsewhere() == 0) {
				replica, least = name, load
			}
		}
	}
	return replica
}

// leaving counts the slots that each agent gets back from envelopes about to be
// retired. They are not offered to new postings ahead of one that has waited too long.
func (p *Pool) leaving(envelopeIDs []string, now time.Time) map[*agent]int {
	slots, counted := map[*agent]int{}, map[*Envelope]bool{}
	for _, id := range envelopeIDs {
		if e := p.live[id]; e != nil && !e.review && !counted[e] && !p.agents[e.Winner].keepsWaiting(now) {
			counted[e] = true
			slots[p.agents[e.Winner]]++
		}
	}
	return slots
}

func (a *agent) keepsWaiting(now time.Time) bool {
	for c := range a.classes {
		if oldest := c.waiting.first(); oldest != nil && now.Sub(oldest.since) > overtakeFor {
			return true
		}
	}
	return false
}

func (p *Pool) unreserve(key attempt) {
	if r, ok := p.reserved[key]; ok {
		delete(p.reserved, key)
		p.release(r.agent, key)
	}
}
