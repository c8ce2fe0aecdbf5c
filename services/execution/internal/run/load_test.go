package run_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/services/execution/internal/run"
)

// limit has the run's next steps keep within a load.
func (s *solo) limit(most run.Load) {
	s.world.Room = func(held, more run.Load) error {
		if sum := held.Plus(more); sum.Bytes > most.Bytes || sum.Open > most.Open || sum.Hosted > most.Hosted {
			return errors.New("no room")
		}
		return nil
	}
}

func (s *solo) load() run.Load {
	reader := s.Read(s.world)
	return reader.Load()
}

func TestTasksWaitForRoomInOrder(t *testing.T) {
	s := newSolo(t, `tasks: [{id: first}, {id: each, depends_on: [first], for_each: lists.range(200)}]`, `{}`)
	s.limit(run.Load{Bytes: 100 << 10, Open: 2})
	s.submit("first", `1`, passed())
	reader := s.Read(s.world)
	if why := reader.ShowTask(s.Task("each")).WaitingFor; s.Tasks() != 2 || len(s.Wants()) != 1 || !strings.Contains(why, "limits") {
		t.Fatalf("with no room it has %d tasks, wants %v and waits for %q", s.Tasks(), s.Wants(), why)
	}
	s.limit(run.Load{Bytes: 1 << 20, Open: 2})
	s.do(nothing)
	for i := range 200 {
		if open := s.load().Open; open != min(2, 200-i) {
			t.Fatalf("%d tasks are open at item %d", open, i)
		}
		s.submit(fmt.Sprint("each.", i), `1`, passed())
	}
	if s.Status != run.Completed || s.load() != (run.Load{}) {
		t.Errorf("the run is %s, and takes %+v", s.Status, s.load())
	}
}

func TestHostedTasksWaitingHoldUpNoOthers(t *testing.T) {
	s := newSolo(t, `tasks: [{id: first}, {id: calls, depends_on: [first], for_each: lists.range(9), execution_model: tool, tool: read},
  {id: other, depends_on: [first], for_each: lists.range(4)}]`, `{}`)
	s.limit(run.Load{Bytes: 1 << 20, Open: 100, Hosted: 3})
	s.submit("first", `1`, passed())
	if load := s.load(); load.Hosted != 3 || load.Open != 3+4 {
		t.Errorf("it takes %+v", load)
	}
}

func TestARetryWaitsForRoomToCopy(t *testing.T) {
	s := newSolo(t, `tasks: [{id: each, for_each: lists.range(200)}]`, `{}`)
	s.submit("each.0", `1`, passed())
	s.do(func(tx *run.Tx) error { return tx.Cancel(actor("submitter"), "", nil) })
	s.limit(run.Load{Bytes: 100 << 10, Open: 200})
	if err := s.retry("submitter", false, nil); err != nil || s.Tasks() != 1 || len(s.Wants()) != 1 {
		t.Fatalf("with no room it has %d tasks and wants %v: %v", s.Tasks(), s.Wants(), err)
	}
	s.world.Room = nil
	s.do(nothing)
	s.want("each.0", run.Completed)
	s.want("each.199", run.Bidding)
}

func TestAStepCanStopAfterAnyTask(t *testing.T) {
	s := newSolo(t, `tasks: [{id: first}, {id: a, depends_on: [first], when: "false"}, {id: b, depends_on: [first], when: "false"}]`, `{}`)
	s.award("first")
	for steps := 0; steps == 0 || s.Busy(); steps++ {
		tx := s.Begin(s.world)
		if steps == 0 {
			must(0, tx.Submit(s.envelopes["first"], blob(`1`), nil, passed()))
		}
		tx.AdvanceUntil(func() bool { return true })
		if decision := must(tx.Close()); len(decision.Events) > 0 {
			waited := s.Task("a").Status == run.Pending && s.Task("b").Status == run.Pending
			if s.commit(decision); waited && s.Ended() {
				t.Error("one step evaluated both conditions")
			}
		}
	}
	if s.Status != run.Completed {
		t.Errorf("the run is %s, with nothing to do", s.Status)
	}
}

func TestALargeRunLeavesItsPayloadsInTheStore(t *testing.T) {
	text := strings.Repeat("a", 16_000)
	s := newSolo(t, `tasks: [{id: each, for_each: lists.range(2600), context_prompt: "${{ item }}${{ input }}"}]`, `"`+text+`"`)
	if s.Size() > 38<<20 {
		t.Errorf("it holds %d MiB", s.Size()>>20)
	}
	s.award("each.2599")
	reader := s.Read(s.world)
	if shown := must(reader.ShowEnvelope(s.Envelope(s.envelopes["each.2599"]))); shown.GetAssignment().ContextPrompt != "2599"+text {
		t.Error("the last task's prompt is lost")
	}
}
