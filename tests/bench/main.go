// Bench measures Remit on gateways of its own, on loopback. It prints one JSON
// value to a line. docs/performance.md gives the method of each measure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// A command declares its flags, and gives what runs once they are parsed.
type command struct {
	name, about string
	setup       func(*flag.FlagSet) func(*bench) error
}

func commands() []command {
	return []command{
		{"flows", "three-stage flows a second, and their times", flowsCommand},
		{"peers", "flows against DBOS and Temporal, in interleaved rounds", peersCommand},
		{"tool", "a governed tool call against a direct one", toolCommand},
		{"policy", "a tool call under 100 rules and 10 budgets against one under no policy", policyCommand},
		{"labels", "labelled, guarded and vouching tool calls against the same under no policy", labelsCommand},
		{"resolve", "CheckAndResolve with many live grants against few", resolveCommand},
		{"history", "disk, memory and a new release's start after many finished runs against few, with trimming on", historyCommand},
		{"replay", "a draft policy over many recorded calls", replayCommand},
		{"search", "a search of the record over many tool calls", searchCommand},
		{"size", "a wide for_each and a large DAG against small ones", sizeCommand},
		{"waiting", "the cost of runs that wait on people, and of open streams", waitingCommand},
		{"held", "the memory of tool calls that wait for approval", heldCommand},
		{"overload", "many times more load than the gateway can take", overloadCommand},
		{"neighbours", "one team's times and the gateway's memory while another team floods", neighboursCommand},
		{"cluster", "three NATS nodes, and more replicas of each service", clusterCommand},
		{"revoke", "revoking a large tree against a small one, and how soon streams close", revokeCommand},
		{"opacity", "the time of a forbidden thing's 404 against a missing one's", opacityCommand},
	}
}

// bench is one command's run. Every process and file that it makes ends with it.
type bench struct {
	ctx      context.Context
	dir      string
	profiles string
	children int
	// executable, if set, is another build of this program, for the children to run.
	executable string
	// retention is the retention.payload_secs of its gateways.
	retention int
	cleanups  []func() error
}

func main() {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(play(role))
	}
	for _, c := range commands() {
		if len(os.Args) > 1 && os.Args[1] == c.name {
			if err := c.run(os.Args[2:]); err != nil {
				fmt.Fprintln(os.Stderr, "bench:", err)
				os.Exit(1)
			}
			return
		}
	}
	fmt.Fprintln(os.Stderr, "usage: bench COMMAND [-h] [FLAGS]")
	for _, c := range commands() {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", c.name, c.about)
	}
	os.Exit(2)
}

func (c command) run(args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, flags := &bench{ctx: ctx}, flag.NewFlagSet(c.name, flag.ExitOnError)
	flags.StringVar(&b.profiles, "profile", "", "write each process's CPU and heap profiles to this `DIR`")
	measure := c.setup(flags)
	_ = flags.Parse(args) // exits on an error
	if err := checkFlags(flags); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "remit-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	finish, err := profile(b.profilePath("driver"))
	if err != nil {
		return err
	}
	defer finish()
	return b.scoped(func() error { return measure(b) })
}

// checkFlags refuses a count below 1, unless that is its default.
func checkFlags(flags *flag.FlagSet) (err error) {
	if flags.NArg() > 0 {
		return fmt.Errorf("%s takes only flags, and not %q", flags.Name(), flags.Arg(0))
	}
	flags.Visit(func(f *flag.Flag) {
		if n, counts := f.Value.(flag.Getter).Get().(int); counts && n < 1 && f.Value.String() != f.DefValue {
			err = fmt.Errorf("-%s must be at least 1", f.Name)
		}
	})
	return err
}

// later has something done at the end of the innermost scope.
func (b *bench) later(cleanup func()) {
	b.cleanups = append(b.cleanups, func() error { cleanup(); return nil })
}

// scoped stops all that do started, newest first.
func (b *bench) scoped(do func() error) (err error) {
	outer := b.cleanups
	b.cleanups = nil
	defer func() {
		for i := len(b.cleanups) - 1; i >= 0; i-- {
			err = errors.Join(err, b.cleanups[i]())
		}
		b.cleanups = outer
	}()
	return do()
}
