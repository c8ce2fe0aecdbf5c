package runner

import (
	"context"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/execution/internal/run"
)

var errStopping = fault.Unavailable("the service is restarting; try again")

// job is a request to an actor. It has one of decide, look and until.
type job struct {
	ctx       context.Context
	namespace string
	decide    func(*run.Tx) error
	look      func(*run.Reader) error
	until     func(*run.State) bool
	// opens is set if the run need not exist yet, to what it would take.
	opens *run.Load

	sequence uint64
	err      error
	finished bool
	done     chan struct{}
}

func (j *job) finish(err error) {
	if !j.finished {
		j.err, j.finished = err, true
		close(j.done)
	}
}

// Start opens a run, or finds that the same request has. It gives Full if there is no room for the run.
func (r *Runner) Start(ctx context.Context, ref Ref, submission run.Submission) error {
	j := r.post(ref, &job{ctx: ctx, opens: new(submission.Load()), decide: func(tx *run.Tx) error { return tx.Start(submission) }})
	<-j.done
	return j.err
}

// Do commits what decide emits, even if it returns an error, and gives a ledger
// sequence that includes it. decide may run more than once; its last run counts.
// A run that does not exist is fault.ErrNotFound, here and below.
func (r *Runner) Do(ctx context.Context, ref Ref, decide func(*run.Tx) error) (sequence uint64, err error) {
	j := r.post(ref, &job{ctx: ctx, decide: decide})
	<-j.done
	return j.sequence, j.err
}

// See reads what has been committed. It sees at least all that this process's views have.
func See[T any](ctx context.Context, r *Runner, ref Ref, look func(*run.Reader) (T, error)) (seen T, err error) {
	j := r.post(ref, &job{ctx: ctx, look: func(reader *run.Reader) (err error) {
		seen, err = look(reader)
		return err
	}})
	<-j.done
	return seen, j.err
}

// Wait returns once until holds, the run has ended or ctx has. until must have no effects.
func (r *Runner) Wait(ctx context.Context, ref Ref, until func(*run.State) bool) {
	select {
	case <-r.post(ref, &job{ctx: ctx, until: until}).done:
	case <-ctx.Done():
	}
}

func (r *Runner) post(ref Ref, j *job) *job {
	j.namespace, j.done = ref.Namespace, make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		j.finish(errStopping)
		return j
	}
	a := r.actor(ref.ID)
	a.mail.jobs = append(a.mail.jobs, j)
	a.wake()
	return j
}
