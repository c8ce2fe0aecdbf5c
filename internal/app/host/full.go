package host

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/platform/config"
)

const (
	diskCheckEvery = 500 * time.Millisecond
	// roomBytes is what must be free before the store is opened again.
	roomBytes = 16 << 20
)

// recoverFromFullDisks runs until ctx ends. After one failed write, NATS leaves all later writes unanswered until it is
// restarted. So this makes it refuse them instead, and restarts it once there is room. The services reconnect, and check
// that nothing is lost.
func (e *embedded) recoverFromFullDisks(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	for backoff.Sleep(ctx, diskCheckEvery) == nil {
		if e.unannounced != nil {
			e.unannounced = e.announce()
		}
		running := e.server.Load()
		problem := running.Healthz(nil).Error
		if !strings.Contains(problem, "write error") { // NATS has no code that tells this from a stream that is still loading
			continue
		}
		log.Error("the disk takes no more, so every change is refused until there is room", "folder", e.dir, "error", problem)
		account, err := running.LookupAccount(serviceAccount)
		if err == nil {
			full := server.JetStreamAccountLimits{MaxStore: 1, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1}
			err = account.UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": full})
		}
		if err != nil {
			return fmt.Errorf("refuse writes to a full disk: %w", err)
		}
		for !e.hasRoom() {
			if backoff.Sleep(ctx, diskCheckEvery) != nil {
				return nil //nolint:nilerr // asked to stop
			}
		}
		running.Stop()
		if err = e.mend(cfg, log); err == nil {
			err = e.start(e.address)
		}
		if err != nil {
			return fmt.Errorf("open the store again after a full disk: %w", err)
		}
		log.Info("the disk has room again")
	}
	return nil
}

// hasRoom writes a file to find out, which also detects quotas and read-only mounts.
func (e *embedded) hasRoom() bool {
	path := filepath.Join(e.dir, "room")
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, roomBytes), 0o600) == nil
}
