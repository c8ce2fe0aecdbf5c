package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/authz/connectionkey"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// Init makes a deployment's streams and keys, and leaves what exists as it is.
// It waits for NATS for as long as ctx lasts.
func Init(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	return withJetStream(ctx, cfg, log, func(ctx context.Context, nc *nats.Conn) error {
		return prepare(ctx, nc, cfg, cfg.NATS.Replicas, log)
	})
}

// InitStreams is Init for a deployment whose keys are kept apart.
func InitStreams(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	return withJetStream(ctx, cfg, log, func(ctx context.Context, nc *nats.Conn) error {
		_, err := prepareStreams(ctx, nc, cfg, cfg.NATS.Replicas)
		return err
	})
}

func withJetStream(ctx context.Context, cfg *config.Config, log *slog.Logger, work func(context.Context, *nats.Conn) error) error {
	dial := func(name string) (*nats.Conn, error) { return connect(ctx, cfg, name, log) }
	nc, err := awaitJetStream(ctx, dial, "init", log)
	if err != nil {
		return err
	}
	defer nc.Close()
	return retryJetStream(ctx, log, createTimeout, func(ctx context.Context) error { return work(ctx, nc) })
}

// prepare writes the keys last: a crash before then leaves a folder that still counts as new.
func prepare(ctx context.Context, nc *nats.Conn, cfg *config.Config, replicas int, log *slog.Logger) error {
	dir := cfg.Data
	used, err := prepareStreams(ctx, nc, cfg, replicas)
	if err != nil {
		return err
	}
	if used && !hasKeys(dir) {
		return errNoKeys(dir)
	}
	if err := createLesserKeys(dir, log); err != nil {
		return err
	}
	return keyring.Create(dir)
}

func errNoKeys(dir string) error {
	return fmt.Errorf("the ledger is in use but %s is missing, and new keys would not open it: "+
		"give the right data folder, or restore the file from a backup", filepath.Join(dir, keyring.FileName))
}

// prepareStreams reports whether the ledger is in use already.
func prepareStreams(ctx context.Context, nc *nats.Conn, cfg *config.Config, replicas int) (used bool, err error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return false, err
	}
	stream, err := js.Stream(ctx, ledgerstore.Stream) // the last stream to be made
	if err == nil {                                   // an earlier release made no stream for snapshots
		return stream.CachedInfo().State.Msgs > 0, snapshot.CreateStream(ctx, js, stream.CachedInfo().Config.Replicas)
	}
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, fmt.Errorf("look for the ledger: %w", err)
	}
	if held, err := audit.Newest(cfg.Data); err != nil || held.Size > 0 {
		return false, cmp.Or(err, fmt.Errorf("the ledger is missing from NATS, but %s shows that it had %d commits. %s",
			filepath.Join(cfg.Data, audit.Folder), held.Size, ledgerstore.Remedy))
	}
	return false, service.CreateStreams(ctx, nc, replicas, cfg.Retention.LedgerSecs > 0)
}

// createLesserKeys may replace a lost key, as the record depends on neither.
func createLesserKeys(dir string, log *slog.Logger) error {
	created, err := audit.CreateKey(dir) // first, since it makes the folder
	if created && hasKeys(dir) {
		log.Warn("the audit key was missing, so there is a new one: give auditors the new `remit audit key`")
	}
	if err != nil {
		return err
	}
	return connectionkey.Create(dir)
}

func hasKeys(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, keyring.FileName))
	return !errors.Is(err, fs.ErrNotExist)
}
