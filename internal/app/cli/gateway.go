package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
)

// A setting is a flag that overrides the config file and the environment.
type setting struct {
	usage string
	field func(*config.Config) *string
}

func settings() map[string]setting {
	return map[string]setting{
		"data":     {"the `DIR` for keys and data", func(c *config.Config) *string { return &c.Data }},
		"nats-url": {"the NATS server's `URL`", func(c *config.Config) *string { return &c.NATS.URL }},
		"http":     {"the `HOST:PORT` for REST and the console", func(c *config.Config) *string { return &c.Listen.HTTP }},
		"ws":       {"the `HOST:PORT` for WebSocket", func(c *config.Config) *string { return &c.Listen.WS }},
		"mcp":      {"the `HOST:PORT` for MCP", func(c *config.Config) *string { return &c.Listen.MCP }},
		"grpc":     {"the `HOST:PORT` for gRPC", func(c *config.Config) *string { return &c.Listen.GRPC }},
		"admin": {"the `HOST:PORT` for /healthz, /readyz and /metrics (default " + host.DefaultAdmin + "; for dev, a free port)",
			func(c *config.Config) *string { return &c.Listen.Admin }},
		"nats": {"the `HOST:PORT` for the embedded NATS server", func(c *config.Config) *string { return &c.Listen.NATS }},
	}
}

// configFlags adds --config and the named settings to cmd, and returns a function that loads the result.
func configFlags(cmd *cobra.Command, names ...string) func() (*config.Config, error) {
	all, flags := settings(), cmd.Flags()
	path := flags.String("config", "", "the config `FILE` (default $REMIT_CONFIG)")
	for _, name := range names {
		flags.String(name, *all[name].field(config.Default()), all[name].usage)
	}
	return func() (*config.Config, error) {
		cfg, err := config.Load(cmp.Or(*path, os.Getenv("REMIT_CONFIG")), os.LookupEnv)
		if err != nil {
			return nil, invalid("%w", err)
		}
		for _, name := range names {
			flag := flags.Lookup(name)
			if !flag.Changed {
				continue
			}
			value := flag.Value.String()
			if err := config.CheckAddress(value); err != nil && strings.Contains(flag.Usage, "HOST:PORT") {
				return nil, invalid("--%s %w", name, err)
			}
			if value == "" {
				return nil, invalid("--%s must not be empty", name)
			}
			*all[name].field(cfg) = value
		}
		return cfg, nil
	}
}

// configured makes cmd a command that works from the gateway's config. flags names the settings that it may override.
func configured(cmd *cobra.Command, flags []string, run func(cfg *config.Config, args []string) error) *cobra.Command {
	load := configFlags(cmd, flags...)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		cfg.Reread = load
		return run(cfg, args)
	}
	return cmd
}

// logFlag adds --log-level to cmd, and returns a function that makes the logger, which writes to standard error.
func (a *app) logFlag(cmd *cobra.Command) func() *slog.Logger {
	level := new(slog.Level)
	cmd.Flags().TextVar(level, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
	return func() *slog.Logger {
		options := &slog.HandlerOptions{Level: level}
		if a.json {
			return slog.New(slog.NewJSONHandler(a.errOut, options))
		}
		return slog.New(slog.NewTextHandler(a.errOut, options))
	}
}

func (a *app) devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole gateway in one process",
		Long: `Runs all six services on an embedded NATS server, and keeps the data between
starts. The operator's token is in operator.token in the data folder.
Port 0 picks a free port. SIGHUP, or "remit reload", reads the config again.`,
		Example: `  remit dev
  remit dev --config remit.yaml --data /tmp/remit --http 127.0.0.1:0`,
		Args: cobra.NoArgs,
	}
	logger := a.logFlag(cmd)
	return configured(cmd, []string{"data", "http", "ws", "mcp", "grpc", "nats", "admin"}, func(cfg *config.Config, _ []string) error {
		defer host.ExportSpans(cmd.Context(), "remit", logger())()
		defer paceHeap(len(host.Names()))()
		gateway, err := host.Dev(cmd.Context(), cfg, logger())
		if err != nil {
			return err
		}
		if a.json {
			_ = writeJSON(a.out, with(gateway.Addresses, "url", gateway.URL, "token_file", gateway.TokenFile, "console", gateway.SignInLink()))
		} else {
			fmt.Fprintf(a.out, "Remit is ready.\n\n%s\nOpen the console (this link works once, for %.0f minutes):\n\n  %s\n\n"+
				"In another terminal:\n\n  export REMIT_URL=%s REMIT_TOKEN=$(cat %s)\n  remit whoami\n\n",
				listeners(gateway.Addresses), host.LinkLife.Minutes(), gateway.SignInLink(), gateway.URL, shellWord(gateway.TokenFile))
		}
		return gateway.Wait()
	})
}

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve SERVICE",
		Short: "Run one service of a deployment",
		Long: "Runs one of " + hint.Or(host.Names()) + `,
against the NATS that "remit init" prepared. Any number of replicas may run.
SIGHUP, or "remit reload", reads the config again.`,
		Example: `  remit serve authority --data /var/lib/remit
  remit serve edge --nats-url nats://127.0.0.1:4222 --http 127.0.0.1:8080 --admin 127.0.0.1:8091`,
		ValidArgs: host.Names(),
		Args:      cobra.MatchAll(exactly("SERVICE"), func(_ *cobra.Command, args []string) error { return host.CheckName(args[0]) }),
	}
	logger := a.logFlag(cmd)
	return configured(cmd, []string{"data", "nats-url", "http", "ws", "mcp", "grpc", "admin"}, func(cfg *config.Config, args []string) error {
		defer host.ExportSpans(cmd.Context(), mesh.MicroName(args[0]), logger())()
		defer paceHeap(1)()
		return host.Serve(cmd.Context(), args[0], cfg, logger(), func(addresses map[string]string) {
			_ = a.show(with(addresses, "service", args[0]), "%s", strings.TrimSpace(args[0]+" is ready.\n"+listeners(addresses)))
		})
	})
}

// with copies m, and adds keys and values in turn.
func with(m map[string]string, pairs ...string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, m)
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

func listeners(addresses map[string]string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		fmt.Fprintf(&lines, "  %-5s %s\n", name, addresses[name])
	}
	return lines.String()
}
