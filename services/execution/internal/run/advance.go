package run

import (
	"cmp"
	"slices"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/plan"
)

// hostedParallel is a hosted for_each's max_parallel if it gives none, so that a long list cannot swamp a tool or a model.
const hostedParallel = 32

// Advance does what the state calls for, as far as one commit has room.
func (tx *Tx) Advance() { tx.AdvanceUntil(func() bool { return false }) }

// AdvanceUntil is Advance, but asks after each task whether that is enough. It leaves the state Busy with the rest.
func (tx *Tx) AdvanceUntil(enough func() bool) {
	for more := true; more && tx.Status == Running && !tx.Full() && tx.outage == nil; more = tx.unfinished == 0 || !enough() {
		if tx.copying() {
			if !tx.copyNext() {
				return
			}
			continue
		}
		t := tx.next()
		if t == nil {
			if tx.unfinished == 0 {
				tx.emit(nil, &ledgerv1.Event{Body: &ledgerv1.Event_RunCompleted{RunCompleted: &ledgerv1.RunEnded{}}})
			}
			return
		}
		tx.visited = append(tx.visited, t)
		if tx.tasks[t.Name] == t { // else it was made by a decision that was taken back
			tx.advanceTask(t)
		}
		tx.admitted = nil
	}
	if tx.Status == Running && tx.runHasSlot() { // Busy cannot tell that a held task has a slot
		if t := tx.unhold(nil); t != nil {
			tx.due.add(t)
		}
	}
}

func (tx *Tx) next() *Task {
	if len(tx.due.queue.tasks) > 0 {
		return tx.due.queue.pop()
	}
	if t := tx.admit(); t != nil || !tx.runHasSlot() {
		return t
	}
	return tx.unhold(nil)
}

func (tx *Tx) runHasSlot() bool {
	most := int(tx.Plan.Spec.Routing.MaxParallel)
	return most == 0 || tx.active < most
}

func (tx *Tx) hasSlot(t *Task) bool { return t.origin == delegated || tx.runHasSlot() }

func (tx *Tx) advanceTask(t *Task) {
	node, err := tx.node(t)
	switch {
	case t.finished():
		tx.addDependents(t, node)
	case tx.orphaned(t):
		tx.retireAll(t, causeCancelled)
		tx.emit(t, &ledgerv1.Event{Cause: causeOrphaned, Body: &ledgerv1.Event_TaskCancelled{TaskCancelled: &ledgerv1.TaskEnded{}}})
	case err != nil:
		tx.fail(t, tx.explain(causeFailed, "%v", err))
	case t.hold.parked:
		tx.advanceParked(t, node)
	case tx.passed(t.deadline):
		tx.overdue(t, node)
	case t.Status == Pending && t.Attempt == 0:
		tx.release(t, node)
	case t.Status == Pending && tx.Now.Before(t.retryAt(node)):
		tx.due.remind(t, t.retryAt(node))
	case t.Status == Pending && tx.hasSlot(t):
		if tx.roomToPost(t, node) {
			tx.post(t, node, nil, "")
		}
	case t.Status == Pending:
		tx.due.hold(t, nil)
	case t.Status == Assigned && t.expansion != nil:
		tx.gather(t, node)
	}
}

// orphaned reports whether a task, or an envelope, that t works for has ended.
func (s *State) orphaned(t *Task) bool {
	for ; t.Parent != nil; t = t.Parent {
		if t.Parent.finished() || t.origin == delegated && s.envelopes[t.delegator] == nil {
			return true
		}
	}
	return false
}

// addDependents looks next at the tasks that a finished one bears on.
func (tx *Tx) addDependents(t *Task, node *plan.Task) {
	tx.addChildrenToDue(t)
	if t.Parent != nil {
		tx.due.add(t.Parent)
	}
	if node != nil && t.origin != instance {
		for _, id := range node.Dependents {
			tx.due.add(tx.sibling(t, id))
		}
	}
}

// release starts a pending task, if its dependencies have finished and it has a slot.
func (tx *Tx) release(t *Task, node *plan.Task) {
	if t.origin != instance {
		skipped := 0
		for _, id := range slices.Backward(node.Spec.DependsOn) { // the last is likeliest to be unfinished
			dependency := tx.sibling(t, id)
			if dependency.Status != Completed && dependency.Status != Skipped {
				return
			}
			skipped += count(dependency.Status == Skipped)
		}
		if skipped > 0 && skipped == len(node.Spec.DependsOn) {
			tx.skip(t, node, causeDependency)
			return
		}
	}
	fansOut := node.ForEach != nil && t.origin != instance
	pipeline := !fansOut && node.Spec.ExecutionModel == plan.ModelPipeline
	switch {
	case t.origin == instance && (freeSlots(t.Parent, node) <= 0 || t.Parent.parked >= mostParked):
		tx.due.hold(t, t.Parent)
	case !fansOut && !pipeline && !tx.hasSlot(t):
		tx.due.hold(t, nil)
	case !fansOut && !pipeline && !tx.roomToPost(t, node), pipeline && !tx.roomFor(t, moreTasks(len(node.Children))):
	default:
		if err := tx.start(t, node, fansOut); err != nil {
			tx.fail(t, tx.explain(causeExpression, "%v", err).with(tx.readable(t)))
		}
	}
}

// freeSlots is how many more instances of a for_each may begin.
func freeSlots(parent *Task, node *plan.Task) int {
	most := int(node.Spec.MaxParallel)
	if most == 0 && node.Hosted != "" {
		most = hostedParallel
	}
	return cmp.Or(most, limit.Items) - parent.begun
}

// gather lets held instances begin, and once all the children have finished, joins their outputs.
func (tx *Tx) gather(t *Task, node *plan.Task) {
	if t.unfinished > 0 {
		for range freeSlots(t, node) {
			held := tx.unhold(t)
			if held == nil {
				break
			}
			if !held.hold.parked && t.parked >= mostParked {
				tx.due.holdFirst(held, t)
				break
			}
			tx.due.add(held)
		}
		return
	}
	if size := outputBytes(t.children); size > limit.PayloadBytes {
		tx.fail(t, tx.explain(causeLimit, "its tasks' outputs come to %d MiB, and an artifact may be %d MiB at most",
			size>>20, limit.PayloadBytes>>20))
		return
	}
	list := t.expansion.Items != nil
	output, err := tx.outputs(t.children, list)
	switch {
	case err != nil:
		tx.fail(t, tx.explain(causeFailed, "its tasks' outputs cannot be read: %v", err))
	case list: // each instance has been judged by the task's policy
		tx.complete(t, tx.seal(output), tx.gatheredLabels(t))
	default:
		submitted := &ledgerv1.ResultSubmitted{Output: tx.seal(Spell(node, output))}
		tx.emit(t, &ledgerv1.Event{Labels: tx.gatheredLabels(t), Body: &ledgerv1.Event_ResultSubmitted{ResultSubmitted: submitted}})
		tx.schedule(Effect{Kind: Screen, Task: t.Name, Attempt: t.Attempt})
	}
}
