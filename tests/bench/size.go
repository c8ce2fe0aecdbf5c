package main

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
)

const (
	// sizeFactor is how many times larger the large flow is than the small one.
	sizeFactor = 10
	layerWidth = 50
)

func sizeCommand(flags *flag.FlagSet) func(*bench) error {
	items, tasks := flags.Int("items", 1000, "the smaller for_each; the larger has ten times as many"), flags.Int("tasks", 500, "the smaller DAG")
	rounds := flags.Int("rounds", 3, "runs of each")
	return func(b *bench) error {
		g, err := b.start(shape{})
		if err != nil {
			return err
		}
		var done atomic.Int64
		if err := g.hire(market{agents: bidders, concurrency: 32}, func(context.Context, *agent.Task) (any, error) { return done.Add(1), nil }); err != nil {
			return err
		}
		for _, flow := range []struct {
			measure string
			small   int
			make    func(int) *remitv1.RunRequest
		}{{"for_each over %d items, against %d", *items, fanOut}, {"a DAG of %d tasks, against %d", *tasks, layers}} {
			run := func(size int) trial {
				request := flow.make(size)
				return timed(func() error {
					_, err := complete(b.ctx, g.operator(), request)
					if n := done.Swap(0); err == nil && n != int64(size) {
						err = fmt.Errorf("the agents did %d tasks of %d", n, size)
					}
					return err
				})
			}
			times, err := interleave(*rounds, run(sizeFactor*flow.small), run(flow.small))
			if err != nil {
				return err
			}
			compare(fmt.Sprintf(flow.measure, sizeFactor*flow.small, flow.small), "ms", times[0], times[1], atMost(12))
		}
		return nil
	}
}

func fanOut(items int) *remitv1.RunRequest {
	each := &remitv1.TaskSpec{Id: "each", ForEach: "input.items"}
	return &remitv1.RunRequest{
		Spec:  &remitv1.FlowSpec{Name: "wide", Tasks: []*remitv1.TaskSpec{each}},
		Input: &remitv1.Json{Text: `{"items":[` + strings.Repeat("0,", items-1) + `0]}`},
	}
}

// layers makes each task depend on two in the layer before.
func layers(tasks int) *remitv1.RunRequest {
	spec := &remitv1.FlowSpec{Name: "deep"}
	for i := range tasks {
		task := &remitv1.TaskSpec{Id: fmt.Sprint("t", i)}
		if above := i - layerWidth; above >= 0 {
			task.DependsOn = []string{fmt.Sprint("t", above), fmt.Sprint("t", above^1)}
		}
		spec.Tasks = append(spec.Tasks, task)
	}
	return &remitv1.RunRequest{Spec: spec}
}
