package approvals

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

func TestAPageLooksOnlyAtItsOwnStages(t *testing.T) {
	b := NewBoard()
	apply := func(n int, events ...*ledgerv1.Event) {
		b.Apply(&ledger.Commit{Commit: &ledgerv1.Commit{
			Namespace: "default", Topic: ledger.RunTopic(fmt.Sprint("run_", n)), Time: timestamppb.New(time.Unix(int64(n), 0)), Events: events,
		}})
	}
	const waiting = 1000
	for n := range waiting {
		gate := &remitv1.VerificationStage{Policy: "human", Validators: []string{"bob"}}
		if n%100 == 0 {
			gate.Validators = []string{"ann", "group:finance"}
		}
		apply(n, &ledgerv1.Event{Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{}}},
			&ledgerv1.Event{Task: "a", Body: &ledgerv1.Event_VerificationPending{VerificationPending: &ledgerv1.VerificationPending{Gate: gate}}})
	}
	expect := func(after string, validators []string, want ...string) (last string) {
		t.Helper()
		var looked []string
		found := b.After(after, 2, func(string) []string { return validators }, func(s *Stage) bool {
			looked = append(looked, s.RunID)
			return true
		})
		if !slices.Equal(looked, want) || len(found) != len(want) {
			t.Fatalf("%v: looked at %d stages, and found %d; want %v", validators, len(looked), len(found), want)
		}
		return found[len(found)-1].Key()
	}
	ann := []string{"ann", "group:finance"}
	last := expect("", ann, "run_0", "run_100")
	expect(last, ann, "run_200", "run_300")
	expect(last, []string{Anyone}, "run_101", "run_102")
	for n := range waiting {
		apply(n, &ledgerv1.Event{Body: &ledgerv1.Event_RunCancelled{RunCancelled: &ledgerv1.RunEnded{}}})
	}
	if len(b.lists) > 0 {
		t.Error("ended runs are still listed")
	}
}
