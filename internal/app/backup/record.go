package backup

import (
	"context"
	"sync"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// record adds the restore's own commits: one that names a new index, and one that starts an epoch.
func (r *restore) record(ctx context.Context, p *plan, reindex bool) error {
	var trim *ledgerv1.LedgerTrimmed
	if reindex {
		var err error
		if trim, err = r.reindex(ctx, p.trim); err != nil {
			return err
		}
	}
	if trim == nil && !r.acceptLoss {
		return nil
	}
	l, err := ledgerstore.Open(ctx, r.NATS, r.Log)
	if err != nil {
		return err
	}
	l.UseHistory(r.archive, nil)
	checkpointer := audit.NewCheckpointer(audit.Checkpoint{})
	var follower sync.WaitGroup
	defer follower.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	follower.Go(func() { stop(l.Follow(ctx, r.NATS, checkpointer.Apply)) })
	if _, err := l.Sync(ctx); err != nil {
		return err
	}
	commit := func(topic string, event *ledgerv1.Event) error {
		event.Actor = ledger.ServiceActor("restore", "")
		_, err := l.Record(ctx, ledger.Root, topic, ledger.Entry{Events: []*ledgerv1.Event{event}})
		return err
	}
	if trim != nil {
		err = commit(ledger.TrimTopic, &ledgerv1.Event{Body: &ledgerv1.Event_LedgerTrimmed{LedgerTrimmed: trim}})
	}
	if err == nil && r.acceptLoss {
		// This ends every token and every attempt in flight. An identity provider's tokens carry no epoch: authority
		// refuses those issued before this commit. A lost epoch issued tokens too, so its number is not used again.
		epoch := max(l.Epoch(), r.held.Epoch)
		if newest := r.present.newest; newest != nil {
			epoch = max(epoch, newest.Epoch)
		}
		started := &ledgerv1.Event_EpochStarted{EpochStarted: &ledgerv1.EpochStarted{Epoch: epoch + 1}}
		err = commit(ledger.AuthorityTopic, &ledgerv1.Event{Cause: "loss_accepted", Body: started})
	}
	if err != nil {
		return err
	}
	now := checkpointer.Checkpoint()
	r.summary.Commits, r.summary.Epoch = now.Size, now.Epoch
	if !r.acceptLoss { // an attempt that follows a crash would lack the commit above
		return nil
	}
	return audit.Save(r.Data, now, nil)
}
