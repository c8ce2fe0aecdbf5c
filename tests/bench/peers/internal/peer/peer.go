// Package peer puts another engine under the load that Remit's benchmark uses.
package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/remit/remit/tests/bench/load"
)

// Stages is how many steps a flow has.
const Stages = 3

// Flow passes a payload through the stages, and gives what the last one gave.
type Flow func(ctx context.Context, payload []byte) ([]byte, error)

// Start connects to an engine's server.
type Start func(address string, log *slog.Logger) (flow Flow, stop func(), err error)

// Main measures an engine, and prints one JSON line.
func Main(name string, start Start) {
	if err := measure(name, start); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func measure(name string, start Start) error {
	address := flag.String("address", "", "where the server is")
	loop := load.Flags(flag.CommandLine, 10*time.Second)
	if flag.Parse(); *address == "" {
		return errors.New("-address is required")
	}
	flow, stop, err := start(*address, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	if err != nil {
		return err
	}
	defer stop()
	payload := bytes.Repeat([]byte("x"), 1024)
	result, err := loop.Run(context.Background(), func(ctx context.Context, _ int) error {
		output, err := flow(ctx, payload)
		if err == nil && !bytes.Equal(output, payload) {
			err = errors.New("a flow gave another payload")
		}
		return err
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(struct {
		Peer string `json:"peer"`
		load.Result
	}{name, result})
}
