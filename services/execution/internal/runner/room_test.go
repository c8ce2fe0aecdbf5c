package runner

import (
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/services/execution/internal/run"
)

func mib(n int) run.Load { return run.Load{Bytes: n << 20} }

func (r *room) holding(namespace string, load run.Load) *actor {
	a := &actor{}
	r.charge(a, namespace, load)
	return a
}

func TestANamespaceLeavesRoomForOthers(t *testing.T) {
	r := newRoom(config.Limits{RunsMiB: 100})
	if !r.admits("flood", mib(500)) {
		t.Error("a run that comes alone was refused")
	}
	large, small := r.holding("flood", mib(50)), r.holding("flood", mib(9))
	r.holding("quiet", run.Load{Bytes: 1})
	for what, right := range map[string]bool{
		"a new run within three quarters of the share starts": r.admits("flood", run.Load{Bytes: 1 << 19}),
		"one past that is refused":                            !r.admits("flood", mib(2)),
		"a long for_each past that waits":                     !r.fits(small, mib(2)),
		"the largest run never waits":                         r.fits(large, mib(500)),
		"another namespace has its share of the rest":         r.admits("quiet", mib(24)) && !r.admits("quiet", mib(25)),
	} {
		if !right {
			t.Errorf("not so: %s", what)
		}
	}
	task := run.Load{Bytes: 1 << 10}
	if r.charge(large, "flood", mib(70)); !r.fits(small, task) {
		t.Error("an accepted task waits within the share")
	}
	if r.charge(large, "flood", mib(72)); r.fits(small, task) {
		t.Error("a task starts past the share")
	}
	if r.charge(large, "flood", run.Load{}); !r.fits(small, mib(500)) {
		t.Error("the next largest run did not take over")
	}
	if r.charge(small, "flood", run.Load{}); r.total.Bytes != 1 || len(r.teams) != 1 {
		t.Errorf("%+v is still charged, to %d namespaces", r.total, len(r.teams))
	}
}

func TestRunsGoOnWhileTheLargestIsIdle(t *testing.T) {
	runner := &Runner{room: newRoom(config.Limits{RunsMiB: 100, OpenTasks: 100})}
	r, task := &runner.room, run.Load{Bytes: 1 << 10, Open: 1}
	working := func(n int) run.Load { return mib(n).Plus(run.Load{Open: 1}) }
	large, medium, small := r.holding("flood", working(70)), r.holding("flood", mib(9)), r.holding("flood", mib(8))
	medium.wants, small.wants, r.waiting = []run.Load{task}, []run.Load{task}, []*actor{small, medium}
	medium.queued, small.queued = true, true // so that recall starts no step
	check := func(when string, wantMedium, wantSmall bool) {
		t.Helper()
		runner.recall()
		if m, s := r.fits(medium, task), r.fits(small, task); m != wantMedium || s != wantSmall {
			t.Errorf("%s, the medium run has room: %v, and the small one: %v", when, m, s)
		}
	}
	check("while the largest works", false, false)
	r.charge(large, "flood", mib(70))
	check("once it is idle", true, false)
	medium.wants, medium.queued = nil, false
	r.charge(medium, "flood", working(20))
	check("while the deputy works", true, false)
	r.charge(medium, "flood", mib(20))
	check("once that is idle too", false, true)
	r.holding("flood", mib(45))
	r.holding("flood", mib(45))
	check("when idle runs fill the whole limit", false, false)
}

func TestMemoryUsedIsOneWhereNewRunsAreRefused(t *testing.T) {
	r := &Runner{room: newRoom(config.Limits{RunsMiB: 100})}
	a := r.room.holding("flood", mib(30))
	if used := r.MemoryUsed()["flood"]; used != 0.5 {
		t.Errorf("30 MiB of 60 is %v", used)
	}
	r.room.holding("other", mib(50))
	if used := r.MemoryUsed()["flood"]; used != 1 || r.CheckRoom("flood") == nil {
		t.Errorf("30 MiB of 30 is %v, and a new run gets %v", used, r.CheckRoom("flood"))
	}
	if r.room.charge(a, "flood", run.Load{}); len(r.MemoryUsed()) != 1 {
		t.Errorf("a namespace with no runs is in %v", r.MemoryUsed())
	}
}

func TestOpenTasksAreShared(t *testing.T) {
	r := newRoom(config.Limits{RunsMiB: 100, OpenTasks: 100, HostedTasks: 10})
	open, hosted := run.Load{Open: 1}, run.Load{Open: 1, Hosted: 1}
	busy := r.holding("flood", run.Load{Bytes: 1, Open: 79, Hosted: 8})
	if !r.fits(busy, open) || r.fits(busy, hosted) {
		t.Error("only hosted tasks are at their share")
	}
	if r.holding("flood", run.Load{Bytes: 1, Open: 1}); r.fits(busy, open) {
		t.Error("a task opens past the share")
	}
	if !r.fits(r.holding("flood", run.Load{Bytes: 1}), hosted) {
		t.Error("a run may always have one task open")
	}
	if !r.fits(r.holding("quiet", run.Load{Bytes: 1, Open: 1, Hosted: 1}), hosted) {
		t.Error("another namespace has no room")
	}
}
