package service

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// openLedger fills in deps, and starts following once every service has added its views.
func (p *process) openLedger(ctx context.Context, name string, deps *Deps, fail func(error)) (stop func(), err error) {
	if address := p.host.Config.Retention.Archive; address != "" {
		if deps.Archive, err = archive.Open(ctx, address); err != nil {
			return nil, err
		}
	}
	if deps.Ledger, err = ledgerstore.Open(ctx, p.nats, p.host.Log); err != nil {
		return nil, err
	}
	if err := deps.Ledger.ReadOn(ctx, p.reads); err != nil {
		return nil, err
	}
	if deps.Ledger.Restoring() {
		return nil, ledgerstore.ErrRestoring
	}
	if p.checkpointer, err = newCheckpointer(p.host); err != nil {
		return nil, err
	}
	if deps.Payloads, err = payloadstore.Open(ctx, p.nats, p.host.Log); err != nil {
		return nil, err
	}
	if p.host.Config.Retention.LedgerSecs > 0 && !deps.Ledger.Purgeable() {
		p.host.Log.WarnContext(ctx, "nothing is trimmed, since the ledger was made without retention.ledger_secs: stop the services, and run `remit prepare-trimming`")
	}
	deps.Grants = grant.NewTree()
	deps.Snapshot = snapshot.Open(p.host.Config.Data, name, deps.Grants, p.host.Log)
	if err := p.shareSnapshots(deps); err != nil {
		return nil, err
	}
	deps.Labels = grant.NewLabels(deps.Grants)
	snapshot.Keep(deps.Snapshot, "labels", deps.Labels)
	deps.Erasures = erasure.NewView()
	snapshot.Keep(deps.Snapshot, "erasures", deps.Erasures)
	if p.host.QuickBatches != nil {
		deps.Ledger.BatchSoonerIf(p.host.QuickBatches)
	}
	deps.Ledger.OnDamage(p.host.Metrics.Damaged)
	deps.Ledger.UseHistory(deps.Archive, deps.Snapshot)
	deps.Ledger.HideWith(deps.Erasures.Hide)
	deps.Snapshot.OnDamage(func() { p.host.Metrics.Damaged("snapshots") })
	deps.Snapshot.HideWith(deps.Erasures.Hide)
	deps.Payloads.RefuseWhen(deps.Erasures.Due(deps.Ledger.Read))
	deps.Payloads.WatchLosses(deps.Erasures.Erased(deps.Ledger.Read, deps.Ledger.Sync), func() { p.host.Metrics.Damaged("payloads") })
	snapshot.Keep(deps.Snapshot, "witness", p.checkpointer)
	deps.Snapshot.Add(p.observe(deps.Ledger, p.feed.IsConnected))

	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() {
		select {
		case <-p.joined:
		case <-following.Done():
			return
		}
		if err := deps.Snapshot.Restore(following, deps.Ledger); err != nil {
			fail(err)
			return
		}
		follower.Go(func() {
			if err := p.runCheckpoints(following, deps); err != nil {
				fail(err)
			}
		})
		if err := deps.Ledger.Follow(following, p.feed, deps.Snapshot.Apply); err != nil {
			fail(err)
		}
	})
	return func() { cancel(); follower.Wait(); deps.Snapshot.Close() }, nil
}

// runCheckpoints lets the services start once the views have caught up and match the
// checkpoint, and then saves checkpoints and snapshots until ctx ends.
func (p *process) runCheckpoints(ctx context.Context, deps *Deps) error {
	if !catchUp(ctx, deps.Ledger) {
		return nil
	}
	if err := p.checkpointer.check(); err != nil {
		return err
	}
	close(p.caughtUp)
	var saving sync.WaitGroup
	defer saving.Wait()
	saving.Go(func() { deps.Snapshot.Run(ctx, snapshotPeriod(p.host.Config.Retention), p.checkpointer.save) }) // no snapshot is newer than the checkpoint
	p.checkpointer.run(ctx)
	return nil
}

// shareSnapshots does nothing for a process that is alone, unless a trim would wait for its snapshots.
func (p *process) shareSnapshots(deps *Deps) error {
	retention := p.host.Config.Retention
	if p.host.Alone && retention.LedgerSecs == 0 {
		return nil
	}
	sharing := snapshot.Sharing{NATS: p.reads, Key: p.host.SnapshotKey, BorrowsFrom: p.host.BorrowsFrom}
	if deps.Archive != nil {
		sharing.Blocks, sharing.BlocksAt = deps.Archive.Bucket("snapshots/"), retention.Archive
	}
	return deps.Snapshot.Share(sharing)
}

// snapshotPeriod is short enough that a trim seldom waits for a snapshot.
func snapshotPeriod(retention config.Retention) time.Duration {
	if retention.LedgerSecs > 0 {
		return min(retention.Ledger()/4, time.Minute)
	}
	return time.Minute
}

func catchUp(ctx context.Context, l *ledgerstore.Ledger) bool {
	for ctx.Err() == nil {
		if _, err := l.Sync(ctx); err == nil {
			return true
		}
		_ = backoff.Sleep(ctx, 250*time.Millisecond)
	}
	return false
}
