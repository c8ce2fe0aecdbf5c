package check

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"gocloud.dev/blob"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// Summary says what was read.
type Summary struct {
	Commits int64 `json:"commits"`
	// Payloads counts the stored ones that matched their digests.
	Payloads int64 `json:"payloads"`
	// Checkpoint is how many commits the data folder's newest checkpoint covers.
	Checkpoint int64 `json:"checkpoint"`
	// Archived is the archive's last sequence, and Unarchived counts the commits after it. Both are 0 with no archive.
	Archived   uint64 `json:"archived"`
	Unarchived int64  `json:"unarchived"`
	Damaged    int64  `json:"damaged"`
}

type checker struct {
	*reader
	Summary
	tell func(Finding)
	// located is set if the files have shown what the ledger lacks, and broken once anything is lacking.
	located, broken bool
}

// Store reads all of a gateway's data, while its services run or not, and tells of each damaged thing. files is what
// Folder found, if NATS runs on a mended copy. An error means that the check could not be finished.
func Store(ctx context.Context, cfg *config.Config, nc *nats.Conn, files *Streams, tell func(Finding)) (Summary, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return Summary{}, err
	}
	c := &checker{reader: &reader{js: js}, tell: tell}
	found := Keys(cfg.Data)
	if files != nil {
		found, c.located = append(append(found, files.Losses...), files.Flaws...), len(files.Losses) > 0
	}
	for _, f := range found {
		c.report(f)
	}
	inSnapshot := func(path string) {
		c.report(Finding{Part: PartSnapshots, Problem: "a snapshot is damaged", Path: path, Remedy: nothingLost})
	}
	snapshot.CheckFolder(cfg.Data, inSnapshot)
	err = errors.Join(snapshot.CheckShared(ctx, js, inSnapshot), c.checkRecord(ctx, cfg))
	return c.Summary, err
}

func (c *checker) report(f Finding) {
	c.Damaged++
	c.tell(f)
}

// note reports an error that is a Finding, and gives any other.
func (c *checker) note(err error) error {
	f, damage := errors.AsType[Finding](err)
	if !damage {
		return err
	}
	if c.broken = true; !c.located || f.Part != PartLedger || f.Subject != "" {
		c.report(f)
	}
	return nil
}

func (c *checker) checkRecord(ctx context.Context, cfg *config.Config) (err error) {
	// The checkpoint and the archive come before the ledger's end, so that neither is ahead of it.
	held, _ := audit.Newest(cfg.Data)
	c.Checkpoint = held.Size
	var away error
	if cfg.Retention.Archive != "" {
		if c.archive, err = archive.Open(ctx, cfg.Retention.Archive); err != nil {
			return err
		}
		c.Archived, away = c.archive.End(ctx)
	}
	if err := c.open(ctx); err != nil {
		return c.note(err)
	}
	if c.trim != nil && c.Archived == 0 && away == nil {
		if index, _, err := c.archive.Bucket("index/").ListPage(ctx, blob.FirstPageToken, 1, nil); err == nil && len(index) == 0 {
			return errors.New("the ledger has been trimmed, but its archive is empty: name the right one in retention.archive, or put it back from a copy")
		}
	}
	atTrim, atEnd, err := c.checkLedger(ctx, held, cfg.Data)
	switch {
	case err != nil || c.archive == nil:
		return err
	case errors.Is(away, archive.ErrDamaged):
		c.report(c.atEnd(away))
	case away != nil:
		return away
	}
	return c.checkArchive(ctx, c.Archived, atTrim, atEnd)
}

func (c *checker) open(ctx context.Context) (err error) {
	switch c.stream, err = c.js.Stream(ctx, ledgerstore.Stream); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return Finding{Part: PartLedger, Problem: ledgerstore.ErrMissing.Error()}
	case err != nil:
		return fmt.Errorf("open the ledger: %w", err)
	case c.stream.CachedInfo().Config.Metadata[ledgerstore.RestoringKey] != "":
		return ledgerstore.ErrRestoring
	}
	trimmed, _ := ledgerstore.LastTrim(ctx, c.js) // without it, all that was purged is reported as missing
	if trimmed == nil {
		return nil
	}
	if c.trim = trimmed.Trim(); c.archive == nil {
		return errors.New("the ledger has been trimmed, so the check needs its archive: give the config that has retention.archive")
	}
	return nil
}

// checkLedger gives the Merkle tree at the trim, and at the archive's end.
func (c *checker) checkLedger(ctx context.Context, held audit.Checkpoint, data string) (atTrim, atEnd audit.Tree, _ error) {
	payloads, err := openPayloads(ctx, c.reader)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		c.report(Finding{Part: PartPayloads, Problem: "NATS lacks the stream " + payloadstore.Stream + ", or cannot load it", Remedy: restorePayloads})
	} else if err != nil {
		return atTrim, atEnd, err
	}
	chains, checkpointer := newChains(c.reader), audit.NewCheckpointer(held)
	for commit, err := range c.all(ctx, 0, c.stream.CachedInfo().State.LastSeq) {
		if commit != nil {
			c.Commits++
			if checkpointer.Apply(commit); commit.Sequence <= c.trim.GetThrough() {
				atTrim.Add(commit, nil)
			}
			if commit.Sequence <= c.Archived {
				atEnd.Add(commit, nil)
			} else if c.archive != nil {
				c.Unarchived++
			}
			err = chains.extend(ctx, commit)
		} else if f, ok := errors.AsType[Finding](err); ok && f.Part == PartLedger && !c.located {
			if f.Subject == "" && f.Sequence <= c.Archived {
				copied, _ := c.archive.At(ctx, f.Sequence) // which knows whose it was, unless it is damaged too
				err = f.hurting(copied.Subject)
			}
			chains.suspect()
		}
		if err = c.note(err); err == nil && commit != nil && payloads != nil {
			var whole int64
			whole, err = payloads.check(ctx, commit, c.report)
			c.Payloads += whole
		}
		if err != nil {
			return atTrim, atEnd, err
		}
	}
	switch lacks := checkpointer.Lacks(); {
	case c.broken || c.located:
		c.broken = true
		return atTrim, atEnd, chains.cutShort(ctx, c.report)
	case c.trim != nil && !sameTree(atTrim, c.trim):
		return atTrim, atEnd, c.note(c.inArchive(errors.New("the archive does not hold the commits that were trimmed from the ledger"), 0))
	case lacks != "":
		problem := fmt.Sprintf("the ledger %s (see %s)", lacks, filepath.Join(data, audit.Folder))
		return atTrim, atEnd, c.note(Finding{Part: PartLedger, Problem: problem, Remedy: restoreLedger})
	}
	return atTrim, atEnd, nil
}
