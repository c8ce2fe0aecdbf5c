package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/authz/connectionkey"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// Gateway is where a gateway keeps its state.
type Gateway struct {
	NATS *nats.Conn
	// Data is the data folder.
	Data string
	// Replicas is how many copies of each stream to ask for.
	Replicas int
	// Retention names its archive, and says whether its ledger is to be trimmed.
	Retention config.Retention
	Log       *slog.Logger
}

// Summary says what was saved or restored.
type Summary struct {
	File    string `json:"file,omitempty"`
	Commits int64  `json:"commits"`
	Epoch   uint32 `json:"epoch"`
	// Chunks counts the payload store's messages that were saved or put back.
	Chunks int64 `json:"payload_chunks"`
	// Replaced is a backup of the ledger that a restore replaced, if that held anything more.
	Replaced string `json:"replaced,omitempty"`
	// Trimmed is the sequence up to which only the archive has the ledger.
	Trimmed uint64 `json:"trimmed_through,omitempty"`
	// Until is the time of the last commit that was saved or restored.
	Until time.Time `json:"until,omitzero"`
	// SetAside is the archive's folder for the objects that a restore took out of use.
	SetAside string `json:"set_aside,omitempty"`
	// Undone has a line for each event in Replaced that took authority away, and that the ledger no longer has.
	Undone string `json:"undone,omitempty"`
}

// Save writes a backup, while the services run or not. It refuses a ledger that
// is damaged or behind its checkpoint, since the copy might replace a good backup.
func (g Gateway) Save(ctx context.Context, path string, withKeys bool) (Summary, error) {
	js, err := jetstream.New(g.NATS)
	if err != nil {
		return Summary{}, err
	}
	held, err := audit.Newest(g.Data)
	if err != nil {
		return Summary{}, err
	}
	switch l, err := ledgerstore.Open(ctx, g.NATS, g.Log); {
	case err != nil:
		return Summary{}, err
	case l.Restoring():
		return Summary{}, ledgerstore.ErrRestoring
	}
	if _, err := payloadstore.Open(ctx, g.NATS, g.Log); err != nil {
		return Summary{}, err
	}
	keys := map[string][]byte{}
	if withKeys {
		for _, name := range keyFiles() {
			keys[name], err = os.ReadFile(filepath.Join(g.Data, name))
			if name == connectionkey.FileName && errors.Is(err, fs.ErrNotExist) { // an older release's folder has none
				delete(keys, name)
			} else if err != nil {
				return Summary{}, fmt.Errorf("read the keys: %w", err)
			}
		}
	}

	from, err := openNATS(ctx, js)
	if err != nil {
		return Summary{}, err
	}
	if from.Trim != nil && held.Size <= int64(from.Trim.Size) && held.Epoch <= from.epoch { //nolint:gosec // a count of commits
		held = audit.Checkpoint{} // the ledger has passed it, and only the archive could be compared with it
	}
	saved, chunks := newSurvey(from.Trim, held), int64(0)
	from.Keys = keys
	// The ledger comes first: a payload is saved before the commit that names it, so none that the copy needs is missed.
	err = write(path, from.header, func(each func(message) error) error {
		err := from.ledger(saved.sequence)(func(m message) error {
			if err := saved.take(m); err != nil {
				return err
			}
			return each(m)
		})
		if err == nil && saved.sequence < from.Last {
			err = errLacks(saved.sequence + 1)
		}
		if err != nil {
			if now, _ := openNATS(ctx, js); now != nil && now.Trim.GetThrough() > saved.sequence {
				return errors.New("a trim overtook the backup: run it again")
			}
			return err
		}
		if lacks := saved.checkpointers[0].Lacks(); lacks != "" {
			return fmt.Errorf("the ledger %s. %s", lacks, ledgerstore.Remedy)
		}
		return from.payloads(func(m message) error {
			chunks++
			return each(m)
		})
	})
	return saved.summary(chunks), err
}
