package archive

import (
	"context"
	"slices"
)

// queuesKey is a pack with a message for each queue: its name as the subject, and its position as the sequence.
const queuesKey = "queues"

// SaveQueues keeps how far each webhook has got in the ledger. A late writer's only has a restore repeat more.
func (a *Archive) SaveQueues(ctx context.Context, positions map[string]uint64) error {
	var queues []Message
	for name, position := range positions {
		queues = append(queues, Message{Sequence: position, Subject: name})
	}
	slices.SortFunc(queues, func(a, b Message) int { return bySequence(a, b.Sequence) })
	return a.putPack(ctx, queuesKey, replace, bounds{}, listed(queues))
}

// Queues undoes SaveQueues. If what that saved is missing or damaged, it gives none.
func (a *Archive) Queues(ctx context.Context) (map[string]uint64, error) {
	positions := map[string]uint64{}
	if _, err := a.readPack(ctx, queuesKey, func(m Message) error {
		positions[m.Subject] = m.Sequence
		return nil
	}); err != nil {
		return nil, ignore(err, ErrDamaged)
	}
	return positions, nil
}
