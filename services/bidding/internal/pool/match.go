package pool

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/bidding/internal/score"
)

// How an attempt was won.
const (
	CauseFirst    = "first_bid"
	CauseBest     = "best_bid"
	CauseStanding = "standing_bid"
	CauseAssigned = "assigned"
)

// refill matches the agents that have gained a place with the oldest postings that wait for them.
func (p *Pool) refill(now time.Time) {
	for a := range p.freed {
		delete(p.freed, a)
		var heads []*list.Element
		for c := range a.classes {
			if c.waiting.Len() > 0 && a.takes(c, len(a.claims)) && a.grant.Live(now) {
				heads = append(heads, c.waiting.Front())
			}
		}
		for len(heads) > 0 {
			oldest := slices.MinFunc(heads, func(x, y *list.Element) int { return cmp.Compare(x.Value.(*posting).serial, y.Value.(*posting).serial) })
			o, i := oldest.Value.(*posting), slices.Index(heads, oldest)
			if !a.takes(o.class, len(a.claims)) {
				break
			}
			if heads[i] = oldest.Next(); heads[i] == nil {
				heads = slices.Delete(heads, i, i+1)
			}
			if a.claims[o.attempt] == 0 {
				p.consider(o, now)
			}
		}
	}
}

// consider awards a posting, closes it, or sets when to look at it again.
func (p *Pool) consider(o *posting, now time.Time) {
	if !p.started || o.deciding || o.resting || o.window.over.Load() {
		return
	}
	recorded := slices.DeleteFunc(slices.Clone(o.bids), func(b offer) bool { return !b.grant.Live(now) })
	standing := o.standingOffers(recorded, now, func(a *agent) int {
		if a.claims[o.attempt] > 0 {
			return 0 // its bid is on the way to the ledger, and has its place
		}
		return len(a.claims)
	})
	offers := slices.Concat(recorded, standing)
	settled := !now.Before(o.notBefore)
	overdue := settled && !now.Before(o.closesAt())

	if len(offers) > 0 && (!o.weighs() || overdue || settled && o.heardFromAll(offers, now)) {
		if winner, award := p.choose(o, offers); !o.holdsBack(winner.grant, now) {
			p.decide(o, winner.agent, award)
			return
		}
	}
	if overdue {
		p.decide(o, nil, &meshv1.CloseWindowRequest{TaskId: o.task, Attempt: o.number, Busy: o.busy(now)})
		return
	}
	for _, b := range standing {
		if o.weighs() && b.agent.claims[o.attempt] == 0 {
			p.order(o, b.agent, o.recording(b))
		}
	}

	next := o.closesAt()
	if !settled {
		next = o.notBefore
	}
	if len(o.posted.Avoid) > 0 && now.Before(o.avoidsUntil()) {
		next = earlier(next, o.avoidsUntil())
		o.class.contested[o] = struct{}{} // the wait ends early if the others leave
	}
	p.alarms.set(o, next)
}

// standingOffers gives the offers that this replica may make for agents with no
// recorded one: the least loaded first, and among those the one that has waited longest.
func (o *posting) standingOffers(recorded []offer, now time.Time, load func(*agent) int) (offers []offer) {
	var takers []*agent
	for a := range o.class.agents {
		if a.takes(o.class, load(a)) && a.grant.Live(now) && !slices.ContainsFunc(recorded, by(a.grant.Entity.GetId())) {
			takers = append(takers, a)
		}
	}
	if len(takers) == 0 {
		return nil
	}
	order := func(x, y *agent) int {
		return cmp.Or(falseFirst(o.avoids(x.grant), o.avoids(y.grant)), cmp.Compare(load(x), load(y)), cmp.Compare(x.turn, y.turn), cmp.Compare(x.id, y.id))
	}
	if !o.weighs() {
		return []offer{slices.MinFunc(takers, order).offer()}
	}
	slices.SortFunc(takers, order)
	entities := map[string]bool{}
	for _, a := range takers {
		if entity := a.grant.Entity.GetId(); !entities[entity] {
			entities[entity], offers = true, append(offers, a.offer())
		}
	}
	return offers
}

func (a *agent) offer() offer {
	if f := a.standing(); f != nil {
		return offer{a, a.grant, f.Bid}
	}
	return offer{a, a.grant, nil}
}

// heardFromAll reports whether every connected agent has bid. With nobody connected there is no telling who else may.
func (o *posting) heardFromAll(offers []offer, now time.Time) bool {
	heard := make(map[string]bool, len(offers))
	for _, b := range offers {
		heard[b.grant.Entity.GetId()] = true
	}
	for a := range o.class.agents {
		if !heard[a.grant.Entity.GetId()] && a.mayYetBid() && a.grant.Live(now) {
			return false
		}
	}
	return len(o.class.agents) > 0
}

// busy reports whether a standing bidder would take the posting, given a place.
func (o *posting) busy(now time.Time) bool {
	for a := range o.class.agents {
		if (a.standing() != nil || a.limitElsewhere() > 0) && a.grant.Live(now) {
			return true
		}
	}
	return false
}

// choose ranks offers, which it reorders. Those of agents that have failed the task come last, and ties keep their order.
func (p *Pool) choose(o *posting, offers []offer) (offer, *meshv1.Award) {
	bids := make([]*remitv1.Bid, len(offers))
	for i, b := range offers {
		bids[i] = b.signed()
		offers[i].bid = bids[i]
	}
	if o.weighs() {
		for _, b := range offers {
			b.bid.Reputation = proto.Float64(p.book.Of(b.grant.Entity.GetId()).Score())
		}
		score.Weigh(bids, o.posted.Weights)
	}
	slices.SortStableFunc(offers, func(x, y offer) int {
		avoided := falseFirst(o.avoids(x.grant), o.avoids(y.grant))
		if avoided != 0 || !o.weighs() {
			return avoided
		}
		return score.Compare(x.bid, y.bid)
	})
	for i, b := range offers {
		bids[i] = b.bid
	}

	winner := offers[0]
	award := &meshv1.Award{TaskId: o.task, Attempt: o.number, Winner: winner.grant.Actor(), Cause: CauseFirst, Bids: bids[:min(len(bids), weighedBids)]}
	switch {
	case o.class.direct():
		award.Cause = CauseAssigned
	case o.weighs():
		award.Cause = CauseBest
	case winner.agent != nil && !slices.ContainsFunc(o.bids, func(b offer) bool { return b.agent == winner.agent }):
		award.Cause = CauseStanding
	}
	return winner, award
}

// signed gives a copy of the bid's terms under its bidder's name.
func (b offer) signed() *remitv1.Bid {
	bid := &remitv1.Bid{Agent: b.grant.Entity.GetName()}
	if b.bid != nil {
		bid.Cost, bid.DurationSecs, bid.Confidence = b.bid.Cost, b.bid.DurationSecs, b.bid.Confidence
	}
	return bid
}

func (o *posting) recording(b offer) *meshv1.RecordBidRequest {
	return &meshv1.RecordBidRequest{TaskId: o.task, Attempt: o.number, Bidder: b.grant.Actor(), Bid: b.signed()}
}

func falseFirst(x, y bool) int {
	switch {
	case x == y:
		return 0
	case y:
		return -1
	default:
		return 1
	}
}
