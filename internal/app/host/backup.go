package host

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/remit/remit/internal/app/backup"
	"github.com/remit/remit/internal/platform/config"
)

// attachTimeout is how long a backup or a restore waits for NATS.
const attachTimeout = 15 * time.Second

// Backup saves a gateway's ledger and payloads in a file.
func Backup(ctx context.Context, cfg *config.Config, log *slog.Logger, path string, withKeys bool) (backup.Summary, error) {
	return maintain(ctx, cfg, log, func(g backup.Gateway) (backup.Summary, error) { return g.Save(ctx, path, withKeys) })
}

// Restore is backup.Gateway.Restore for a gateway's settings.
func Restore(ctx context.Context, cfg *config.Config, log *slog.Logger, path string, acceptLoss bool) (backup.Summary, error) {
	return maintainDamaged(ctx, cfg, log, func(g backup.Gateway) (backup.Summary, error) { return g.Restore(ctx, path, acceptLoss) })
}

// PrepareTrimming is backup.Gateway.Prepare for a gateway's settings.
func PrepareTrimming(ctx context.Context, cfg *config.Config, log *slog.Logger) (backup.Summary, error) {
	return maintainDamaged(ctx, cfg, log, func(g backup.Gateway) (backup.Summary, error) { return g.Prepare(ctx) })
}

// MakeDev marks a folder as one of `remit dev`, so that Attach looks for no other NATS.
func MakeDev(dir string) error { return os.MkdirAll(filepath.Join(dir, storeFolder), 0o700) }

type maintenance func(backup.Gateway) (backup.Summary, error)

// maintainDamaged is maintain for work that may start from a folder of `remit dev` that no other command opens.
func maintainDamaged(ctx context.Context, cfg *config.Config, log *slog.Logger, work maintenance) (summary backup.Summary, err error) {
	if !isDev(cfg.Data) {
		return maintain(ctx, cfg, log, work)
	}
	store, err := lockEmbedded(cfg.Data)
	if err != nil {
		return maintain(ctx, cfg, log, work) // which says who has it
	}
	defer store.close()
	old, err := store.repair(cfg, func() error {
		nc, err := store.dial("backup")
		if err != nil {
			return err
		}
		defer nc.Close()
		summary, err = work(backup.Gateway{NATS: nc, Data: cfg.Data, Replicas: 1, Retention: cfg.Retention, Log: log})
		return err
	})
	if old != "" {
		log.Warn("NATS's damaged files are kept; remove them once all is well, since erasure does not reach them", "folder", old)
	}
	return summary, err
}

func maintain(ctx context.Context, cfg *config.Config, log *slog.Logger, work maintenance) (backup.Summary, error) {
	reaching, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	dial, release, err := Attach(reaching, cfg, log)
	if err != nil {
		return backup.Summary{}, err
	}
	defer release()
	nc, err := awaitJetStream(reaching, dial, "backup", log)
	if err != nil {
		return backup.Summary{}, fmt.Errorf("%s is not a folder of `remit dev`, so its ledger is in a deployment's NATS: %w", cfg.Data, err)
	}
	defer nc.Close()
	g := backup.Gateway{NATS: nc, Data: cfg.Data, Replicas: cfg.NATS.Replicas, Retention: cfg.Retention, Log: log}
	if isDev(cfg.Data) {
		g.Replicas = 1
	}
	return work(g)
}
