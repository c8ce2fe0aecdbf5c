package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/remit/remit/tests/bench/load"
)

const (
	natsDisk        = "NATS's disk"
	livedNATSMemory = "NATS's memory, having carried the history"
	natsMemory      = "NATS's memory under load, after a restart"
	livedMemory     = "the services' memory, having followed the history"
	freshMemory     = "new replicas' memory after their first run"
	busyMemory      = "new replicas' memory under load"
	newStart        = "the start of a new release on empty disks, to the end of its first run"
	throughput      = "throughput"
	oldRead         = "reading a trimmed run"
	servicesDisk    = "the services' disk for each run"
	indexDisk       = "the archive's index for each run"
	archiveLag      = "the archive's longest lag under load"
	flowInTrim      = "the slowest flow while the window is trimmed, which bounds the pause of writes"
	rebuilding      = "a start that rebuilds from the archive"
)

func historyCommand(flags *flag.FlagSet) func(*bench) error {
	few, many := flags.Int("few", 100_000, "finished runs"), flags.Int("many", 1_000_000, "finished runs")
	window := flags.Int("window", 20_000, "the newest runs, which both sides keep in NATS")
	trimAfter := flags.Int("trim-after", 3, "retention.ledger_secs, while trimming is wanted")
	loop := load.Flags(flags, 3*time.Second)
	rounds := flags.Int("rounds", 5, "starts of each gateway")
	next := flags.String("next", "", "another build of this program, as the new release; by default go builds one")
	return func(b *bench) (err error) {
		if min(*few, *many) < *window+2 {
			return errors.New("-few and -many must be at least 2 more than -window")
		}
		if *next == "" {
			if *next, err = b.buildNext(); err != nil {
				return err
			}
		}
		var both pasts
		for i, runs := range []int{*many, *few} {
			if both[i], err = b.makePast(runs, *window, *trimAfter); err != nil {
				return err
			}
		}
		level := atMost(1.2)
		compare("finished runs", "runs", float64(*many), float64(*few), target{})
		report("those that each side keeps in NATS", "runs", float64(*window), target{})
		both.compare(median, "MiB", level, natsDisk, livedNATSMemory, livedMemory)
		both.compare(median, "bytes", target{}, servicesDisk, indexDisk)

		b.executable = *next
		if err := both.each(*rounds, func(p *past) error { return p.visit(*loop) }); err != nil {
			return err
		}
		both.compare(median, "ms", level, newStart)
		both.compare(median, "MiB", level, natsMemory, freshMemory, busyMemory)
		both.compare(median, "flows/s", atLeast(0.9), throughput)
		both.compare(median, "ms", atMost(1.5), runsOfAFlow, failedRuns, oldRuns, ownRuns)
		both.compare(median, "ms", target{}, oldRead)
		both.compare(slices.Max, "s", target{}, archiveLag)

		if err := both.each(1, func(p *past) error {
			return p.inTurn(func() error { return p.serving(*trimAfter, p.trimWindow) })
		}); err != nil {
			return err
		}
		for _, p := range both {
			report(fmt.Sprintf("%s, after %d runs", flowInTrim, p.old+p.window), "ms", slices.Max(p.figures[flowInTrim]), atMost(1000))
		}
		if err := b.retentionCost(*trimAfter, *rounds, *loop); err != nil {
			return err
		}
		if err := both.each(1, (*past).rebuild); err != nil {
			return err
		}
		both.compare(median, "ms", target{}, rebuilding)
		return nil
	}
}

// pasts are the long history and the short one.
type pasts [2]*past

func (both pasts) each(rounds int, do func(*past) error) error {
	_, err := interleave(rounds, func() (float64, error) { return 0, do(both[0]) }, func() (float64, error) { return 0, do(both[1]) })
	return err
}

func (both pasts) compare(by func([]float64) float64, unit string, t target, measures ...string) {
	for _, measure := range measures {
		compare(measure, unit, by(both[0].figures[measure]), by(both[1].figures[measure]), t)
	}
}

// buildNext builds this program as another release.
func (b *bench) buildNext() (string, error) {
	const module = "github.com/remit/remit"
	path := filepath.Join(b.dir, "next")
	build := exec.CommandContext(b.ctx, "go", "build", "-o", path, "-ldflags", "-X "+module+"/internal/base/build.stamp=next", module+"/tests/bench")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("build the new release: %w; run this in the repository, or give -next", err)
	}
	return path, nil
}
