package runner

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/services/execution/internal/run"
)

// coresWait is how long a batch of mail may wait for turns.Cores, in all, while it holds up a job that has a deadline.
const coresWait = time.Second

// Reads and commands never wait for a heavy run's turn. What follows from them does, as that is where one request becomes thousands of tasks.
const (
	// A run is heavy if it has more than lightTasks, or its last step ran out of time.
	lightTasks = 64
	// A step starts no more tasks after lightSlice, or in a heavy run after heavySlice or hostedPerStep hosted ones.
	lightSlice, heavySlice = 100 * time.Millisecond, 10 * time.Millisecond
	hostedPerStep          = 8
	// A heavy run's turn lasts until the hosted tasks that it started are done, but at most this long for each.
	// So quick tools are called as fast as there is CPU for, and slow ones hold up nobody.
	holdPerHosted = 5 * time.Millisecond
)

// newGate lets one namespace use half of the cores.
func newGate() *turns.Gate {
	cores := max(runtime.GOMAXPROCS(0), 2)
	return &turns.Gate{Each: cores / 2, All: cores}
}

// sharing gives a context under which the actor's large work takes a namespace's turns at the process's cores.
func (a *actor) sharing(ctx context.Context, namespace string) context.Context {
	return turns.While(a.deps.Mesh.Cores.For(ctx, namespace), a.patient)
}

// patience gives the function that says whether a batch may go on waiting for turns.Cores.
func (a *actor) patience(batch []*job) func() bool {
	hasDeadline := func(j *job) bool { _, set := j.ctx.Deadline(); return set }
	began, pressed := time.Now(), slices.ContainsFunc(batch, hasDeadline)
	return func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return time.Since(began) < coresWait || !pressed && !slices.ContainsFunc(a.mail.jobs, hasDeadline)
	}
}

func (a *actor) heavy() bool { return a.slow || a.state.Tasks() > lightTasks }

// advance has the Tx do what follows, for a slice of time. A heavy run that must wait for a turn is woken with it.
func (a *actor) advance(namespace string, tx *run.Tx) {
	slice := lightSlice
	switch {
	case tx.Status != run.Running:
		return
	case !a.heavy():
	case !a.takeTurn(namespace):
		return
	default:
		slice = heavySlice
	}
	if tx.Busy() { // before the core, which other namespaces may be waiting for
		done, _ := turns.Compute(a.sharing(a.ctx, namespace), max(int(tx.Started.GetInput().GetSize()), tx.Decoded()))
		defer done()
	}
	a.cpu.Wait(namespace)
	defer a.cpu.Leave(namespace)
	until := time.Now().Add(slice)
	tx.AdvanceUntil(func() bool {
		wide := tx.Tasks() > lightTasks // it may have become so in this step
		return time.Now().After(until) || wide && (tx.Effects() >= hostedPerStep || !a.takeTurn(namespace))
	})
	if a.slow = time.Now().After(until); !tx.Busy() && tx.Effects() == 0 { // so little that the next run need not wait for its commit
		a.endTurn(nil, nil)
	}
}

func (a *actor) takeTurn(namespace string) bool {
	if a.turn == "" && !a.queued {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.queued = !a.turns.Enter(namespace, func() { a.send(func(m *mail) { m.turn, m.due = namespace, true }) }); !a.queued {
			a.turn = namespace
		}
	}
	return a.turn != ""
}

// endTurn hands on the turn, if the actor has one, once the work that the step made has been absorbed.
func (a *actor) endTurn(effects []run.Effect, unfinished *atomic.Int64) {
	namespace, sequence := a.turn, a.head.Sequence
	if a.turn = ""; namespace == "" {
		return
	}
	hosted := len(slices.DeleteFunc(slices.Clone(effects), func(e run.Effect) bool { return e.Kind != run.Work }))
	if hosted == 0 && !a.state.Busy() {
		a.turns.Leave(namespace)
		return
	}
	go func() {
		defer a.turns.Leave(namespace)
		ctx, cancel := context.WithTimeout(a.ctx, mesh.Quick)
		defer cancel()
		_ = a.deps.Ledger.Await(ctx, sequence)
		for range hosted * int(holdPerHosted/time.Millisecond) {
			if unfinished.Load() == 0 {
				return
			}
			time.Sleep(time.Millisecond)
			runtime.Gosched() // behind all that is ready to run, so the wait stretches when the process is busy
		}
	}()
}
