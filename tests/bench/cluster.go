package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

// barrierRate is how fast reads may grow a cluster's ledger, for each process that asks for its head.
const barrierRate = 500

func clusterCommand(flags *flag.FlagSet) func(*bench) error {
	loop := load.Flags(flags, 6*time.Second)
	replicas := flags.Int("replicas", 3, "the replicas of each service to compare with one")
	rounds := flags.Int("rounds", 3, "turns that each shape takes")
	only := flags.String("only", "", "measure only `nodes`, replicas or reads")
	auction := flags.Bool("auction", false, "agents bid on each task, and leave no standing bids")
	return func(b *bench) error {
		if !slices.Contains([]string{"", "nodes", "replicas", "reads"}, *only) {
			return fmt.Errorf("-only takes nodes, replicas or reads, and not %q", *only)
		}
		wants := func(part string) bool { return *only == "" || *only == part }
		dev, oneNode, one, several := shape{}, shape{nodes: 1, replicas: 1}, shape{nodes: 3, replicas: 1}, shape{nodes: 3, replicas: *replicas}
		var shapes []shape
		if wants("nodes") || wants("replicas") {
			shapes = append(shapes, one)
		}
		if wants("replicas") {
			shapes = append(shapes, several)
		}
		if wants("nodes") {
			shapes = append(shapes, oneNode, dev)
		}
		costs := make([]cost, len(shapes))
		var trials []trial
		for i, s := range shapes {
			costs[i] = cost{}
			trials = append(trials, func() (float64, error) {
				return b.weigh(s, market{agents: bidders, auction: *auction}, *loop, costs[i])
			})
		}
		rates, err := interleave(*rounds, trials...)
		if err != nil {
			return err
		}
		if last := len(rates) - 1; wants("nodes") {
			compare("six processes on one NATS node, against remit dev", "flows/s", rates[last-1], rates[last], target{})
			compare("three NATS nodes, against one", "flows/s", rates[0], rates[last-1], target{})
		}
		if wants("replicas") {
			compareReplicas(*replicas, rates[1], rates[0], costs[1], costs[0])
		}
		if wants("reads") {
			return b.readCluster(*loop)
		}
		return nil
	}
}

func (b *bench) readCluster(loop load.Loop) error {
	g, err := b.start(shape{nodes: 3, replicas: 1})
	if err != nil {
		return err
	}
	before, err := g.ledger()
	if err != nil {
		return err
	}
	began := time.Now()
	reads, err := loop.Run(b.ctx, func(ctx context.Context, _ int) error {
		_, err := g.operator().WhoAmI(ctx, &remitv1.WhoAmIRequest{})
		return err
	})
	if err != nil {
		return err
	}
	after, err := g.ledger()
	if err != nil {
		return err
	}
	growth := float64(after.CachedInfo().State.LastSeq-before.CachedInfo().State.LastSeq) / time.Since(began).Seconds()
	report("reads on three nodes", "reads/s", reads.Rate, target{})
	report("the ledger's growth from them", "messages/s", growth, atMost(barrierRate))
	return nil
}
