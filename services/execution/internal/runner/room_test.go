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
