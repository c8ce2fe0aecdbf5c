package bidding_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

type terms = remitv1.PlaceBidRequest

func TestALateAgentSeesThePostingAndTheFirstBidWins(t *testing.T) {
	m := newMarket(t)
	run := m.run(`"routing": {` + never + `}, "tasks": [{"id": "a", "required_capabilities": ["x"], "context_prompt": "private"}]`)
	ada, bo := m.agent("ada", "x"), m.agent("bo", "x")
	posting := bo.posting()
	if strings.Contains(posting.String(), "private") {
		t.Errorf("the posting shows the prompt: %v", posting)
	}
	if _, err := bo.PlaceBid(m.ctx, &terms{Id: posting.TaskId, Confidence: new(1.5)}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a confidence of 1.5 gave %v", err)
	}
	if !ada.bid(&terms{Cost: new(9.0)}) {
		t.Error("the first bid did not win")
	}
	if _, err := bo.PlaceBid(m.ctx, &terms{Id: posting.TaskId}); client.Reason(err) != "BIDDING_CLOSED" {
		t.Errorf("a late bid gave %v", err)
	}

	won := ada.assignment()
	again := ada.connect(&remitv1.StreamFeedRequest{}).assignment()
	if won.ContextPrompt != "private" || again.Envelope.Id != won.Envelope.Id {
		t.Errorf("got %v, and on a new feed %v", won, again)
	}
	ada.submit(again, "1")
	if closed := next(ada, (*remitv1.FeedEvent).GetClosed); closed.Reason != "result" || closed.Digest != m.event(run, "TASK_COMPLETED").Digest {
		t.Errorf("closed: %v", closed)
	}
	if assigned := m.event(run, "TASK_ASSIGNED"); assigned.Actor != "ada" || assigned.Cause != "first_bid" {
		t.Errorf("assigned: %v", assigned)
	}
}

func TestOfBidsThatComeTogetherOneWinsAndTheRestAreLate(t *testing.T) {
	m := newMarket(t)
	m.run(`"routing": {` + never + `}, "tasks": [{"id": "a"}]`)
	var bids []func() string
	for _, name := range []string{"ada", "bo", "cy", "di", "ed"} {
		b := m.agent(name)
		id := b.posting().TaskId
		bids = append(bids, func() string { _, err := b.PlaceBid(m.ctx, &terms{Id: id}); return client.Reason(err) })
	}
	reasons := make([]string, len(bids))
	var bidding sync.WaitGroup
	for i, bid := range bids {
		bidding.Go(func() { reasons[i] = bid() })
	}
	bidding.Wait()
	if slices.Sort(reasons); strings.Join(reasons, " ") != strings.Repeat(" BIDDING_CLOSED", len(bids)-1) {
		t.Errorf("the bids gave %q", reasons)
	}
}

func TestBestClosesEarlyAndRecordsWhyTheWinnerWon(t *testing.T) {
	m := newMarket(t)
	cheap, quick := m.agent("cheap"), m.agent("quick")
	m.register("", "absent")
	run := m.run(`"routing": {"strategy": "best", "weights": {"cost": 1, "speed": 3}, ` + never + `}, "tasks": [{"id": "a"}]`)
	if cheap.bid(&terms{Cost: new(1.0), DurationSecs: new(40.0)}) {
		t.Error("the first bid won at once")
	}
	quick.bid(&terms{Cost: new(2.0), DurationSecs: new(10.0)})
	quick.assignment()
	next(cheap, (*remitv1.FeedEvent).GetLost)

	assigned := m.event(run, "TASK_ASSIGNED")
	if assigned.Cause != "best_bid" || len(assigned.Bids) != 2 {
		t.Fatalf("assigned: %v", assigned)
	}
	for i, want := range []float64{(0.5 + 3) / 4, (1 + 0.75) / 4} {
		if bid := assigned.Bids[i]; math.Abs(bid.GetScore()-want) > 1e-9 || bid.GetReputation() != 0.5 || bid.Cost == nil {
			t.Errorf("bid %d is %v, and should score %v", i, bid, want)
		}
	}
}

func TestAssignGoesToTheNamedAgentAlone(t *testing.T) {
	m := newMarket(t)
	eager := m.standing("eager", 9)
	run := m.run(`"routing": {` + never + `}, "tasks": [{"id": "a", "assign": "ada"}]`)
	if _, err := eager.PlaceBid(m.ctx, &terms{Id: run.Tasks[0].TaskId}); status.Code(err) != codes.NotFound {
		t.Errorf("another agent's bid gave %v", err)
	}
	m.agent("ada").assignment()
	if assigned := m.event(run, "TASK_ASSIGNED"); assigned.Actor != "ada" || assigned.Cause != "assigned" {
		t.Errorf("assigned: %v", assigned)
	}
}

func TestAStandingBidKeepsToItsLimitAndWaitingCostsNoAttempt(t *testing.T) {
	m := newMarket(t)
	ada := m.standing("ada", 2)
	run := m.run(`"routing": {"bid_window_secs": 0.2}, "tasks": [{"id": "a"}, {"id": "b"}, {"id": "c", "max_attempts": 1}]`)
	if run.Tasks[0].State != "assigned" || run.Tasks[2].State != "bidding" {
		t.Errorf("the run started as %v", run.Tasks)
	}
	a, b := ada.assignment(), ada.assignment()
	if again := m.events(run, "TASK_POSTED", 5)[4]; again.Task != "c" || again.Attempt != 1 || again.Cause != "busy" {
		t.Errorf("posted: %v", again)
	}
	if listed := m.listed("ada"); listed.Load != 2 || !listed.Connected {
		t.Errorf("listed: %v", listed)
	}
	ada.submit(a, "1")
	ada.submit(ada.assignment(), "3")
	ada.submit(b, "2")
	m.event(run, "RUN_COMPLETED")
}

func TestARetryPrefersAnotherAgentAndReputationRemembers(t *testing.T) {
	m := newMarket(t)
	sloppy := m.register("", "sloppy").connect(&remitv1.StreamFeedRequest{StandingBid: 1, Cost: new(1.0)})
	sound := m.register("", "sound").connect(&remitv1.StreamFeedRequest{StandingBid: 1, Cost: new(5.0)})
	run := m.run(`"routing": {"strategy": "best", ` + never + `}, "tasks": [{"id": "a", "checks": ["output > 0"]}]`)
	sloppy.submit(sloppy.assignment(), "0")
	sound.submit(sound.assignment(), "1")
	m.event(run, "RUN_COMPLETED")

	m.agent("mute")
	m.event(m.run(`"tasks": [{"id": "a", "assign": "mute", "max_attempts": 1, "monitoring_mode": "continuous", "monitor_interval_secs": 0.1}]`), "RUN_FAILED")
	if a, b, c := m.listed("sloppy"), m.listed("sound"), m.listed("mute"); a.Failed != 1 || a.Reputation != 1.0/3 || b.Passed != 1 || b.Reputation != 2.0/3 || c.Silences != 1 {
		t.Errorf("listed: %v; %v; %v", a, b, c)
	}

	run = m.run(`"agents": [{"name": "sloppy"}, {"name": "sound"}], "routing": {"strategy": "best", "weights": {"reputation": 1}}, "tasks": [{"id": "a"}]`)
	if assigned := m.event(run, "TASK_ASSIGNED"); assigned.Actor != "sound" {
		t.Errorf("assigned: %v", assigned)
	}
}

func TestATaskNobodyCanTakeNamesTheMissingCapability(t *testing.T) {
	m := newMarket(t)
	m.agent("reader", "read")
	m.register("elsewhere", "pilot", "read", "fly").connect(&remitv1.StreamFeedRequest{StandingBid: 1})
	run := m.run(`"routing": {"bid_window_secs": 0.1}, "tasks": [{"id": "a", "required_capabilities": ["read", "fly"]}]`)
	if failed := m.event(run, "TASK_FAILED"); failed.Attempt != 3 || failed.Cause != "no_bids" || failed.Reason != `no registered agent holds the capability "fly"` {
		t.Errorf("failed: %v", failed)
	}
}

func TestNamespacesKeepAgentsAndPostingsApart(t *testing.T) {
	m := newMarket(t)
	m.agent("ada")
	foreign := m.register("elsewhere", "pilot").connect(&remitv1.StreamFeedRequest{})
	ours := m.run(`"tasks": [{"id": "a"}]`)
	theirs := must.Get(m.Operator.RunTask(m.ctx, &remitv1.RunRequest{Namespace: "elsewhere", Task: &remitv1.TaskSpec{Id: "a"}}))
	if seen := foreign.posting(); seen.TaskId != theirs.Tasks[0].TaskId {
		t.Errorf("it saw %v", seen)
	}
	if _, err := foreign.PlaceBid(m.ctx, &terms{Id: ours.Tasks[0].TaskId}); status.Code(err) != codes.NotFound {
		t.Errorf("its bid gave %v", err)
	}
	if _, err := foreign.ListAgents(m.ctx, &remitv1.ListAgentsRequest{Namespace: "default"}); status.Code(err) != codes.NotFound || m.listed("pilot") != nil {
		t.Errorf("listing gave %v, and ours has %v", err, m.listed("pilot"))
	}
}
