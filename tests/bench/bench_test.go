package main

import (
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

// These commands count, and so need no flow to end within a time.
func TestTheInstrumentsStillFitTheGateway(t *testing.T) {
	flags := map[string]string{
		"resolve": "-few 1 -many 20 -calls 2", "revoke": "-many 20 -rounds 1 -streams 2",
		"opacity": "-calls 1", "size": "-items 1 -tasks 6 -rounds 1",
	}
	if runtime.GOOS == "linux" {
		flags["waiting"] = "-runs 2 -streams 3 -idle 10ms"
	}
	for _, c := range commands() {
		if args, ok := flags[c.name]; ok {
			if err := c.run(strings.Fields(args)); err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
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
