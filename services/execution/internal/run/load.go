package run

import (
	"slices"

	"github.com/remit/remit/internal/lang/plan"
)

// What the parts of a run hold in memory, in all the views of one process. They are measured, and rounded.
const (
	runBytes = 8 << 10
	// taskBytes is counted for each task, and again once it has been posted.
	taskBytes       = 1 << 10
	expressionBytes = 4 << 10
	// decodedGrowth is how much larger JSON is once it is decoded.
	decodedGrowth = 8
)

// Once a run holds mostInlineBytes of payloads, it leaves those over tinyBytes to the payload store.
const mostInlineBytes, tinyBytes = 32 << 20, 256

// Load is what a run in progress takes of the gateway's limits, or what it would add.
type Load struct {
	Bytes int
	// Open counts the tasks that are out for bids or with an agent, and Hosted those of them with a hosted one.
	Open, Hosted int
}

// Plus adds two loads.
func (l Load) Plus(m Load) Load { return Load{l.Bytes + m.Bytes, l.Open + m.Open, l.Hosted + m.Hosted} }

// Minus takes one load from another.
func (l Load) Minus(m Load) Load { return l.Plus(Load{-m.Bytes, -m.Open, -m.Hosted}) }

// Size is roughly how much memory the state holds.
func (s *State) Size() int { return s.inlineBytes + (len(s.order)+s.everPosted)*taskBytes }

// Tasks counts the run's tasks, with every instance and sub-task.
func (s *State) Tasks() int { return len(s.order) }

// Load is zero unless the run is in progress.
func (r *Reader) Load() Load {
	if r.Status != Running {
		return Load{}
	}
	if r.planBytes == 0 && r.Plan != nil && r.Started.Version == 0 { // a stored flow's plan is shared
		r.planBytes = planBytes(r.Plan.Tasks, int(r.Started.Spec.GetSize()))
	}
	return Load{runBytes + r.Size() + r.planBytes, r.active, r.hosted}
}

// Load is what the run would take as it starts.
func (s Submission) Load() Load {
	load := Load{Bytes: runBytes + len(s.Plan.Tasks)*taskBytes}
	if s.Version == 0 {
		load.Bytes += planBytes(s.Plan.Tasks, int(s.Spec.Ref.GetSize()))
	}
	return load
}

func planBytes(nodes []*plan.Task, specBytes int) int {
	size := 2 * specBytes
	for _, n := range nodes {
		expressions := len(n.Bindings) + count(n.When != nil) + count(n.ForEach != nil) + count(n.Input != nil) + count(n.Arguments != nil)
		size += taskBytes + expressions*expressionBytes + planBytes(n.Children, 0)
	}
	return size
}

// Decoded is roughly how much memory the decoded payloads hold.
func (s *State) Decoded() int { return s.decoded.held + s.decoded.itemBytes }

// Shed drops the decoded payloads, which are read again when they are needed.
func (s *State) Shed() { s.decoded = cache{nodes: s.decoded.nodes} }

// crowd is the tasks that wait for the same room, oldest first.
type crowd struct {
	want Load
	queue
}

// Wants gives the loads that it waits for room to add. Advance goes on once World.Room allows any of them.
func (s *State) Wants() (wants []Load) {
	if s.Status != Running {
		return nil
	}
	if s.due.copyWants != (Load{}) {
		return []Load{s.due.copyWants}
	}
	for _, c := range s.due.crowds {
		wants = append(wants, c.want)
	}
	return wants
}

func (tx *Tx) room(more Load) error {
	if tx.Room == nil {
		return nil
	}
	return tx.Room(tx.Load(), more)
}

// roomFor reports whether a task may add a load now. If not, the task waits for that.
func (tx *Tx) roomFor(t *Task, want Load) bool {
	if tx.admitted == t && tx.admittedFor == want {
		return true
	}
	i := slices.IndexFunc(tx.due.crowds, func(c *crowd) bool { return c.want == want })
	if i < 0 {
		if tx.room(want) == nil {
			return true
		}
		i, tx.due.crowds = len(tx.due.crowds), append(tx.due.crowds, &crowd{want: want})
	}
	tx.due.crowds[i].push(t)
	return false
}

// admit gives the task that has waited longest for room that there now is, or nil.
func (tx *Tx) admit() *Task {
	for i, c := range tx.due.crowds {
		if tx.room(c.want) == nil {
			if tx.admitted, tx.admittedFor = c.pop(), c.want; len(c.tasks) == 0 {
				tx.due.crowds = slices.Delete(tx.due.crowds, i, i+1)
			}
			return tx.admitted
		}
	}
	return nil
}

// roomToPost is roomFor a task's next attempt. A delegated task never waits, since its delegator may be waiting for it.
func (tx *Tx) roomToPost(t *Task, node *plan.Task) bool {
	return t.origin == delegated || tx.roomFor(t, Load{taskBytes, 1, count(node.Hosted != "")})
}

func moreTasks(n int) Load { return Load{Bytes: n * taskBytes} }
