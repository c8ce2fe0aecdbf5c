package runner

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/services/execution/internal/run"
)

const (
	// recallEvery is how often the runs that wait for room are told if there is some.
	recallEvery = 100 * time.Millisecond
	// A run that adds more than largeGrowth at once, as a long for_each does, is treated like a new one.
	largeGrowth = 128 << 10
)

// room shares the limits among namespaces. Every replica holds every run in progress, so each counts for the whole gateway.
// The runner's lock guards it.
type room struct {
	most  run.Load
	total run.Load
	teams map[string]*team
	// waiting are the actors whose runs want room, in the order that they came.
	waiting []*actor
}

// team is what one namespace's runs take.
type team struct {
	run.Load
	runs map[*actor]run.Load
	// largest is nil when it must be looked for.
	largest *actor
	// deputy may also grow past the share. It is appointed while the largest is idle, as when that waits for a person.
	deputy *actor
}

func newRoom(limits config.Limits) room {
	return room{most: run.Load{Bytes: limits.RunsMiB << 20, Open: limits.OpenTasks, Hosted: limits.HostedTasks}, teams: map[string]*team{}}
}

// charge sets what an actor's run takes.
func (r *room) charge(a *actor, namespace string, load run.Load) {
	if a.charged != namespace && a.charged != "" {
		r.charge(a, a.charged, run.Load{})
	}
	t := r.teams[namespace]
	if t == nil {
		t = &team{runs: map[*actor]run.Load{}}
		r.teams[namespace] = t
	}
	more := load.Minus(t.runs[a])
	t.Load, r.total, t.runs[a], a.charged = t.Plus(more), r.total.Plus(more), load, namespace
	if t.largest != nil && load.Bytes > t.runs[t.largest].Bytes {
		t.largest = a
	}
	if load.Bytes > 0 {
		return
	}
	if a.charged = ""; t.largest == a {
		t.largest = nil
	}
	if delete(t.runs, a); len(t.runs) == 0 {
		delete(r.teams, namespace)
	}
}

// leader gives a namespace's largest run. That one may always grow, so runs cannot all wait for each other.
func (t *team) leader() *actor {
	if t.largest == nil {
		for other, load := range t.runs {
			if t.largest == nil || load.Bytes > t.runs[t.largest].Bytes {
				t.largest = other
			}
		}
	}
	return t.largest
}

// busy reports whether a run is taking a step, or has a task open.
func (t *team) busy(a *actor) bool { return a != nil && (a.awake || a.queued || t.runs[a].Open > 0) }

// appoint makes the largest waiting run the deputy, in each namespace whose leader and deputy are idle.
// A busy deputy stays, so that runs pass the share one at a time.
func (r *room) appoint() {
	next := map[*team]*actor{}
	for _, a := range r.waiting {
		if t := r.teams[a.charged]; t != nil && a.wants != nil && t.runs[a].Bytes > t.runs[next[t]].Bytes {
			next[t] = a
		}
	}
	for _, t := range r.teams {
		if t.busy(t.deputy) {
			continue
		}
		if t.deputy = next[t]; t.deputy != nil && t.busy(t.leader()) {
			t.deputy = nil
		}
	}
}

// exempt reports whether a run may grow past its share. One deputy after another may grow and fall idle,
// so they stop when the other runs alone fill the whole limit.
func (r *room) exempt(t *team, a *actor) bool {
	leader := t.leader()
	return a == leader || a == t.deputy && r.total.Bytes-t.runs[leader].Bytes-t.runs[a].Bytes <= r.most.Bytes
}

// share gives what a namespace takes, and what it may: four fifths of what the others leave.
func (r *room) share(namespace string) (taken, most run.Load) {
	if t := r.teams[namespace]; t != nil {
		taken = t.Load
	}
	left := r.most.Minus(r.total.Minus(taken))
	return taken, run.Load{Bytes: turns.Share(left.Bytes), Open: turns.Share(left.Open), Hosted: turns.Share(left.Hosted)}
}

// forNewWork leaves a quarter of a share of bytes for the tasks that have been accepted.
func forNewWork(bytes int) int { return bytes - bytes/4 }

// admits reports whether a namespace has room for a new run. Its only run may be of any size.
func (r *room) admits(namespace string, load run.Load) bool {
	taken, most := r.share(namespace)
	return taken.Bytes == 0 || taken.Bytes+load.Bytes <= forNewWork(most.Bytes)
}

// fits reports whether a run in progress may add a load. It may always have one task open.
func (r *room) fits(a *actor, more run.Load) bool {
	t := r.teams[a.charged]
	if t == nil {
		return true
	}
	taken, most := r.share(a.charged)
	if taken = taken.Plus(more); more.Bytes > largeGrowth {
		most.Bytes = forNewWork(most.Bytes)
	}
	crowded := more.Open > 0 && taken.Open > most.Open || more.Hosted > 0 && taken.Hosted > most.Hosted
	return (!crowded || t.runs[a].Open == 0) && (taken.Bytes <= most.Bytes || r.exempt(t, a))
}

// Full refuses a new run. Nothing of it has been stored.
type Full struct{ error }

// Refusal is the error for the caller.
func (f Full) Refusal() error { return f.error }

var errFull = fault.Unavailable("the namespace's runs in progress hold its share of limits.runs_mib; try again when some have ended")

// CheckRoom refuses a run that Start would, whatever its size.
func (r *Runner) CheckRoom(namespace string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.room.admits(namespace, run.Load{Bytes: 1}) {
		return errFull
	}
	return nil
}

// MemoryUsed gives what each namespace's runs hold, as a part of the amount at which its new runs are refused.
func (r *Runner) MemoryUsed() map[string]float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	used := map[string]float64{}
	for namespace := range r.room.teams {
		taken, most := r.room.share(namespace)
		used[namespace] = float64(taken.Bytes) / float64(max(forNewWork(most.Bytes), 1))
	}
	return used
}

// admit takes room for a run that is about to start.
func (a *actor) admit(namespace string, load run.Load) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.room.charge(a, namespace, run.Load{}); !a.room.admits(namespace, load) {
		return Full{errFull}
	}
	a.room.charge(a, namespace, load)
	return nil
}

// take is World.Room. What it gives is charged at once, so that other runs cannot take it too.
func (a *actor) take(namespace string, held, more run.Load) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.room.charge(a, namespace, held); !a.room.fits(a, more) {
		return errFull
	}
	a.room.charge(a, namespace, held.Plus(more))
	return nil
}

// account charges what the run has come to, and notes what it waits for. It needs the lock.
func (a *actor) account() {
	reader := a.state.Read(run.World{Plan: a.plan})
	a.room.charge(a, a.namespace, reader.Load())
	a.decoded.keep(a)
	if a.wants = a.state.Wants(); a.wants != nil && !a.listed {
		a.listed, a.room.waiting = true, append(a.room.waiting, a)
	}
}

func (r *Runner) keepRecalling(ctx context.Context) {
	for backoff.Sleep(ctx, recallEvery) == nil {
		r.recall()
	}
}

// recall wakes as many of the waiting runs as there is room for. Each is charged until its step, which corrects that.
func (r *Runner) recall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.room.appoint()
	r.room.waiting = slices.DeleteFunc(r.room.waiting, func(a *actor) bool {
		if a.awake || a.queued {
			return false
		}
		i := slices.IndexFunc(a.wants, func(want run.Load) bool { return r.room.fits(a, want) })
		if t := r.room.teams[a.charged]; i >= 0 && t != nil {
			r.room.charge(a, a.charged, t.runs[a].Plus(a.wants[i]))
			a.mail.due = true
			a.wake()
		}
		a.listed = a.wants != nil && i < 0
		return !a.listed
	})
}
