package run

import (
	"container/heap"
	"slices"
	"time"

	"github.com/remit/remit/internal/authz/grant"
)

// dueList is where Advance should look, so that a step costs the same in a run
// of ten tasks and of ten thousand. It may hold too much, since looking at a task
// that needs nothing does nothing; it must never hold too little.
type dueList struct {
	queue queue
	// held are ready tasks that wait for a slot: under a for_each parent's
	// max_parallel, or with the key nil, under the run's.
	held map[*Task]*queue
	// crowds are ready tasks that wait for room under the gateway's limits, and copyWants the room that a retry's copying waits for.
	crowds    []*crowd
	copyWants Load
	reminders reminders
	// rechecks are grants that may have stopped resolving.
	rechecks []string
	// eraseAt puts off this replica's next try at erasing.
	eraseAt time.Time
}

func (d *dueList) add(t *Task) { d.queue.push(t) }

func (d *dueList) hold(t, under *Task) { d.heldUnder(under).push(t) }

// holdFirst is for a task that must not lose its turn, or whose approval is running out.
func (d *dueList) holdFirst(t, under *Task) {
	q := d.heldUnder(under)
	q.push(t)
	copy(q.tasks[1:], q.tasks[:slices.Index(q.tasks, t)])
	q.tasks[0] = t
}

func (d *dueList) heldUnder(under *Task) *queue {
	if d.held == nil {
		d.held = map[*Task]*queue{}
	}
	if d.held[under] == nil {
		d.held[under] = &queue{}
	}
	return d.held[under]
}

// unhold gives the task that has waited longest for a slot, or nil.
func (s *State) unhold(under *Task) *Task {
	for q := s.due.held[under]; q != nil && len(q.tasks) > 0; {
		if t := q.pop(); s.tasks[t.Name] == t && (t.Status == Pending || t.hold.parked && t.hold.approved) {
			return t
		}
	}
	return nil
}

// forgetUndone lets go of tasks that a decision made and took back, or a wide expansion would be in memory twice.
// It leaves them in a queue that is much longer, which skips them as it reaches them.
func (s *State) forgetUndone(undone []*Task) {
	sweep := func(q *queue) {
		if len(q.tasks) <= 8*len(undone) {
			old := q.tasks
			*q = queue{}
			for _, t := range old {
				if s.tasks[t.Name] == t {
					q.push(t)
				}
			}
		}
	}
	if len(undone) == 0 {
		return
	}
	for _, t := range undone {
		delete(s.due.held, t)
	}
	sweep(&s.due.queue)
	for _, q := range s.due.held {
		sweep(q)
	}
	s.due.crowds = slices.DeleteFunc(s.due.crowds, func(c *crowd) bool {
		sweep(&c.queue)
		return len(c.tasks) == 0
	})
}

func (d *dueList) remind(t *Task, at time.Time) {
	heap.Push(&d.reminders, reminder{t, t.deadline, at})
}

// nextReminder drops those for deadlines that no longer stand, and gives the time of the first that does.
func (d *dueList) nextReminder() time.Time {
	for len(d.reminders) > 0 {
		if first := d.reminders[0]; first.task.deadline.Equal(first.deadline) {
			return first.at
		}
		heap.Pop(&d.reminders)
	}
	return time.Time{}
}

// Recheck notes that the run's grant, or one of its envelopes, may have stopped resolving.
func (s *State) Recheck(grantID string) { s.due.rechecks = append(s.due.rechecks, grantID) }

// Busy reports whether Advance may have something to do now.
func (s *State) Busy() bool {
	return s.Status == Running && (len(s.due.queue.tasks) > 0 && s.due.copyWants == Load{} || len(s.due.rechecks) > 0)
}

// Wake gives the next time at which Advance has something to do, or zero.
func (s *State) Wake() time.Time {
	switch {
	case !s.Exists() || s.Settled():
		return time.Time{}
	case !s.Ended():
		return grant.Earliest(s.due.nextReminder(), timeOf(s.Started.Deadline))
	case s.deletedAt.IsZero():
		return timeOf(s.Started.ExpiresAt)
	case s.due.eraseAt.After(s.deletedAt):
		return s.due.eraseAt
	default:
		return s.deletedAt.Add(eraseAgainAfter)
	}
}

// queue is first in, first out, and holds a task once.
type queue struct {
	tasks []*Task
	has   map[*Task]bool
}

func (q *queue) push(t *Task) {
	if q.has == nil {
		q.has = map[*Task]bool{}
	}
	if !q.has[t] {
		q.tasks, q.has[t] = append(q.tasks, t), true
	}
}

func (q *queue) pop() *Task {
	t := q.tasks[0]
	q.tasks = q.tasks[1:]
	delete(q.has, t)
	return t
}

type reminder struct {
	task         *Task
	deadline, at time.Time
}

// reminders is a heap, soonest first.
type reminders []reminder

func (r reminders) Len() int           { return len(r) }
func (r reminders) Less(i, j int) bool { return r[i].at.Before(r[j].at) }
func (r reminders) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *reminders) Push(x any)        { *r = append(*r, x.(reminder)) }

func (r *reminders) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
