package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
)

// Attach reaches the NATS that holds a gateway's ledger, for maintenance. For a
// data folder of `remit dev` that is the embedded server, running or not.
func Attach(ctx context.Context, cfg *config.Config, log *slog.Logger) (dial dialer, release func(), err error) {
	target := cfg
	if isDev(cfg.Data) {
		store, err := openEmbedded(cfg, "", log)
		if err == nil {
			return store.dial, store.close, nil
		}
		url, unread := os.ReadFile(filepath.Join(cfg.Data, urlFile))
		if !errors.Is(err, ErrInUse) || unread != nil {
			return nil, nil, err
		}
		target = &config.Config{NATS: config.NATS{URL: string(url)}, TLS: config.TLS{AllowPlaintext: true}} // on this machine
	}
	return func(name string) (*nats.Conn, error) { return connect(ctx, target, name, log) }, func() {}, nil
}

// isDev recognises a folder of `remit dev`, even one that has lost its store.
func isDev(dir string) bool {
	_, noStore := os.Stat(filepath.Join(dir, storeFolder))
	_, noLock := os.Stat(filepath.Join(dir, lockFile))
	return noStore == nil || noLock == nil
}

// RecoverToken records a recovery, signs the operator's token anew with the newest key, and saves it in the data folder.
func RecoverToken(ctx context.Context, cfg *config.Config, log *slog.Logger) (token secret.Text, err error) {
	ring, err := keyring.Load(cfg.Data)
	if err != nil {
		return "", err
	}
	dial, release, err := Attach(ctx, cfg, log)
	if err != nil {
		return "", err
	}
	defer release()
	reading, done := context.WithCancel(ctx)
	defer done()
	read := func(ctx context.Context, deps *service.Deps) error {
		if err := deps.Follow(ctx); err != nil {
			return err
		}
		operator := deps.Grants.Entity(ledger.Root, grant.Operator, time.Now())
		switch {
		case operator == nil:
			return errors.New("the ledger has no operator yet: start the authority service first")
		case operator.ID != ring.OperatorGrant():
			return fmt.Errorf("the keys in %s belong to another ledger", cfg.Data)
		}
		keys := ring.Keys()
		recovered := &ledgerv1.Event_OperatorRecovered{OperatorRecovered: &ledgerv1.OperatorRecovered{KeyId: keys[len(keys)-1].ID}}
		entry := ledger.Entry{Events: []*ledgerv1.Event{{Actor: deps.Actor(""), Body: recovered}}}
		if _, err := deps.Ledger.Record(ctx, ledger.Root, ledger.AuthorityTopic, entry); err != nil {
			return fmt.Errorf("record the recovery: %w", err)
		}
		token = ring.Sign(keyring.Claims{GrantID: operator.ID, Epoch: deps.Ledger.Epoch(), Generation: operator.Generation()})
		done()
		return nil
	}
	err = runBesideAuthority(reading, cfg, log, dial, read)
	if token == "" {
		return "", cmp.Or(err, ctx.Err())
	}
	return token, keyring.SaveOperatorToken(cfg.Data, token)
}

// runBesideAuthority runs a command that follows the ledger where the token key is. It may start from authority's shared snapshots.
func runBesideAuthority(ctx context.Context, cfg *config.Config, log *slog.Logger, dial dialer, run func(context.Context, *service.Deps) error) error {
	key, err := digestKey(cfg)
	if err != nil {
		return err
	}
	host := service.Host{Config: cfg, Log: log, Dial: dial, SnapshotKey: key, BorrowsFrom: mesh.Authority}
	return service.Run(ctx, host, service.Service{Name: "recover", Run: run})
}
