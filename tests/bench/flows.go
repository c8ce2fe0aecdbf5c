package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/remit/remit/examples/flows"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const (
	payloadBytes = 1024
	stages       = 3
	sampleEvery  = 50
)

func flowsCommand(flags *flag.FlagSet) func(*bench) error {
	var s shape
	var m market
	loop := load.Flags(flags, 10*time.Second)
	flags.BoolVar(&m.auction, "auction", false, "agents bid on each task, and leave no standing bids")
	flags.IntVar(&m.agents, "agents", bidders, "agents that compete for the tasks")
	flags.IntVar(&s.nodes, "nodes", 0, "NATS servers, with each service in a process of its own; 0 is remit dev")
	flags.IntVar(&s.replicas, "replicas", 1, "replicas of each service, with -nodes")
	retention := retentionFlag(flags)
	return func(b *bench) error {
		b.retention = *retention
		result, err := b.flows(s, m, *loop)
		if err == nil {
			show(struct {
				Peer    string `json:"peer"`
				Auction bool   `json:"auction"`
				flowsResult
			}{"remit", m.auction, result})
		}
		return err
	}
}

func retentionFlag(flags *flag.FlagSet) *int {
	return flags.Int("retention", 0, "set retention.payload_secs; below the measure's length, it has the cost of erasing too")
}

type flowsResult struct {
	load.Result
	// CPU is what the services and NATS spent on each flow. It is unset where there is no /proc.
	CPU float64 `json:"cpu_ms_per_flow,omitempty"`
}

// flows measures a gateway of its own.
func (b *bench) flows(s shape, m market, loop load.Loop) (result flowsResult, err error) {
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
		spent := meter(loop, slices.Concat(g.services, g.nats)...)
		if result.Result, err = loop.Run(b.ctx, w.run); err == nil {
			result.CPU = round(spent().all / float64(result.Count))
		}
		return err
	})
	return result, err
}

// workload is the three-stage flow, with its agents at work and a submitter.
type workload struct {
	submitters    []*client.Client
	request       *remitv1.RunRequest
	digest, token string
	// salted is set under retention, where a digest tells nothing. Then one run in sampleEvery has its artifact read.
	salted bool
	runs   atomic.Int64
}

func (g *gateway) workload(m market) (*workload, error) {
	text, err := flows.FS.ReadFile("three-stages.yaml")
	if err != nil {
		return nil, err
	}
	spec, err := flow.Parse("three-stages.yaml", text)
	if err != nil {
		return nil, err
	}
	if _, err := g.operator().PutFlow(g.ctx, &remitv1.PutFlowRequest{Spec: spec}); err != nil {
		return nil, err
	}
	submitter, err := g.register("service", &remitv1.Scope{Actions: []string{"run"}, Flows: []string{spec.Name}})
	if err != nil {
		return nil, err
	}
	input := `{"text":"` + strings.Repeat("x", payloadBytes) + `"}`
	digest := sha256.Sum256([]byte(input))
	w := &workload{token: submitter.Token, request: &remitv1.RunRequest{Flow: spec.Name, Input: &remitv1.Json{Text: input}}, digest: payload.Digest(digest[:])}
	w.salted = g.retention > 0
	for _, c := range g.clients {
		w.submitters = append(w.submitters, c.WithToken(submitter.Token))
	}
	return w, g.hire(m, echo)
}

func (w *workload) sample(ctx context.Context, task *remitv1.Task) error {
	if w.runs.Add(1)%sampleEvery != 1 {
		return nil
	}
	artifact, err := w.submitters[0].GetArtifact(ctx, &remitv1.GetArtifactRequest{Id: task.TaskId})
	if err == nil && artifact.Output.GetText() != w.request.Input.Text {
		return fmt.Errorf("the task %s gave another payload", task.TaskId)
	}
	return err
}

// run does one flow, and checks that the payload came through every stage.
func (w *workload) run(ctx context.Context, worker int) error {
	run, err := complete(ctx, w.submitters[worker%len(w.submitters)], w.request)
	if err != nil {
		return err
	}
	if len(run.Tasks) != stages {
		return fmt.Errorf("the run %s has %d tasks", run.RunId, len(run.Tasks))
	}
	if w.salted {
		return w.sample(ctx, run.Tasks[stages-1])
	}
	for _, task := range run.Tasks {
		if task.Digest != w.digest {
			return fmt.Errorf("the task %s gave another payload", task.TaskId)
		}
	}
	return nil
}

func complete(ctx context.Context, c *client.Client, request *remitv1.RunRequest) (*remitv1.Run, error) {
	run, err := c.RunFlowAndWait(ctx, request)
	if err == nil && run.State != "completed" {
		err = fmt.Errorf("the run %s is %s: %s", run.RunId, run.State, run.Reason)
	}
	return run, err
}
