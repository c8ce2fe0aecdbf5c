package pool_test

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
)

func TestAStandingBidTakesTheOldestUpToItsLimit(t *testing.T) {
	w := newWorld(t, 1)
	ada := w.agent("ada", "x")
	w.post(&terms{}, "a")
	w.post(&terms{RequiredCapabilities: []string{"x"}}, "b", "c")
	w.post(&terms{}, "d")
	w.connect(ada, 2)
	w.connect(ada, 2) // a reconnection adds nothing
	w.expect("a to ada by standing_bid", "b to ada by standing_bid")
	w.wait(window)
	w.expect("c is posted again", "d is posted again")
	w.finish("a")
	w.expect("c to ada by standing_bid")
}

func TestStandingBidsShareTheWork(t *testing.T) {
	w := newWorld(t, 1)
	w.connect(w.agent("ada"), 9)
	w.connect(w.agent("bo"), 9)
	w.post(&terms{}, "a", "b", "c")
	w.expect("a to ada by standing_bid", "b to bo by standing_bid", "c to ada by standing_bid")
}

func TestAStandingBidEndsWithItsFeedOrItsGrant(t *testing.T) {
	w := newWorld(t, 1)
	w.Disconnect(&w.connect(w.agent("ada"), 1).Feed, w.now)
	w.revoke(w.connect(w.agent("bo"), 1).Grant)
	w.post(&terms{}, "a")
	w.wait(window)
	w.expect("a has no bids")
}

func TestAStandingBidHoldsItsPlaceInAnAuction(t *testing.T) {
	w := newWorld(t, 1)
	bo := w.agent("bo")
	w.connectTo(w.Pool, w.agent("ada"), 1, costing(2))
	w.connect(bo, 0)
	w.post(cheapest, "a", "b")
	w.expect("ada bids on a")
	w.bid(bo, "a", costing(1))
	w.expect("bo bids on a", "a to bo by best_bid", "ada bids on b")
}

func TestARefusedAwardIsTriedAgainLater(t *testing.T) {
	w := newWorld(t, 1)
	w.connect(w.agent("ada"), 1)
	w.post(&terms{}, "a", "b")
	w.Settle(w.Orders()[0], w.now)
	w.expect("b to ada by standing_bid")
	w.finish("b")
	w.expect()
	w.wait(time.Second)
	w.expect("a to ada by standing_bid")
}

// propose gives the events of a commit that releases tasks, with their assignments.
func (w *world) propose(t *terms, retiring []string, tasks ...string) (events []*ledgerv1.Event) {
	request := &meshv1.ProposeRequest{Namespace: "default"}
	for _, task := range retiring {
		events = append(events, w.retiring(task, "result"))
		request.Retiring = append(request.Retiring, events[len(events)-1].GetEnvelopeRetired().EnvelopeId)
	}
	for _, task := range tasks {
		events = append(events, w.posting(task, 1, t))
		request.Openings = append(request.Openings, &meshv1.Opening{TaskId: ids.Task(runID, task), Attempt: 1, Posting: w.open[task].GetTaskPosted()})
	}
	for _, award := range w.Propose(request, w.now).Awards {
		events = append(events, w.assigning(award)...)
	}
	return events
}

func TestAProposalNamesTheReplicaWhoseAgentHasRoom(t *testing.T) {
	w := newWorld(t, 1)
	elsewhere := func(task string) string {
		opening := &meshv1.Opening{TaskId: ids.Task(runID, task), Attempt: 1, Posting: w.posting(task, 1, &terms{}).GetTaskPosted()}
		return w.Propose(&meshv1.ProposeRequest{Namespace: "default", Openings: []*meshv1.Opening{opening}}, w.now).Elsewhere
	}
	w.Seen("bidders", w.agent("ada"), 0, w.now.Add(time.Hour))
	named := []string{elsewhere("a")}
	w.Seen("standing", w.agent("bo"), 1, w.now.Add(time.Hour))
	named = append(named, elsewhere("b"))
	w.connect(w.agent("cy"), 1)
	w.same(append(named, elsewhere("c"), elsewhere("d")), "", "standing", "", "standing")
}

func TestAProposalRidesInTheReleasingCommit(t *testing.T) {
	w := newWorld(t, 1)
	f := w.connect(w.agent("ada"), 1)
	w.record(w.propose(&terms{}, nil, "a", "b")...)
	w.same(w.history, "a to ada by standing_bid")
	w.same(f.read(), "envelope a", "posting b")

	w.record(w.propose(&terms{}, []string{"a"}, "c")...)
	w.expect("a to ada by standing_bid", "c to ada by standing_bid")

	w.wait(6 * time.Second) // b may be overtaken no longer
	w.record(w.propose(&terms{}, []string{"c"}, "d")...)
	w.expect("b to ada by standing_bid")
}

func TestAProposalHoldsItsPlaceForAWhile(t *testing.T) {
	w := newWorld(t, 1)
	w.connect(w.agent("ada"), 1)
	w.propose(&terms{}, nil, "a")
	w.propose(&terms{}, nil, "a") // the commit met a conflict, and is decided again
	w.post(&terms{}, "b")
	w.expect("a to ada by standing_bid", "a to ada by standing_bid")
	w.wait(2 * time.Second) // and is never made
	w.expect("b to ada by standing_bid")
}

func TestNothingIsProposedWhileABetterBidMayCome(t *testing.T) {
	w := newWorld(t, 1)
	w.connect(w.agent("ada"), 9)
	w.propose(cheapest, nil, "a")
	w.expect("a to ada by best_bid")
	w.connect(w.agent("bo"), 0)
	w.propose(cheapest, nil, "b")
	w.expect()
}

func TestReplicasWeighEachOthersAgents(t *testing.T) {
	w := newWorld(t, 2)
	w.connectTo(w.pools[0], w.agent("ada"), 1, costing(2))
	w.connectTo(w.pools[1], w.agent("bo"), 1, costing(1))
	w.post(cheapest, "a")
	w.expect("ada bids on a", "bo bids on a", "a to bo by best_bid")
}

func TestAReplicaKnowsAnAgentElsewhereUntilItsWordLapses(t *testing.T) {
	w := newWorld(t, 1)
	w.Seen("other", w.agent("ada"), 1, w.now.Add(window+time.Second))
	w.post(&terms{}, "a")
	w.wait(window)
	w.expect("a is posted again")
	w.wait(window)
	w.expect("a has no bids")
}
