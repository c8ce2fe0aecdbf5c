package hosted

import (
	"context"
	"math"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/services/execution/internal/run"
)

const roomBytes = 48 << 20

// Room bounds the payloads of over turns.SmallBytes that hosted work has in memory. The rest stay in the payload store.
type Room struct {
	pool *turns.Pool
	// over lets one conversation of each namespace pass the bound.
	over *turns.Gate
}

// NewRoom makes an empty one.
func NewRoom() Room { return Room{turns.NewPool(roomBytes), &turns.Gate{Each: 1, All: math.MaxInt}} }

// Enter waits for room for so many bytes, which the holder has until leave is called.
func (r Room) Enter(ctx context.Context, holder turns.Holder, bytes int) (leave func(), err error) {
	if bytes <= turns.SmallBytes {
		return func() {}, nil
	}
	if err := r.pool.Wait(ctx, holder, bytes); err != nil {
		return nil, err
	}
	return func() { r.pool.Release(holder, bytes) }, nil
}

// load gives the attempt's job. A large one first waits for room, which it has until leave is called.
func (a attempt) load(ctx context.Context) (job *run.Job, leave func(), err error) {
	holder, bytes := turns.Holder{Namespace: a.ref.Namespace}, 0
	read := func(r *run.Reader) (err error) {
		job, err = r.Job(a.envelope.ID)
		return err
	}
	err = a.see(ctx, func(r *run.Reader) error {
		if holder.Member, bytes = r.JobSize(a.envelope.ID); bytes > turns.SmallBytes {
			return nil
		}
		return read(r)
	})
	if err != nil || bytes <= turns.SmallBytes {
		return job, func() {}, err
	}
	room := a.ToolRoom
	if holder.Member == "" {
		room = a.ModelRoom
	}
	if leave, err = room.Enter(ctx, holder, bytes); err != nil {
		return nil, nil, err
	}
	if err := a.see(ctx, read); err != nil {
		leave()
		return nil, nil, err
	}
	return job, leave, nil
}
