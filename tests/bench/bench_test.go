package main

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(play(role))
	}
	m.Run()
}

// A missed target is no error, so a slow machine fails none of these.
func TestTheInstrumentsStillFitTheGateway(t *testing.T) {
	const brief = " -concurrency 1 -warmup 0s -duration 300ms"
	flags := map[string]string{
		"resolve": "-few 2 -many 20 -calls 3", "revoke": "-many 20 -rounds 1 -streams 2",
		"search":  "-calls 1200",
		"opacity": "-calls 1", "size": "-items 1 -tasks 6 -rounds 1", "tool": "-calls 2 -rounds 1" + brief,
	}
	flags["policy"] = flags["tool"]
	flags["labels"] = "-calls 2 -rounds 1 -concurrency 1 -warmup 0s -duration 100ms"
	if runtime.GOOS == "linux" {
		flags["waiting"] = "-runs 2 -streams 3 -idle 10ms"
		flags["held"] = "-calls 60 -warmup 1"
		flags["history"] = "-few 3 -many 5 -window 1 -trim-after 1 -rounds 1 -next " + os.Args[0] + brief
		flags["neighbours"] = "-flood tool-items -percent 1 -duration 200ms"
		flags["replay"] = "-calls 600"
		flags["overload"] = "-factor 1" + brief
	}
	for _, c := range commands() {
		if args, ok := flags[c.name]; ok {
			t.Run(c.name, func(t *testing.T) {
				if err := c.run(strings.Fields(args)); errors.Is(err, load.ErrNoCalls) {
					t.Skip(err)
				} else if err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestAWrongResultStopsTheLoad(t *testing.T) {
	b := &bench{ctx: t.Context(), dir: t.TempDir()}
	err := b.scoped(func() error {
		g, err := b.start(shape{})
		if err != nil {
			return err
		}
		w, err := g.workload(market{agents: 1, concurrency: 1})
		if err != nil {
			return err
		}
		if err := w.run(b.ctx, 0); err != nil {
			t.Errorf("the right result: %v", err)
		}
		w.request.Input = &remitv1.Json{Text: `{"text":"other"}`}
		_, err = load.Loop{Concurrency: 1, Duration: time.Minute}.Run(b.ctx, w.run)
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "another payload") {
		t.Errorf("got %v", err)
	}
}
