package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// carryOut makes NATS hold a plan. After a crash at any step, another attempt comes to the same.
func (r *restore) carryOut(ctx context.Context, p *plan, backup *origin) error {
	reindex, err := r.checkTrim(ctx, p)
	if err != nil {
		return err
	}
	if err := r.placeKeys(p.from, p.operator); err != nil {
		return err
	}
	ring, err := keyring.Load(r.Data)
	if err != nil {
		return err
	}
	r.summary = p.summary(0)

	now := r.present
	lossless := p.covers(now) && now.flaw == nil
	// A backup that is all of the new ledger has all of its payloads too.
	exact := backup != nil && now.flaw == nil && (p.parts == nil || p.parts[len(p.parts)-1].origin == backup)
	inPlace := lossless && !r.staged && r.stream != nil && p.from == now.origin && p.sequence == now.Last && (!r.preparing || !r.stream.DenyPurge)
	if err := r.checkArchive(ctx, ring.OperatorGrant(), !exact && !r.preparing); err != nil {
		return err
	}
	if inPlace {
		err = mark(ctx, r.js, markLedger)
	} else if err = r.stage(p, lossless); err == nil {
		err = r.replace(ctx, p, exact)
	}
	if err != nil {
		return err
	}
	if err := r.placeQueues(ctx, p, exact); err != nil {
		return err
	}
	if err := r.refill(ctx, p, backup, exact); err != nil {
		return err
	}
	if err := r.rewind(ctx, p); err != nil {
		return err
	}
	if err := r.record(ctx, p, reindex); err != nil {
		return err
	}
	if err := r.unstage(p, lossless); err != nil {
		return err
	}
	return mark(ctx, r.js, "")
}

// stage saves the present ledger if it is needed or has more than the plan, and has the plan read it from there.
func (r *restore) stage(p *plan, lossless bool) error {
	now := r.present
	if r.staged || lossless && !p.uses(now.origin) {
		return nil
	}
	err := write(r.stagedPath(), now.header, func(each func(message) error) error {
		if err := now.ledger(0)(each); err != nil || lossless {
			return err
		}
		return now.payloads(each)
	})
	var saved *origin
	if err == nil {
		saved, err = openFile(r.stagedPath())
	}
	// The checkpoint keeps the loss known, and its epoch taken, through a crash.
	if seen := now.whole.checkpoint(); err == nil && now.newest != nil {
		seen.Epoch = max(seen.Epoch, now.newest.Epoch)
		err = audit.Save(r.Data, seen, nil)
	}
	if err != nil {
		return fmt.Errorf("save the ledger that is to be replaced: %w", err)
	}
	r.staged, now.ledger, now.payloads = true, saved.ledger, saved.payloads
	return nil
}

func (r *restore) replace(ctx context.Context, p *plan, exact bool) error {
	purgeable := r.preparing || r.Retention.LedgerSecs > 0 || p.trim != nil || r.stream != nil && !r.stream.DenyPurge
	config := marked(ledgerstore.Config(r.Replicas, purgeable), markLedger)
	if p.trim != nil {
		config.FirstSeq = p.trim.Through + 1
	}
	if err := remove(ctx, r.js, ledgerstore.Stream); err != nil {
		return err
	}
	if exact {
		config = marked(config, markBoth)
	}
	if _, err := r.js.CreateStream(ctx, config); err != nil {
		return err
	}
	return load(ctx, r.js, p.messages)
}

// placeQueues gives each webhook that NATS does not know its latest known place.
func (r *restore) placeQueues(ctx context.Context, p *plan, exact bool) error {
	queues := map[string]uint64{}
	for _, o := range []*origin{r.archived, p.from, r.present.origin} {
		if o == nil || exact && o != p.from {
			continue
		}
		for name, position := range o.Queues {
			queues[name] = max(queues[name], min(position, p.sequence), p.trim.GetThrough())
		}
	}
	return ledgerstore.RestoreQueues(ctx, r.js, queues)
}

// refill takes payloads from the newer copy first, since a slot stays as it is first stored.
func (r *restore) refill(ctx context.Context, p *plan, backup *origin, exact bool) error {
	origins := []*origin{r.archived, backup}
	if exact {
		if err := remove(ctx, r.js, payloadstore.Stream); err != nil {
			return err
		}
		origins = origins[1:]
	}
	if err := createOthers(ctx, r.js, r.Replicas); err != nil || r.preparing {
		return err
	}
	trimmed := sync.OnceValue(func() error { return r.readDeletions(ctx, p) })
	for _, o := range origins {
		if o == nil {
			continue
		}
		n, err := refill(ctx, r.js, o.payloads, func(m message) (_ bool, err error) {
			if o == r.archived && !m.isSlot() && !p.deleted(m.Subject) {
				err = trimmed()
			}
			return p.deleted(m.Subject), err
		})
		if err != nil {
			return fmt.Errorf("restore the payloads: %w", err)
		}
		r.summary.Chunks += n
	}
	return nil
}

// unstage keeps the ledger that was replaced, if the plan is not simply more of the same.
func (r *restore) unstage(p *plan, lossless bool) (err error) {
	if !r.staged || lossless {
		if err = os.Remove(r.stagedPath()); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	if r.summary.Undone, err = r.present.undone(p.sequence); err != nil {
		return err
	}
	r.summary.Replaced = filepath.Join(r.Data, r.aside+".backup")
	return os.Rename(r.stagedPath(), r.summary.Replaced)
}
