package runner

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/services/execution/internal/run"
)

const (
	// takeOverAfter is how long a commit's author has to do what follows from it.
	takeOverAfter = 2 * time.Second
	retryAfter    = time.Second
)

type mail struct {
	// commits come from the follower, so they include the actor's own.
	commits []*ledger.Commit
	jobs    []*job
	// unconfirmed are grants that have stopped resolving, perhaps by a commit yet to be delivered.
	unconfirmed []string
	// due asks for a step even if there is no command.
	due bool
	// turn is the namespace whose turn the actor has been given.
	turn string
}

func (m *mail) empty() bool { return len(m.commits)+len(m.jobs)+len(m.unconfirmed) == 0 && !m.due }

type actor struct {
	*Runner
	id string
	// The runner's lock guards these.
	mail  mail
	awake bool
	// keptSize is set while it is among the runner's ended.
	keptSize int
	// charged is the namespace that its load counts against. listed is set while it is among those that wait for room.
	charged string
	wants   []run.Load
	listed  bool
	// queued is set while it waits for a turn.
	queued bool

	// The rest belongs to the actor's goroutine, and to the lock while it has none.
	namespace string
	state     *run.State
	head      ledger.Head
	plan      *plan.Plan
	waiters   []*job
	watches   map[string]func()
	timer     *time.Timer
	// turn is the namespace whose turn it holds. slow is set if its last step ran out of time.
	turn string
	slow bool
	// patient says whether the batch in hand may go on waiting for turns.Cores.
	patient func() bool
	// piled is the size of the commits that came before the runner served, and unwatched is set if it has folded some.
	piled     int
	unwatched bool
	// conflicts counts the commits that it has lost to other replicas.
	conflicts int
	// retryAt holds the timer back after a failure.
	retryAt time.Time
	// fatal is why the run cannot go on.
	fatal error
	// source is held while the retry sourceOf copies from it.
	source   *run.Source
	sourceOf *ledgerv1.Retry
}

// wake needs the lock.
func (a *actor) wake() {
	if !a.awake && !a.stopped {
		a.awake = true
		a.acting.Add(1)
		a.workers.Go(func() {
			defer a.acting.Done()
			for m, ok := a.collect(); ok; m, ok = a.collect() {
				a.handle(m)
			}
		})
	}
}

func (a *actor) send(add func(*mail)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	add(&a.mail)
	a.wake()
}

func (a *actor) collect() (m mail, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.account(); a.mail.empty() {
		a.awake = false
		a.release(a)
		return m, false
	}
	m, a.mail = a.mail, mail{}
	if m.turn != "" {
		a.turn, a.queued = m.turn, false
	}
	if a.draining {
		m.due, m.unconfirmed, a.retryAt = false, nil, time.Now().Add(retryAfter)
	}
	return m, true
}

func (a *actor) handle(m mail) {
	defer a.recoverPanic(a.id, func() { a.startOver(m.jobs) })
	defer a.endTurn(nil, nil)
	a.patient = a.patience(m.jobs)
	head, waiting := a.head, len(a.waiters)
	a.applyFollowed(m.commits)
	if a.namespace != "" && !a.state.Exists() && a.catchUp(a.ctx, a.namespace) != nil {
		a.retryAt = time.Now().Add(retryAfter)
	}
	lostGrants := a.confirm(m.unconfirmed)

	var commands []*job
	for _, j := range m.jobs {
		switch err := a.prepare(j); {
		case err != nil:
			j.finish(err)
		case j.look != nil:
			j.finish(a.look(j))
		case j.until != nil:
			a.waiters = append(a.waiters, j)
		default:
			commands = append(commands, j)
		}
	}
	if len(commands) > 0 || (m.due || lostGrants) && a.state.Exists() && a.ctx.Err() == nil {
		a.step(commands)
	}
	news := a.head != head || len(a.waiters) > waiting
	a.waiters = slices.DeleteFunc(a.waiters, func(j *job) bool {
		if j.ctx.Err() != nil || a.state.Ended() || news && j.until(a.state) {
			j.finish(nil)
		}
		return j.finished
	})
	a.setTimer()
	a.dropSource()
}

// prepare reads a run that is not in memory, and refuses a job that is too late or has no run.
func (a *actor) prepare(j *job) error {
	if j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	if j.opens != nil {
		return nil
	}
	if !a.state.Exists() {
		if err := a.catchUp(j.ctx, j.namespace); err != nil {
			return err
		}
	}
	if !a.state.Exists() || j.namespace != ledger.AnyNamespace && j.namespace != a.namespace {
		return fault.ErrNotFound
	}
	return nil
}

func (a *actor) look(j *job) error {
	world, err := a.world(turns.While(j.ctx, a.patient))
	if err != nil {
		return err
	}
	reader := a.state.Read(world)
	return j.look(&reader)
}

// applyFollowed takes commits from the follower, which has shown them to the grant tree.
func (a *actor) applyFollowed(commits []*ledger.Commit) {
	for _, commit := range commits {
		a.apply(commit)
	}
	if a.unwatched {
		a.unwatched = false
		a.watchAll(a.state.Grants())
	}
	for _, commit := range commits {
		a.watchAll(grantsMade(a.id, commit))
	}
}

// foldPiled takes the commits that came before the runner served, since a state is far smaller than its history. It needs the lock.
func (a *actor) foldPiled() {
	defer a.recoverPanic(a.id, a.forget)
	commits := a.mail.commits
	a.mail.commits, a.unwatched = nil, true
	for _, commit := range commits {
		a.apply(commit)
	}
}

// apply ignores a commit that is not the next.
func (a *actor) apply(commit *ledger.Commit) {
	if commit.Number == a.head.Number+1 {
		a.namespace, a.head = commit.Namespace, commit.Head()
		a.state.Apply(commit)
		a.unwatch(commit)
	}
}

func (a *actor) catchUp(ctx context.Context, namespace string) error {
	fresh := !a.state.Exists()
	for commit, err := range a.deps.Ledger.Read(ctx, namespace, ledger.RunTopic(a.id), a.head.Sequence) {
		if err != nil {
			if fresh { // the follower will not deliver the rest, and part of a run must not pass for all of it
				a.forget()
			}
			return err
		}
		a.apply(commit)
	}
	return nil
}

func (a *actor) setTimer() {
	at := a.state.Wake()
	if soon := time.Now().Add(takeOverAfter); (a.state.Busy() || a.namespace != "" && !a.state.Exists()) && (at.IsZero() || soon.Before(at)) {
		at = soon
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	if !at.IsZero() {
		wait := max(time.Until(at), time.Until(a.retryAt))
		a.timer = time.AfterFunc(wait, func() { a.send(func(m *mail) { m.due = true }) })
	}
}

// forget drops the state, which is then read again from the ledger.
func (a *actor) forget() { a.state, a.head, a.plan = run.New(a.id), ledger.Head{}, nil }

// startOver follows a panic, which may have left the state half changed.
func (a *actor) startOver(jobs []*job) {
	for _, j := range jobs {
		j.finish(errors.New("the run's actor panicked"))
	}
	a.forget()
	a.setTimer()
}

// recoverPanic, when deferred, keeps one run's fault from stopping all the others.
func (r *Runner) recoverPanic(id string, cleanUp func()) {
	if p := recover(); p != nil {
		r.deps.Log.Error("panic in a run", "run", id, "panic", p, "stack", string(debug.Stack()))
		cleanUp()
	}
}
