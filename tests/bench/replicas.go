package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/tests/bench/load"
)

const barrierSubject = "ledger.barrier"

// The keys of a cost, besides the services' names.
const (
	anyService, allServices, allNodes = "any service", "all replicas", "all NATS nodes"
	commits, barriers                 = "commits", "barriers"
)

// cost has what a flow took in each round: milliseconds of CPU, or ledger messages. A service's is that of its busiest replica.
type cost map[string][]float64

// weigh gives the flows a second of a gateway of its own, and adds a round to their cost.
func (b *bench) weigh(s shape, m market, loop load.Loop, into cost) (rate float64, err error) {
	err = b.scoped(func() error {
		g, err := b.start(s)
		if err != nil {
			return err
		}
		m.concurrency = loop.Concurrency
		w, err := g.workload(m)
		if err != nil {
			return err
		}
		processes := slices.Concat(g.services, g.nats)
		spent := meter(loop, processes...)
		var flows atomic.Int64
		result, err := loop.Run(b.ctx, func(ctx context.Context, worker int) error { flows.Add(1); return w.run(ctx, worker) })
		if err != nil {
			return err
		}
		round := map[string]float64{}
		for i, ms := range spent().each {
			each := ms / float64(result.Count)
			if name := processes[i].name; i < len(g.services) {
				round[name], round[anyService] = max(round[name], each), max(round[anyService], each)
				round[allServices] += each
			} else {
				round[allNodes] += each
			}
		}
		err = g.countMessages(round, float64(flows.Load()))
		for name, each := range round {
			into[name] = append(into[name], each)
		}
		rate = result.Rate
		return err
	})
	return rate, err
}

// countMessages adds what the ledger has stored for each flow.
func (g *gateway) countMessages(round map[string]float64, flows float64) error {
	stream, err := g.ledger()
	if err != nil {
		return err
	}
	info, err := stream.Info(g.ctx, jetstream.WithSubjectFilter(barrierSubject))
	if err == nil {
		empty := info.State.Subjects[barrierSubject]
		round[commits], round[barriers] = float64(info.State.Msgs-empty)/flows, float64(empty)/flows
	}
	return err
}

func (g *gateway) ledger() (jetstream.Stream, error) {
	nc, err := g.dial()
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	return js.Stream(g.ctx, ledgerstore.Stream)
}

func compareReplicas(replicas int, rate, rateOfOne float64, several, one cost) {
	var faster, lighter target
	if replicas == 3 {
		faster, lighter = atLeast(0.75), atMost(0.65)
	}
	compare(fmt.Sprintf("%d replicas of each service on three nodes, against 1", replicas), "flows/s", rate, rateOfOne, faster)
	cpu := func(where, name string, t target) {
		if against := median(one[name]); against > 0 {
			compare(fmt.Sprintf("CPU for each flow in %s, with %d against 1", where, replicas), "ms", median(several[name]), against, t)
		}
	}
	cpu("the busiest replica of any service", anyService, lighter)
	for _, name := range host.Names() {
		cpu("the busiest replica of "+name, name, target{})
	}
	cpu(allServices, allServices, target{})
	cpu(allNodes, allNodes, target{})
	for _, kind := range []string{commits, barriers} {
		compare(fmt.Sprintf("%s for each flow, with %d against 1", kind, replicas), "messages", median(several[kind]), median(one[kind]), target{})
	}
}
