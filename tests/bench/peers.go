package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/remit/remit/internal/testkit/porttest"
	"github.com/remit/remit/tests/bench/load"
)

func peersCommand(flags *flag.FlagSet) func(*bench) error {
	loop := load.Flags(flags, 10*time.Second)
	rounds := flags.Int("rounds", 3, "turns that each takes")
	temporal := flags.Bool("temporal", true, "measure Temporal too")
	script := flags.String("script", "tests/bench/peers/run", "what runs a peer")
	return func(b *bench) error {
		alone := load.Loop{Concurrency: 1, Warmup: loop.Warmup / 2, Duration: loop.Duration / 2}
		turn := func(name string, loop load.Loop) trial {
			return func() (_ float64, err error) {
				var result flowsResult
				if name == "standing" || name == "auction" {
					result, err = b.flows(shape{}, market{agents: bidders, auction: name == "auction"}, loop)
				} else {
					result.Result, err = b.peer(*script, name, loop)
				}
				if err != nil {
					return 0, fmt.Errorf("%s: %w", name, err)
				}
				fmt.Fprintf(os.Stderr, "%-8s %+v\n", name, result)
				if loop == alone {
					return result.P50, nil
				}
				return result.Rate, nil
			}
		}
		turns := []trial{turn("dbos", *loop), turn("standing", *loop), turn("auction", *loop), turn("dbos", alone), turn("standing", alone)}
		if *temporal {
			turns = append(turns, turn("temporal", *loop))
		}
		got, err := interleave(*rounds, turns...)
		if err != nil {
			return err
		}
		compare("standing bids, against DBOS", "flows/s", got[1], got[0], atLeast(1.2))
		compare("auctions, against DBOS", "flows/s", got[2], got[0], atLeast(0.7))
		compare("the median time of one flow alone, against DBOS", "ms", got[4], got[3], atMost(1.3))
		if *temporal {
			compare("auctions, against Temporal's development server", "flows/s", got[2], got[5], atLeast(15))
		}
		return nil
	}
}

func (b *bench) peer(script, name string, loop load.Loop) (result load.Result, err error) {
	address, release, err := porttest.Reserve()
	if err != nil {
		return result, err
	}
	defer release()
	_, port, _ := strings.Cut(address, ":")
	cmd := exec.CommandContext(b.ctx, script, name, port,
		"-concurrency", fmt.Sprint(loop.Concurrency), "-warmup", loop.Warmup.String(), "-duration", loop.Duration.String())
	cmd.Stderr, cmd.Cancel = os.Stderr, func() error { return cmd.Process.Signal(syscall.SIGTERM) } // it stops its server
	line, err := cmd.Output()
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(bytes.TrimSpace(line), &result)
}
