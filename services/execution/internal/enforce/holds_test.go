package enforce_test

import (
	"bytes"
	"encoding/gob"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/services/execution/internal/enforce"
)

// holdFold has one hold, which needs two people. It goes through a snapshot after every commit, and has no policy.
type holdFold struct {
	*enforce.State
	t        *testing.T
	now      time.Time
	sequence uint64
}

func newHoldFold(t *testing.T) *holdFold {
	f := &holdFold{State: enforce.New(), t: t, now: time.Unix(1e9, 0)}
	f.commit(&ledgerv1.Event{Task: "t", Body: &ledgerv1.Event_CallHeld{CallHeld: &ledgerv1.CallHeld{
		ApprovalId: "apr", Tool: "pay", GrantId: "env", DependsOn: []string{"env", "ana"}, ExpiresAt: timestamppb.New(f.now.Add(time.Minute)),
		Rules: []*ledgerv1.ApprovalRule{{Id: "ask", Quorum: 2}},
	}}})
	return f
}

func (f *holdFold) commit(event *ledgerv1.Event) {
	f.sequence++
	f.Apply(&ledger.Commit{Sequence: f.sequence, Commit: &ledgerv1.Commit{
		Namespace: "default", Topic: "run.r", Time: timestamppb.New(f.now), Events: []*ledgerv1.Event{event},
	}})
	var file bytes.Buffer
	var saved enforce.Saved
	if err := gob.NewEncoder(&file).Encode(f.Save()); err != nil || gob.NewDecoder(&file).Decode(&saved) != nil {
		f.t.Fatal("the snapshot does not read back: ", err)
	}
	f.State = enforce.New()
	f.Restore(saved)
}

func (f *holdFold) approve(people ...string) {
	for _, person := range people {
		decided := &ledgerv1.CallDecided{ApprovalId: "apr", Approved: true, Rules: []string{"ask"}}
		f.commit(&ledgerv1.Event{Actor: &ledgerv1.Actor{Name: person, EntityId: person}, Body: &ledgerv1.Event_CallDecided{CallDecided: decided}})
	}
}

func (f *holdFold) call(id string, want enforce.Kind) {
	f.t.Helper()
	f.commit(&ledgerv1.Event{Body: &ledgerv1.Event_ToolCalled{ToolCalled: &ledgerv1.ToolCalled{CallId: id, Tool: "pay", ApprovalId: "apr"}}})
	if got := f.Result("default", id, f.sequence).Kind; got != want {
		f.t.Fatalf("%s: got %v, want %v", id, got, want)
	}
}

func (f *holdFold) settle(id, outcome string) {
	f.commit(&ledgerv1.Event{Body: &ledgerv1.Event_ToolReturned{ToolReturned: &ledgerv1.ToolReturned{CallId: id, Outcome: outcome}}})
}

func TestOnlyTheCallThatSpentAnApprovalGivesItBack(t *testing.T) {
	f := newHoldFold(t)
	f.approve("ben", "ben")
	f.call("early", enforce.Unapproved)
	f.approve("cy")
	f.call("winner", enforce.Allowed)
	f.call("loser", enforce.Unapproved)
	f.settle("loser", "not_sent")
	f.call("still spent", enforce.Unapproved)
	f.settle("winner", "not_sent")
	f.call("again", enforce.Allowed)
	f.settle("again", "unknown")
	f.call("late", enforce.Unapproved)
}

func TestAnApprovalEndsWithWhatItDependsOn(t *testing.T) {
	for name, event := range map[string]*ledgerv1.Event{
		"a grant above": {Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: "ana"}}},
		"its envelope":  {Body: &ledgerv1.Event_EnvelopeRetired{EnvelopeRetired: &ledgerv1.EnvelopeRetired{EnvelopeId: "env"}}},
		"its task":      {Task: "t", Body: &ledgerv1.Event_TaskFailed{TaskFailed: &ledgerv1.TaskEnded{}}},
		"its run":       {Body: &ledgerv1.Event_RunCancelled{RunCancelled: &ledgerv1.RunEnded{}}},
		"its time":      nil,
	} {
		t.Run(name, func(t *testing.T) {
			f := newHoldFold(t)
			if f.approve("ben", "cy"); event == nil {
				f.now = f.now.Add(time.Minute)
			} else {
				f.commit(event)
			}
			if f.call("late", enforce.Unapproved); len(f.Holds().All()) > 0 {
				t.Error("the hold is still kept")
			}
		})
	}
}

func TestAnAcceptedLossEndsApprovals(t *testing.T) {
	f := newHoldFold(t)
	loss := &ledgerv1.Event{Body: &ledgerv1.Event_EpochStarted{EpochStarted: &ledgerv1.EpochStarted{}}}
	f.commit(loss)
	f.approve("ben", "cy")
	f.call("approved after a loss", enforce.Allowed)
	f.settle("approved after a loss", "not_sent")
	f.commit(loss)
	f.call("approved before one", enforce.Unapproved)
}
