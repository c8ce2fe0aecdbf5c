package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

const (
	floodNamespace = "flood"
	// neighbourPause keeps the quiet team under a token's default rate.
	neighbourPause = 15 * time.Millisecond
	revokePause    = 250 * time.Millisecond
)

// A flooding is one way for a team to overload the gateway.
type flooding struct {
	// servers, if set, gives more entries for mcpServers. The tools of serveUpstream are always there.
	servers func(*bench) (map[string]any, error)
	// pour floods until it has done, or ctx ends. The gateway's refusals are no failure: see flooder.repeat.
	pour func(ctx context.Context, f *flooder) error
}

// floodings has each by its name. A file named flood_*.go adds its own.
var floodings = map[string]flooding{}

func neighboursCommand(flags *flag.FlagSet) func(*bench) error {
	names := slices.Sorted(maps.Keys(floodings))
	chosen := flags.String("flood", "all", "the way to flood: "+strings.Join(names, ", ")+" or all")
	duration := flags.Duration("duration", 40*time.Second, "how long each flood is watched; the idle gateway and the restarted one get a quarter of that")
	percent := flags.Int("percent", 100, "the size of each flood")
	return func(b *bench) error {
		if *chosen != "all" {
			if !slices.Contains(names, *chosen) {
				return fmt.Errorf("-flood must be one of %s, or all", strings.Join(names, ", "))
			}
			names = []string{*chosen}
		}
		var failures error
		for _, name := range names {
			if err := b.scoped(func() error { return b.neighbours(name, *duration, *percent) }); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
			}
		}
		return failures
	}
}

// neighbours measures one flood, on a gateway of its own.
func (b *bench) neighbours(name string, duration time.Duration, percent int) error {
	g, err := b.prepareForFlood(floodings[name])
	if err != nil {
		return err
	}
	err = g.watched(name+": peak memory", func() error {
		quiet, err := g.neighbour()
		if err != nil {
			return err
		}
		f, err := g.flooder(percent)
		if err != nil {
			return err
		}
		idle := quiet.work(duration / 4)
		if idle.firstError != nil {
			return idle.firstError
		}
		ctx, stop := context.WithTimeout(b.ctx, duration)
		defer stop()
		poured := make(chan error, 1)
		go func() { poured <- floodings[name].pour(ctx, f) }()
		flooded := quiet.work(duration)
		err = <-poured
		flooded.report(name, idle)
		report(name+": the flood's requests that were accepted", "requests", float64(f.accepted.Load()), target{})
		report(name+": the flood's requests that were refused", "requests", float64(f.refused.Load()), target{})
		return err
	})
	if err != nil {
		return err
	}
	return g.watched(name+": peak memory after a restart", func() error { return backoff.Sleep(b.ctx, duration/4) })
}

func (b *bench) prepareForFlood(f flooding) (*gateway, error) {
	upstream, err := b.startUpstream()
	if err != nil {
		return nil, err
	}
	s := shape{upstream: upstream, defaultRates: true}
	if f.servers != nil {
		if s.servers, err = f.servers(b); err != nil {
			return nil, err
		}
	}
	return b.prepare(s)
}

// neighbour is the quiet team, in the default namespace.
type neighbour struct {
	*gateway
	flows  *workload
	caller *client.Client
}

func (g *gateway) neighbour() (*neighbour, error) {
	flows, err := g.workload(market{agents: bidders, concurrency: 4})
	if err != nil {
		return nil, err
	}
	caller, err := g.register("agent", &remitv1.Scope{Actions: []string{"call"}, Tools: []*remitv1.ToolRule{{Name: "echo"}}})
	return &neighbour{g, flows, g.operator().WithToken(caller.GetToken())}, err
}

// experience is the times of what a neighbour did, in milliseconds.
type experience struct {
	flows, calls, revocations []float64
	errors                    int
	firstError                error
}

// work runs flows, calls a tool and revokes tokens side by side, each one at a time.
func (n *neighbour) work(duration time.Duration) (e experience) {
	var mu sync.Mutex
	var loops sync.WaitGroup
	until := time.Now().Add(duration)
	ctx, cancel := context.WithDeadline(n.ctx, until.Add(stopWithin))
	defer cancel()
	repeat := func(times *[]float64, pause time.Duration, try trial) {
		loops.Go(func() {
			for more := true; more; more = backoff.Sleep(ctx, min(pause, time.Until(until))) == nil && time.Now().Before(until) {
				took, err := try()
				mu.Lock()
				if *times = append(*times, took); err != nil {
					e.errors, e.firstError = e.errors+1, cmp.Or(e.firstError, err)
				}
				mu.Unlock()
			}
		})
	}
	repeat(&e.flows, neighbourPause, timed(func() error { return n.flows.run(ctx, 0) }))
	repeat(&e.calls, neighbourPause, timed(func() error { return n.call(ctx) }))
	repeat(&e.revocations, revokePause, func() (float64, error) {
		doomed, err := n.register("service", &remitv1.Scope{Actions: []string{"observe"}})
		if err != nil {
			return 0, err
		}
		return timed(func() error { return n.revoke(ctx, doomed) })()
	})
	loops.Wait()
	return e
}

func (n *neighbour) call(ctx context.Context) error {
	result, err := n.caller.CallTool(ctx, &remitv1.CallToolRequest{Name: "echo", Arguments: &remitv1.Json{Text: `{"text":"hello"}`}})
	if err == nil && !strings.Contains(result.String(), "hello") {
		err = fmt.Errorf("echo gave another result: %v", result)
	}
	return err
}

func (e experience) report(name string, idle experience) {
	p99 := func(what string, flooded, idle []float64) {
		value, against := load.Percentile(flooded, 99), load.Percentile(idle, 99)
		within := target{"at most 5, or 100 ms", func(ratio float64) bool { return ratio <= 5 || value <= 100 }}
		compare(name+": the other team's "+what+" at p99, against idle", "ms", value, against, within)
	}
	p99("flows", e.flows, idle.flows)
	p99("tool calls", e.calls, idle.calls)
	measure := name + ": the other team's errors"
	if e.firstError != nil {
		measure += fmt.Sprintf(", the first being %q", e.firstError)
	}
	report(measure, "errors", float64(e.errors), atMost(0))
	report(name+": the slowest revocation", "ms", slices.Max(e.revocations), atMost(250))
}
