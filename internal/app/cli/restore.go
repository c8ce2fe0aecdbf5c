package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/app/backup"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/archive"
)

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore [FILE|URL]", Short: "Restore a backup or the archive, or continue after a loss",
		Long: `Makes the ledger and the payloads whole again, from a backup FILE or from the
archive at a file:// or s3:// URL. With neither, it takes what NATS still holds
and the archive that the config names. Stop the services first.

Unless the checkpoints in the data folder show that the result lacks nothing,
it needs --accept-loss. That starts a new epoch: every token ends, and attempts
in flight fail, since what was lost may have revoked them. If FILE is a folder,
it takes the newest backup that "remit backup --keep" made there.`,
		Example: `  remit restore remit.backup
  remit restore --config remit.yaml
  remit restore file:///var/lib/remit-archive
  remit restore remit.backup --dev --data copy --accept-loss
  remit restore --accept-loss`,
		Args: cobra.MaximumNArgs(1),
	}
	logger := a.logFlag(cmd)
	accept := cmd.Flags().Bool("accept-loss", false, "start a new epoch, which ends every token and every attempt in flight")
	dev := cmd.Flags().Bool("dev", false, "the data folder is a new one for remit dev, not a deployment's")
	configured(cmd, []string{"data", "nats-url"}, func(cfg *config.Config, args []string) error {
		from, err := a.restoredFrom(args)
		if err != nil {
			return err
		}
		if *dev {
			if err := host.MakeDev(cfg.Data); err != nil {
				return err
			}
		} else if namesNoGateway(cmd, cfg) {
			return invalid("there is no data folder %s: add --dev to make one for `remit dev`, or name a deployment's NATS with --nats-url", cfg.Data)
		}
		restored, err := host.Restore(cmd.Context(), cfg, logger(), from, *accept)
		if errors.Is(err, backup.ErrLoss) {
			return &failure{err, exitConflict,
				"nothing was changed; find a newer backup, or add --accept-loss, which ends every token and every attempt in flight"}
		}
		if err != nil {
			return err
		}
		restored.File = from
		return a.show(restored, "%s", afterRestore(restored, cfg, *accept))
	})
	cmd.MarkFlagsMutuallyExclusive("dev", "nats-url")
	return cmd
}

func (a *app) restoredFrom(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	if backup.IsArchive(args[0]) {
		if err := archive.CheckURL(args[0]); err != nil {
			return "", invalid("the archive's URL %w", err)
		}
		return args[0], nil
	}
	path, err := backup.Find(args[0])
	if err != nil {
		return "", invalid("%w", err)
	}
	if path != args[0] {
		a.say("The newest backup is %s.", path)
	}
	return path, nil
}

func afterRestore(restored backup.Summary, cfg *config.Config, newEpoch bool) string {
	text := fmt.Sprintf("The ledger has %d commits, and %d payload chunks were put back. Start the services again.", restored.Commits, restored.Chunks)
	if restored.Trimmed > 0 && backup.IsArchive(restored.File) && restored.File != cfg.Retention.Archive {
		text += "\nThe ledger is trimmed, so first set retention.archive to " + restored.File + "."
	}
	if newEpoch {
		lost := "whatever was revoked in the lost part"
		if !restored.Until.IsZero() {
			lost = "whatever was revoked after " + restored.Until.Local().Format(time.DateTime)
		}
		text += fmt.Sprintf("\nEpoch %d has begun, so no earlier token works. When authority starts, it writes a new operator.token.\n"+
			"Revoke again %s, and give the rest new tokens with `remit entity reissue`.", restored.Epoch, lost)
	}
	if restored.Replaced != "" {
		text += "\nWhat NATS held before is in " + restored.Replaced + "."
	}
	if restored.SetAside != "" {
		text += "\nWhat the archive held before is in its folder " + restored.SetAside + "."
	}
	if restored.Undone != "" {
		text += "\nThese are among the events that were dropped, so do them again:\n" + restored.Undone[:len(restored.Undone)-1]
	}
	return text
}

func (a *app) prepareTrimmingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prepare-trimming", Short: "Make an existing ledger one that can be trimmed",
		Long: `A ledger that was made without retention.ledger_secs forbids purging, and NATS
cannot lift that. This saves the ledger in the data folder, makes its stream
again, and puts every message back. Tokens, cursors and runs go on.

Stop the services first. If it is interrupted, run it again.`,
		Example: "  remit prepare-trimming --config remit.yaml",
		Args:    exactly(),
	}
	logger := a.logFlag(cmd)
	return configured(cmd, []string{"data", "nats-url"}, func(cfg *config.Config, _ []string) error {
		if namesNoGateway(cmd, cfg) {
			return invalid("there is no data folder %s: name the gateway with --data or --nats-url", cfg.Data)
		}
		prepared, err := host.PrepareTrimming(cmd.Context(), cfg, logger())
		if errors.Is(err, backup.ErrLoss) {
			return &failure{err, exitConflict, "nothing was changed; first make the ledger whole with `remit restore`"}
		}
		if err != nil {
			return err
		}
		return a.show(prepared, "The ledger has %d commits, and can be trimmed. Start the services again.", prepared.Commits)
	})
}
