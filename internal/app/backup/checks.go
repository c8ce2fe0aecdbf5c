package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/audit"
)

func (g Gateway) checkStopped(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	for _, name := range []string{mesh.Authority, mesh.Bidding, mesh.Execution, mesh.Verification, mesh.Monitoring} {
		subject, err := micro.ControlSubject(micro.PingVerb, mesh.MicroName(name), "")
		if err == nil {
			_, err = g.NATS.RequestWithContext(ctx, subject, nil)
		}
		if err == nil {
			return fmt.Errorf("%s is running: stop the services first", name)
		}
		if !errors.Is(err, nats.ErrNoResponders) {
			return fmt.Errorf("ask whether %s is running: %w", name, err)
		}
	}
	return nil
}

// placeKeys takes keys from the backup only where the folder has none.
func (g Gateway) placeKeys(from *origin, operator string) error {
	if err := os.MkdirAll(g.Data, 0o700); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	path := filepath.Join(g.Data, keyring.FileName)
	if _, err := os.Stat(path); err != nil && from.Keys[keyring.FileName] == nil {
		return fmt.Errorf("%s was made without keys: first put the gateway's %s and %s in %s", from.name, keyring.FileName, audit.KeyFile, g.Data)
	}
	if ring, err := keyring.Load(g.Data); err == nil && operator != "" && ring.OperatorGrant() != operator {
		return fmt.Errorf("%s is of another gateway than the one whose keys are in %s", from.name, g.Data)
	}
	for _, name := range keyFiles() {
		if key := from.Keys[name]; key != nil {
			if err := durable.Create(filepath.Join(g.Data, name), key); err != nil {
				return err
			}
		}
	}
	return nil
}
