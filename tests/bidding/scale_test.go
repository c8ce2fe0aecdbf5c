package bidding_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func (m *market) serve(name string, a agent.Agent) {
	connected := make(chan struct{})
	a.Client, a.Log, a.OnConnect = m.register("", name).Client, slog.New(slog.DiscardHandler), sync.OnceFunc(func() { close(connected) })
	var running sync.WaitGroup
	running.Go(func() {
		if err := a.Run(m.ctx); err != nil {
			m.t.Error(err)
		}
		a.OnConnect()
	})
	m.t.Cleanup(running.Wait)
	<-connected
}

func fanOut(width int, strategy, prompt string) *remitv1.RunRequest {
	return &remitv1.RunRequest{
		Input: &remitv1.Json{Text: `{"items":[` + strings.Repeat("0,", width-1) + `0]}`},
		Spec: &remitv1.FlowSpec{
			Name: "wide", Routing: &remitv1.Routing{Strategy: strategy, BidWindowSecs: 600},
			Tasks: []*remitv1.TaskSpec{{Id: "each", ForEach: "input.items", ContextPrompt: prompt}},
		},
	}
}

func TestEachTaskIsDoneOnceAcrossReplicas(t *testing.T) {
	const width = 100
	m := newMarket(t)
	m.addReplica()
	m.addReplica()
	var done atomic.Int32
	for i := range 4 {
		a := agent.Agent{Concurrency: 3, Handle: func(context.Context, *agent.Task) (any, error) { return done.Add(1), nil }}
		if i%2 == 0 {
			a.Standing = &agent.Bid{Cost: float64(i + 1)}
		}
		m.serve(fmt.Sprint("agent", i), a)
	}
	for _, strategy := range []string{"first", "best"} {
		run := must.Get(m.Operator.RunFlowAndWait(m.ctx, fanOut(width, strategy, "")))
		if n := done.Swap(0); run.State != "completed" || n != width {
			t.Errorf("%s: the run is %s after %d calls", strategy, run.State, n)
		}
	}
}

func TestAStandingBidRidesInThePostingsCommitThroughAnyReplica(t *testing.T) {
	const runs = 10
	m := newMarket(t)
	m.standing("ada", runs)
	m.addReplica()
	m.addReplica()
	for streak := 0; streak < 30; streak++ { // until every replica has heard of the agent
		if !m.listed("ada").Connected {
			streak = 0
		}
	}
	for range runs {
		run := m.run(`"tasks": [{"id": "a"}]`)
		if posted, assigned := m.event(run, "TASK_POSTED"), m.event(run, "TASK_ASSIGNED"); !posted.Time.AsTime().Equal(assigned.Time.AsTime()) {
			t.Fatal("the assignment took a commit of its own")
		}
	}
}

func TestAFeedThatIsNeverReadHoldsUpNobody(t *testing.T) {
	const width = 100
	m := newMarket(t)
	m.standing("stuck", width)
	// These assignments are more than the sockets on the way can hold.
	m.events(must.Get(m.Operator.RunFlow(m.ctx, fanOut(width, "first", strings.Repeat("x", 256<<10)))), "TASK_ASSIGNED", width)

	m.serve("able", agent.Agent{Handle: func(context.Context, *agent.Task) (any, error) { return 1, nil }})
	if run := must.Get(m.Operator.RunFlowAndWait(m.ctx, fanOut(width, "first", ""))); run.State != "completed" {
		t.Errorf("the run is %s: %s", run.State, run.Reason)
	}
}
