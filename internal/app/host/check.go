package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/remit/remit/internal/app/backup"
	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/platform/config"
)

// Check is check.Store for a gateway's settings. For a stopped folder of `remit dev`, NATS runs on a temporary copy, so the folder does not change.
func Check(ctx context.Context, cfg *config.Config, log *slog.Logger, tell func(check.Finding)) (summary check.Summary, err error) {
	if isDev(cfg.Data) {
		if summary, err = checkStopped(ctx, cfg, tell); !errors.Is(err, ErrInUse) {
			return summary, err
		}
	}
	_, err = maintain(ctx, cfg, log, func(g backup.Gateway) (_ backup.Summary, err error) {
		summary, err = check.Store(ctx, cfg, g.NATS, nil, tell)
		return backup.Summary{}, err
	})
	return summary, err
}

func checkStopped(ctx context.Context, cfg *config.Config, tell func(check.Finding)) (check.Summary, error) {
	store := newEmbedded(cfg.Data)
	if err := store.take(flock.New(filepath.Join(cfg.Data, lockFile), flock.SetFlag(os.O_RDONLY))); err != nil && !errors.Is(err, os.ErrNotExist) {
		return check.Summary{}, err
	}
	scratch, err := os.MkdirTemp("", "remit-check-")
	defer os.RemoveAll(scratch)
	defer store.close()
	if err != nil {
		return check.Summary{}, fmt.Errorf("make a folder for NATS to run in: %w", err)
	}
	found, err := store.inspect(cfg)
	if err != nil {
		return check.Summary{}, err
	}
	if found.Used && !hasKeys(cfg.Data) {
		found.Flaws = append(found.Flaws, check.Finding{Part: check.PartKeys, Problem: errNoKeys(cfg.Data).Error()})
	}
	if err := store.startOnCopy(found, scratch, os.Symlink); err != nil {
		return check.Summary{}, err
	}
	nc, err := store.dial("check")
	if err != nil {
		return check.Summary{}, err
	}
	defer nc.Close()
	return check.Store(ctx, cfg, nc, found, tell)
}
