package archiver

import (
	"context"
	"maps"
	"time"
)

// queuesEvery bounds what webhooks repeat after a restore from the archive.
const queuesEvery = 10 * time.Second

// saveQueues keeps webhooks' places, which the ledger cannot rebuild.
func (a *Archiver) saveQueues(ctx context.Context) error {
	if !a.own.Load() {
		return errNotYet
	}
	ctx, cancel := context.WithTimeout(ctx, queuesEvery)
	defer cancel()
	positions, err := a.Ledger.QueuePositions(ctx)
	if err != nil || maps.Equal(positions, a.queues) {
		return err
	}
	if err = a.Archive.SaveQueues(ctx, positions); err == nil {
		a.queues = positions
	}
	return err
}
