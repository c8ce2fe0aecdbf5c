package backup

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/grant"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/ledger"
	"github.com/remit/remit/internal/service"
)

// startEpoch ends every token and every attempt in flight, and gives the new epoch's first checkpoint.
func (g Gateway) startEpoch(ctx context.Context) (audit.Checkpoint, error) {
	held, err := audit.Newest(g.Data)
	if err != nil {
		return held, err
	}
	ring, err := keyring.Load(g.Data)
	if err != nil {
		return held, err
	}
	l, err := ledger.Open(ctx, g.NATS, g.Log)
	if err != nil {
		return held, err
	}
	grants, witness := grant.NewTree(), audit.NewWitness(held)
	var follower sync.WaitGroup
	defer follower.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	follower.Go(func() { stop(l.Follow(ctx, g.NATS, grants.Apply, witness.Apply)) })
	if _, err := l.Sync(ctx); err != nil {
		return held, err
	}
	if operator := grants.Entity(ledger.Root, grant.Operator, time.Now()); operator != nil && operator.ID != ring.OperatorGrant() {
		return held, fmt.Errorf("the keys in %s belong to another ledger", g.Data)
	}

	record := func(namespace string, event *ledgerv1.Event) error {
		event.Actor, event.Cause = service.Actor("restore", ""), "loss_accepted"
		_, err := l.Record(ctx, namespace, ledger.AuthorityTopic, ledger.Entry{Events: []*ledgerv1.Event{event}})
		return err
	}
	// An identity provider's tokens carry no epoch. Revoking makes those people sign in again.
	for _, holder := range grants.Grants(time.Now()) {
		if holder.Kind == grant.KindEntity && holder.Entity.GetIssuer() != "" {
			revoked := &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: holder.ID}}
			if err := record(holder.Namespace, &ledgerv1.Event{Body: revoked}); err != nil {
				return held, err
			}
		}
	}
	// An epoch that was itself lost has tokens too, so its number is not used again.
	started := &ledgerv1.Event_EpochStarted{EpochStarted: &ledgerv1.EpochStarted{Epoch: max(l.Epoch(), held.Epoch) + 1}}
	if err := record(ledger.Root, &ledgerv1.Event{Body: started}); err != nil {
		return held, err
	}
	return witness.Checkpoint(), audit.Save(g.Data, witness.Checkpoint(), nil)
}
