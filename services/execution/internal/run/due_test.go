package run

import (
	"testing"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

func TestTasksThatWereTakenBackLeaveMemory(t *testing.T) {
	s := New("run_a")
	s.Started = &ledgerv1.RunStarted{}
	parent := s.add(nil, "each", authored)
	s.begin()
	s.expand(parent, &ledgerv1.TaskExpanded{Instances: 100})
	if s.rollBack(); len(s.due.queue.tasks) != 1 {
		t.Errorf("%d tasks are due", len(s.due.queue.tasks))
	}
}
