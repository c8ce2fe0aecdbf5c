package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
)

func (a *app) auditCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check", Short: "Read all the stored data, and report what is damaged",
		Long: `Reads the ledger, the payloads, the archive, and the data folder's keys,
checkpoint and snapshots, while the gateway runs or not. It prints each damaged
thing, with what it hurts and the way out, and then exits with code 11.

It changes nothing. Like "remit backup", it reads NATS directly, and needs no token.`,
		Example: `  remit audit check
  remit audit check --config remit.yaml --nats-url nats://127.0.0.1:4222 --json`,
		Args: exactly(),
	}
	logger := a.logFlag(cmd)
	return configured(cmd, []string{"data", "nats-url"}, func(cfg *config.Config, _ []string) error {
		if namesNoGateway(cmd, cfg) {
			return invalid("there is no data folder %s: name the gateway with --data or --nats-url", cfg.Data)
		}
		var unprinted error
		read, err := host.Check(cmd.Context(), cfg, logger(), func(f check.Finding) {
			text := f.Part + ": " + f.What()
			if f.Remedy != "" {
				text += "\n  next: " + f.Remedy + "."
			}
			unprinted = a.show(map[string]any{"damage": f}, "%s", text)
		})
		if err != nil {
			return fmt.Errorf("the check did not finish: %w", err)
		}
		if err := errors.Join(unprinted, a.show(map[string]any{"checked": read}, "%s", afterCheck(read))); err != nil || read.Damaged == 0 {
			return err
		}
		return &failure{error: fmt.Errorf("found damage (%d in all)", read.Damaged), code: exitDamaged}
	})
}

func afterCheck(read check.Summary) string {
	text := fmt.Sprintf("Read %d commits and %d stored payloads", read.Commits, read.Payloads)
	if read.Archived > 0 || read.Unarchived > 0 {
		text += ", and the archive"
	}
	if read.Unarchived > 0 {
		text += fmt.Sprintf(", which lacks the last %d commits", read.Unarchived)
	}
	if text += "."; read.Damaged == 0 {
		text += " Nothing is damaged."
	}
	if read.Checkpoint == 0 {
		text += "\nThe data folder has no checkpoint, so a loss of the ledger's end would not show."
	}
	return text
}
