package host

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/natsd"
)

// mendedFolder has the copy of a damaged store that a restore works on.
const mendedFolder = storeFolder + ".mended"

// inspect reads the store's files. NATS must not have them open.
func (e *embedded) inspect(cfg *config.Config) (*check.Streams, error) {
	found, err := check.Folder(cfg, natsd.StreamsFolder(e.store, serviceAccount))
	if err != nil {
		return nil, fmt.Errorf("read NATS's files: %w", err)
	}
	return found, nil
}

// mend comes before NATS opens the store. If the ledger has lost anything, it refuses, and changes no file.
func (e *embedded) mend(cfg *config.Config, log *slog.Logger) error {
	found, err := e.inspect(cfg)
	if err != nil {
		return err
	}
	if len(found.Losses) > 0 {
		return fmt.Errorf("%w. Nothing was changed, and `remit audit check` lists all that is damaged", found.Losses[0])
	}
	if found.Used && !hasKeys(e.dir) {
		return errNoKeys(e.dir)
	}
	if err := found.Mend(); err != nil {
		return fmt.Errorf("mend NATS's files: %w", err)
	}
	for _, flaw := range found.Flaws {
		log.Error("mended what was damaged; `remit audit check` says whether anything is lost", "damage", flaw.What())
	}
	return nil
}

// startOnCopy starts NATS on a mended copy of the store, and leaves the store as it is.
func (e *embedded) startOnCopy(found *check.Streams, dir string, link func(from, to string) error) error {
	e.store = dir
	if err := found.MendCopy(natsd.StreamsFolder(dir, serviceAccount), link); err != nil {
		return fmt.Errorf("copy NATS's files: %w", err)
	}
	return e.start("")
}

// repair runs work on a stopped folder's store, however damaged. One that is gets replaced only if work succeeds,
// and repair then gives the folder that has the old one.
func (e *embedded) repair(cfg *config.Config, work func() error) (old string, _ error) {
	found, err := e.inspect(cfg)
	if err != nil {
		return "", err
	}
	store, mended := e.store, filepath.Join(e.dir, mendedFolder)
	if _, absent := os.Stat(store); absent != nil || len(found.Losses)+len(found.Flaws) == 0 {
		if err := e.start(""); err != nil {
			return "", err
		}
		return "", work()
	}
	if err := os.RemoveAll(mended); err != nil {
		return "", err
	}
	if err = e.startOnCopy(found, mended, os.Link); err == nil {
		err = work()
		e.server.Load().Stop()
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(mended))
	}
	old = filepath.Join(e.dir, "damaged-"+time.Now().UTC().Format("20060102-150405.000"))
	if err := os.Rename(store, old); err != nil {
		return "", err
	}
	return old, os.Rename(mended, store)
}
