// Package runner is the shell around the run state machine.
//
// Each run has an actor: a mailbox, and a goroutine that lasts only while there
// is mail. The actor packs the commands that are waiting into one commit, and
// appends it after the last that it knows of. If another replica was first, it
// catches up and decides again.
package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/base/workers"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/services/execution/internal/run"
)

const (
	// keptEnded and keptBytes bound the ended runs that stay in memory, for the reads that tend to follow.
	keptEnded = 256
	keptBytes = 128 << 20
	// piledBytes bounds the commits that a run keeps unfolded before the runner serves, in case the run turns out to have ended.
	piledBytes = 8 << 10
	// drainFor is how long effects under way may take to finish at shutdown.
	drainFor = 3 * time.Second
)

// Ref names a run. Its namespace may be ledger.AnyNamespace.
type Ref struct{ Namespace, ID string }

// Compile gives the plan of a stored spec.
type Compile func(ctx context.Context, namespace string, spec *ledgerv1.Payload, inline func(digest []byte) []byte) (*plan.Plan, error)

// Perform does an effect, once this process's views hold the commit that called for it.
type Perform func(context.Context, Ref, run.Effect)

// Runner holds the live runs.
type Runner struct {
	// Contended, if set, is told of each conflict in a run that has had several.
	Contended func(run string)

	deps    *service.Deps
	compile Compile
	perform Perform
	ctx     context.Context
	stop    context.CancelFunc

	// cpu has a turn for each step while it starts tasks, and turns one for each heavy run until that work is absorbed.
	cpu, turns      *turns.Gate
	workers         workers.Pool
	acting, effects sync.WaitGroup

	// mu guards what follows, and every mailbox.
	mu     sync.Mutex
	actors map[string]*actor
	// running counts the runs in progress, by namespace.
	running map[string]int
	room    room
	decoded decoded
	// ended are the actors that keep an ended run, oldest first, and endedBytes the sum of their sizes.
	ended      []*actor
	endedBytes int
	// since is when it began to serve. Until then, commits are only kept or folded.
	since             time.Time
	draining, stopped bool
}

// New makes a runner. It needs Apply as a ledger view, and Run as a loop.
func New(deps *service.Deps, compile Compile, perform Perform) *Runner {
	r := &Runner{deps: deps, compile: compile, perform: perform, actors: map[string]*actor{}, running: map[string]int{}}
	r.room, r.cpu, r.turns = newRoom(deps.Config.Limits), newGate(), newGate()
	r.decoded.sizes = map[*actor]int{}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

// Apply is the runner's ledger view.
func (r *Runner) Apply(commit *ledger.Commit) {
	id, ok := commit.Run()
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if commit.Number == 1 {
		r.running[commit.Namespace]++
	}
	if slices.ContainsFunc(commit.Events, ledger.EndsRun) {
		r.running[commit.Namespace]--
	}
	if r.stopped || r.actors[id] == nil && commit.Number > 1 { // a finished run, which is read when asked for
		return
	}
	a := r.actor(id)
	a.mail.commits = append(a.mail.commits, commit)
	switch {
	case !r.since.IsZero() || a.awake:
		a.wake()
	case ledger.Settles(cmp.Or(a.state.Started, a.mail.commits[0].Events[0].GetRunStarted()), commit):
		r.room.charge(a, a.namespace, run.Load{})
		delete(r.actors, id)
	default:
		if a.piled += commit.Size(); a.piled > piledBytes {
			a.foldPiled()
		}
	}
}

// Running counts a namespace's runs in progress.
func (r *Runner) Running(namespace string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[namespace]
}

// CaughtUp must come between reading the ledger and serving, so that every run is charged before any asks for room.
func (r *Runner) CaughtUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.actors {
		if !a.awake {
			a.foldPiled()
			a.account()
		}
	}
}

// Run takes up the runs that the ledger left unfinished, and keeps their time until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	r.mu.Lock()
	r.since = time.Now()
	for _, a := range r.actors {
		a.mail.due = true
		a.wake()
	}
	r.mu.Unlock()

	r.keepRecalling(ctx)
	r.Drain()
	defer time.AfterFunc(drainFor, r.stop).Stop()
	r.effects.Wait()

	r.stop()
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.acting.Wait()
	r.workers.Close()
}

// Drain leaves new work to other replicas: it starts no more effects, and steps a run only for a command.
func (r *Runner) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
}

// actor needs the lock.
func (r *Runner) actor(id string) *actor {
	a := r.actors[id]
	if a == nil {
		a = &actor{Runner: r, id: id, state: run.New(id), watches: map[string]func(){}}
		r.actors[id] = a
	}
	return a
}

// release forgets an idle actor that has no run, and makes room for one whose run has ended. It needs the lock.
func (r *Runner) release(a *actor) {
	switch {
	case a.namespace == "":
		r.remove(a)
	case a.state.Ended() && a.keptSize == 0:
		a.keptSize = a.state.Size()
		r.ended, r.endedBytes = append(r.ended, a), r.endedBytes+a.keptSize
		for len(r.ended) > keptEnded || r.endedBytes > keptBytes && len(r.ended) > 1 {
			r.evictOldest()
		}
	}
}

func (r *Runner) evictOldest() {
	a := r.ended[0]
	r.ended[0], r.ended = nil, r.ended[1:]
	r.endedBytes, a.keptSize = r.endedBytes-a.keptSize, 0
	switch {
	case a.awake: // it joins the queue again when it is idle
	case a.state.Settled():
		r.remove(a)
	default: // its timer has it read the run again when the payloads expire
		a.forget()
	}
}

func (r *Runner) remove(a *actor) {
	if r.actors[a.id] == a {
		delete(r.actors, a.id)
	}
}

// start begins a commit's effects. Any that a stopping replica leaves undone are taken over at their deadlines.
func (r *Runner) start(ctx context.Context, ref Ref, sequence uint64, effects []run.Effect) (unfinished *atomic.Int64) {
	unfinished = new(atomic.Int64)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draining {
		return unfinished
	}
	unfinished.Store(int64(len(effects)))
	for _, effect := range effects {
		r.effects.Go(func() {
			defer unfinished.Add(-1)
			defer r.recoverPanic(ref.ID, func() {})
			if r.deps.Ledger.Await(ctx, sequence) == nil {
				r.perform(ctx, ref, effect)
			}
		})
	}
	return unfinished
}
