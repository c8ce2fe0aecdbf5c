package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const streamsPerConnection = 50

func waitingCommand(flags *flag.FlagSet) func(*bench) error {
	runs, streams := flags.Int("runs", 10_000, "runs that wait on a person"), flags.Int("streams", 2000, "open event streams")
	idle := flags.Duration("idle", 30*time.Second, "how long to watch the idle gateway")
	return func(b *bench) error {
		g, err := b.start(shape{})
		if err != nil {
			return err
		}
		w, err := g.workload(market{agents: bidders, concurrency: 64})
		if err != nil {
			return err
		}
		empty, err := usageOf(g.services...)
		if err != nil {
			return err
		}
		waiting, err := g.parkAndList(w.request.Input, *runs)
		if err != nil {
			return err
		}
		ctx, fail := context.WithCancelCause(b.ctx)
		defer fail(nil)
		if err := g.observe(ctx, waiting, *streams, fail); err != nil {
			return err
		}

		before, beforeErr := usageOf(g.services...)
		_ = backoff.Sleep(ctx, *idle)
		after, afterErr := usageOf(g.services...)
		if err := errors.Join(beforeErr, afterErr, context.Cause(ctx)); err != nil {
			return err
		}
		held := fmt.Sprintf("%d waiting runs and %d streams", *runs, *streams)
		report("more memory for "+held+", NATS's included", "MiB", after.mib-empty.mib, atMost(500))
		report("idle CPU with "+held, "% of a core", 100*load.Milliseconds(after.cpu-before.cpu)/load.Milliseconds(*idle), atMost(5))
		return nil
	}
}

// park returns once each of n new runs waits on a person.
func (g *gateway) park(judge string, input *remitv1.Json, n int) ([]string, error) {
	spec := &remitv1.FlowSpec{Name: "gated", Tasks: []*remitv1.TaskSpec{{Id: "draft", VerificationPolicy: "human", Validators: []string{judge}}}}
	if _, err := g.operator().PutFlow(g.ctx, &remitv1.PutFlowRequest{Spec: spec}); err != nil {
		return nil, err
	}
	runs := make([]string, n)
	submitting, ctx := errgroup.WithContext(g.ctx)
	submitting.SetLimit(64)
	for i := range runs {
		submitting.Go(func() error {
			run, err := g.operator().RunFlow(ctx, &remitv1.RunRequest{Flow: spec.Name, Input: input})
			if err != nil {
				return err
			}
			runs[i] = run.RunId
			for event, err := range g.operator().Events(ctx, run.RunId) {
				if err != nil || event.Type == "VERIFICATION_PENDING" {
					return err
				}
			}
			return fmt.Errorf("the run %s ended without waiting", run.RunId)
		})
	}
	return runs, submitting.Wait()
}

// observe holds event streams open until ctx ends, and calls fail if one ends sooner.
func (g *gateway) observe(ctx context.Context, runs []string, streams int, fail func(error)) (err error) {
	var c *client.Client
	for i := range streams {
		if i%streamsPerConnection == 0 {
			if c, err = g.connect(0); err != nil {
				return err
			}
		}
		stream, err := c.StreamEvents(ctx, &remitv1.StreamEventsRequest{Id: runs[i%len(runs)]})
		if err == nil {
			_, err = stream.Recv()
		}
		if err != nil {
			return err
		}
		go func() {
			for err == nil {
				_, err = stream.Recv()
			}
			fail(fmt.Errorf("a stream ended: %w", err))
		}()
	}
	return nil
}
