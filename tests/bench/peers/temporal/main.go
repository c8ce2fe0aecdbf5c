// Temporal measures a Temporal server on a workflow of three activities that pass
// a payload along. The worker and the load share this process.
package main

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/remit/remit/tests/bench/peers/internal/peer"
)

const (
	queue   = "bench"
	pollers = 8
)

func stage(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }

func stages(ctx workflow.Context, payload []byte) ([]byte, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	for range peer.Stages {
		if err := workflow.ExecuteActivity(ctx, stage, payload).Get(ctx, &payload); err != nil {
			return nil, err
		}
	}
	return payload, nil
}

func main() {
	peer.Main("temporal", func(address string, log *slog.Logger) (peer.Flow, func(), error) {
		c, err := client.Dial(client.Options{HostPort: address, Logger: temporallog.NewStructuredLogger(log)})
		if err != nil {
			return nil, nil, err
		}
		w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: pollers, MaxConcurrentActivityTaskPollers: pollers})
		w.RegisterWorkflow(stages)
		w.RegisterActivity(stage)
		flow := func(ctx context.Context, payload []byte) (output []byte, err error) {
			started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue, EnableEagerStart: true}, stages, payload)
			if err == nil {
				err = started.Get(ctx, &output)
			}
			return output, err
		}
		return flow, func() { w.Stop(); c.Close() }, w.Start()
	})
}
