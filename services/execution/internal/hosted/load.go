package hosted

import (
	"context"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/services/execution/internal/run"
)

// RoomBytes bounds the arguments of over smallBytes that tool tasks have in memory. The rest stay in the payload store.
const RoomBytes, smallBytes = 48 << 20, 64 << 10

// load gives the attempt's job. A large one first waits for room, which it has until leave is called.
func (a attempt) load(ctx context.Context) (job *run.Job, leave func(), err error) {
	holder, bytes := turns.Holder{Namespace: a.ref.Namespace}, 0
	read := func(r *run.Reader) (err error) {
		job, err = r.Job(a.envelope.ID)
		return err
	}
	err = a.see(ctx, func(r *run.Reader) error {
		if holder.Member, bytes = r.CallSize(a.envelope.ID); bytes > smallBytes {
			return nil
		}
		return read(r)
	})
	if err != nil || bytes <= smallBytes {
		return job, func() {}, err
	}
	if err := a.Room.Wait(ctx, holder, bytes); err != nil {
		return nil, nil, err
	}
	leave = func() { a.Room.Release(holder, bytes) }
	if err := a.see(ctx, read); err != nil {
		leave()
		return nil, nil, err
	}
	return job, leave, nil
}
