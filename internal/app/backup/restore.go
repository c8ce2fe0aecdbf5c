package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// ErrLoss means that a restore would lose commits, or might.
var ErrLoss = errors.New("a revocation may be lost")

// stagedFile, in the data folder, has what NATS held, while a restore replaces that.
const stagedFile = "restoring.backup"

// restore is one attempt. It changes nothing until it has read and judged all of the new ledger.
type restore struct {
	Gateway
	js   jetstream.JetStream
	held audit.Checkpoint
	// present is what NATS holds or, if staged is set, what it held before an attempt that was interrupted.
	present *present
	staged  bool
	// stream is nil if NATS has no ledger.
	stream *jetstream.StreamConfig
	// archive is nil if there is none, as is archived.
	address  string
	archive  *archive.Archive
	archived *origin

	acceptLoss, preparing bool
	// aside names what this attempt keeps of what it replaces.
	aside   string
	summary Summary
}

// Restore makes the ledger whole from a backup's file or an archive's URL, with what NATS and the gateway's archive can add.
// With acceptLoss it then starts a new epoch. If it is interrupted, no service starts until it has been run again.
func (g Gateway) Restore(ctx context.Context, from string, acceptLoss bool) (_ Summary, err error) {
	r := &restore{Gateway: g, address: g.Retention.Archive, acceptLoss: acceptLoss}
	var backup *origin
	if IsArchive(from) {
		r.address = from
	} else if from != "" {
		if backup, err = openFile(from); err != nil {
			return Summary{}, err
		}
	}
	if err := r.open(ctx); err != nil {
		return Summary{}, err
	}
	now := r.present
	origins := []*origin{now.origin, r.archived}
	switch {
	case IsArchive(from) && r.archived.Last == 0:
		return Summary{}, fmt.Errorf("there is no archive of a ledger at %s", from)
	case IsArchive(from):
		origins = []*origin{r.archived, now.origin}
	case backup != nil && now.flaw == nil && now.newest != nil && (r.staged || !r.unfinished()): // to go back to it
		origins = []*origin{backup}
	case backup != nil:
		origins = []*origin{backup, now.origin, r.archived}
	case now.Last == 0 && r.archived != nil:
		origins = []*origin{r.archived}
	}
	p, err := r.plan(origins...)
	if err == nil {
		err = r.judge(p)
	}
	if errors.Is(err, ErrLoss) && backup != nil && !r.unfinished() {
		return r.mendPayloads(ctx, backup, err)
	}
	if err == nil {
		err = r.carryOut(ctx, p, backup)
	}
	return r.summary, err
}

// Prepare makes the ledger's stream again, as one that may be purged. NATS cannot change that setting in place.
func (g Gateway) Prepare(ctx context.Context) (Summary, error) {
	r := &restore{Gateway: g, address: g.Retention.Archive, preparing: true}
	if err := r.open(ctx); err != nil {
		return Summary{}, err
	}
	if r.stream == nil && !r.staged {
		return Summary{}, ledgerstore.ErrMissing
	}
	p, err := r.plan(r.present.origin)
	if err == nil {
		err = r.judge(p)
	}
	if err == nil {
		err = r.carryOut(ctx, p, nil)
	}
	return r.summary, err
}

func (r *restore) open(ctx context.Context) (err error) {
	r.aside = "replaced-" + time.Now().UTC().Format("20060102-150405.000")
	if r.js, err = jetstream.New(r.NATS); err != nil {
		return err
	}
	if err := r.checkStopped(ctx); err != nil {
		return err
	}
	if r.held, err = audit.Newest(r.Data); err != nil {
		return err
	}
	if r.address != "" {
		if r.archive, err = archive.Open(ctx, r.address); err != nil {
			return err
		}
		if r.archived, err = openArchive(ctx, r.archive); err != nil {
			return err
		}
	}
	payloads, err := adopt(ctx, r.js, payloadstore.Config(r.Replicas))
	if err != nil {
		return err
	}
	if r.stream, err = adopt(ctx, r.js, ledgerstore.Config(r.Replicas, r.Retention.LedgerSecs > 0)); err != nil {
		return err
	}
	for _, config := range []*jetstream.StreamConfig{payloads, r.stream} {
		if config != nil {
			r.Replicas = max(r.Replicas, config.Replicas)
		}
	}
	var found *origin
	if _, absent := os.Stat(r.stagedPath()); r.unfinished() && !errors.Is(absent, fs.ErrNotExist) {
		if found, err = openFile(r.stagedPath()); err == nil {
			r.staged, found.name = true, "the ledger that NATS held"
		}
	} else {
		found, err = openNATS(ctx, r.js)
	}
	if err == nil {
		r.present, err = inspect(found)
	}
	return err
}

func (r *restore) stagedPath() string { return filepath.Join(r.Data, stagedFile) }

// unfinished reports whether NATS's ledger is missing, or may be only a part.
func (r *restore) unfinished() bool {
	return r.stream == nil || r.stream.Metadata[ledgerstore.RestoringKey] != ""
}

// judge gives ErrLoss unless the plan is known to lose nothing, or its loss is accepted.
func (r *restore) judge(p *plan) error {
	why, lacks := "", p.checkpointers[0].Lacks()
	switch {
	case r.acceptLoss:
		return nil
	case lacks != "":
		why = p.from.name + " " + lacks
	case p.flaw != nil, !p.covers(r.present) && p.from == r.present.origin:
		why = p.from.name + " cannot be read to its end"
	case !p.covers(r.present):
		why = r.present.name + " holds what " + p.from.name + " does not"
	case r.held.Size == 0 && !r.preparing:
		why = fmt.Sprintf("no checkpoint in %s shows that %s is up to date", filepath.Join(r.Data, audit.Folder), p.from.name)
	case p.from == r.present.origin && r.archived == nil && r.stream != nil && r.stream.Metadata[ledgerstore.RestoringKey] == markBoth:
		return ledgerstore.ErrRestoring // only its backup has the rest of the payloads
	default:
		return nil
	}
	if flaw := cmp.Or(p.flaw, r.present.flaw); flaw != nil {
		why += fmt.Sprintf(" (%v)", flaw)
	}
	return fmt.Errorf("%s, so %w", why, ErrLoss)
}

// mendPayloads lets a backup that is behind a whole ledger give back the payloads that NATS has lost. If there are none, it gives refusal.
func (r *restore) mendPayloads(ctx context.Context, backup *origin, refusal error) (Summary, error) {
	if r.present.flaw != nil {
		return Summary{}, refusal
	}
	// It must hear of every deletion since the backup, even those that have been trimmed.
	var trimmed archive.Trim
	if r.present.Trim.GetThrough() > backup.Last {
		trimmed = r.present.Trim
	}
	p, err := r.plan(r.present.origin)
	if err == nil && trimmed != nil {
		p, err = r.planAfter(nil, trimmed, []*origin{r.present.origin})
	}
	if err != nil || r.judge(p) != nil || !r.isEarlier(backup) {
		return Summary{}, refusal
	}
	if err := createOthers(ctx, r.js, r.Replicas); err != nil {
		return Summary{}, err
	}
	n, err := refill(ctx, r.js, backup.payloads, func(m message) (bool, error) { return m.isSlot() || p.deleted(m.Subject), nil })
	if err == nil && n == 0 {
		return Summary{}, refusal
	}
	return p.summary(n), err
}

// isEarlier reports whether the present ledger goes on from a backup's.
func (r *restore) isEarlier(backup *origin) bool {
	p, err := r.plan(backup, r.archived, r.present.origin)
	return err == nil && p.covers(r.present)
}
