package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/app/backup"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Save the ledger and the payloads",
		Long: `Saves a gateway's ledger and payloads, while it runs or not. It reads NATS
directly: the server within a folder of "remit dev", or else a deployment's.

With --keep, FILE is a folder. The backup gets a name with the time in it, and
once it is complete, the oldest such backups in the folder are removed.`,
		Example: `  remit backup remit.backup --with-keys
  remit backup /var/backups/remit --keep 7
  remit backup remit.backup --data /var/lib/remit --nats-url nats://127.0.0.1:4222`,
		Args: exactly("FILE"),
	}
	logger := a.logFlag(cmd)
	withKeys := cmd.Flags().Bool("with-keys", false, "include the token and audit keys, so that whoever has the file can act as anyone")
	keep := cmd.Flags().Int("keep", 0, "save into a folder, and keep this many backups there")
	return configured(cmd, []string{"data", "nats-url"}, func(cfg *config.Config, args []string) error {
		path := args[0]
		if cmd.Flags().Changed("keep") {
			if *keep < 1 {
				return invalid("--keep must be at least 1")
			}
			if info, err := os.Stat(path); err != nil || !info.IsDir() {
				return invalid("--keep saves into a folder, and %s is not one", path)
			}
			path = backup.Dated(path, time.Now())
		}
		if namesNoGateway(cmd, cfg) {
			return invalid("there is no data folder %s: name the gateway with --data or --nats-url", cfg.Data)
		}
		saved, err := host.Backup(cmd.Context(), cfg, logger(), path, *withKeys)
		if err != nil {
			return err
		}
		if saved.File = path; *keep > 0 {
			if err := backup.Prune(path, *keep); err != nil {
				return fmt.Errorf("saved %s, but could not remove older backups: %w", path, err)
			}
		}
		text := fmt.Sprintf("Saved %d commits and %d payload chunks in %s.", saved.Commits, saved.Chunks, path)
		if !*withKeys {
			text += "\nA restore also needs token.key and audit.key from the data folder, and connections need connection.key: keep them safe, or add --with-keys."
		}
		if saved.Trimmed > 0 {
			text += fmt.Sprintf("\nThe ledger is trimmed, so the backup lacks its messages up to %d. A restore needs the archive for those.", saved.Trimmed)
		}
		return a.show(saved, "%s", text)
	})
}

// namesNoGateway reports that the data folder is missing and no NATS was named. The default URL would then be a guess.
func namesNoGateway(cmd *cobra.Command, cfg *config.Config) bool {
	_, err := os.Stat(cfg.Data)
	return err != nil && !cmd.Flags().Changed("nats-url") && cfg.NATS.URL == config.Default().NATS.URL
}
