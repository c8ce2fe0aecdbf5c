// Package cli is the remit command. Each file holds one group of commands.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/base/build"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/terminal"
)

// app is what every command shares.
type app struct {
	// out and errOut make control characters harmless. Commands write nowhere else.
	out, errOut io.Writer
	json        bool
}

// Main runs the command in os.Args and gives its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	cobra.EnableCommandSorting = false
	a := &app{out: terminal.Safe(os.Stdout), errOut: terminal.Safe(os.Stderr)}
	cmd, err := a.root().ExecuteContextC(ctx)
	if err != nil {
		return a.report(ctx, cmd, err)
	}
	return 0
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "remit",
		Short: "Remit governs what agents are able to do",
		Long: `Remit hands tasks to agents with just the authority each one needs, verifies
what comes back, and keeps a record.

Commands that call a gateway read REMIT_URL and REMIT_TOKEN, or a saved context.`,
		Version: build.Version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one value to a line")
	section(root, "Run flows:",
		a.runCommand(),
		a.watchCommand(),
		a.runsCommand(),
		a.artifactCommand(),
		a.cancelCommand(),
		a.retryCommand(),
		a.flowCommand(),
	)
	section(root, "Give verdicts:",
		a.approvalsCommand(),
		a.approveCommand(),
		a.rejectCommand(),
	)
	section(root, "Work as an agent:",
		a.agentCommand(),
		a.agentsCommand(),
		a.toolCommand(),
		a.mcpCommand(),
		a.channelCommand(),
	)
	section(root, "Manage authority:",
		a.loginCommand(),
		a.logoutCommand(),
		a.whoamiCommand(),
		a.connectCommand(),
		a.connectionsCommand(),
		a.disconnectCommand(),
		a.applyCommand(),
		a.namespaceCommand(),
		a.entityCommand(),
		a.groupCommand(),
		a.tokenCommand(),
		a.grantsCommand(),
		a.revokeCommand(),
		a.blockCommand(),
		a.unblockCommand(),
		a.blocksCommand(),
		a.policyCommand(),
		a.unlabelCommand(),
		a.contextCommand(),
	)
	section(root, "Keep the record:",
		a.auditCommand(),
		a.eraseCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.prepareTrimmingCommand(),
	)
	section(root, "Run a gateway:",
		a.demoCommand(),
		a.devCommand(),
		a.initCommand(),
		a.serveCommand(),
		a.statusCommand(),
		a.reloadCommand(),
		a.healthCommand(),
		a.configCommand(),
		a.keyCommand(),
	)
	classifyErrors(root)
	return root
}

// section adds commands under a heading of the help.
func section(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// group makes a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short,
		// Left to itself, cobra answers a mistyped subcommand with the help and exit code 0.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return fmt.Errorf("unknown command %s%s", hint.Quote(args[0]), hint.Choose(args[0], names))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}
