package run

import "slices"

// begin makes every change from here on provisional.
func (s *State) begin() {
	runFields, tasks := s.runFields, len(s.order)
	s.inTx = true
	s.undo = append(s.undo, func() {
		s.forgetUndone(s.order[tasks:])
		s.runFields, s.order = runFields, slices.Delete(s.order, tasks, len(s.order))
	})
}

// rollBack takes back all that was applied since begin.
func (s *State) rollBack() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
	s.undo, s.saved, s.inTx = nil, nil, false
}

// edit must come before a change to a task.
func (s *State) edit(t *Task) *Task {
	if s.inTx && s.saved != t {
		saved := *t
		s.saved = t
		s.undo = append(s.undo, func() { *t = saved })
	}
	return t
}

func put[K comparable, V any](s *State, m map[K]V, key K, value V) {
	remove(s, m, key)
	m[key] = value
}

func remove[K comparable, V any](s *State, m map[K]V, key K) {
	if old, had := m[key]; s.inTx && had {
		s.undo = append(s.undo, func() { m[key] = old })
	} else if s.inTx {
		s.undo = append(s.undo, func() { delete(m, key) })
	}
	delete(m, key)
}
