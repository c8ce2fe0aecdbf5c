package runs

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

const running = "running"

// States lists a run's states. The index stores a position in this list.
func States() []string { return []string{running, "completed", "failed", "cancelled"} }

// Run is what the index knows of a run.
type Run struct {
	access.Run
	// Position counts the runs that started before it. It is the same on every replica.
	Position         int64
	State, Submitter string
	// ExplainedAt is the sequence of the commit that says why it ended, or 0.
	ExplainedAt uint64

	version                  uint32
	started, deadline, ended int64 // Unix nanoseconds, or 0
}

// Started reads the commit that opens a run.
func Started(commit *ledger.Commit) (Run, bool) {
	id, ok := commit.Run()
	if !ok || commit.Number != 1 {
		return Run{}, false
	}
	for _, event := range commit.Events {
		if e := event.GetRunStarted(); e != nil {
			return Run{
				Run:       access.Run{ID: id, Namespace: commit.Namespace, Flow: e.Flow, Owners: e.Owners},
				Submitter: event.Actor.GetName(), version: e.Version,
				started: commit.Time.AsTime().UnixNano(), deadline: e.Deadline.AsTime().UnixNano(),
			}, true
		}
	}
	return Run{}, false
}

// Public gives the run as a list shows it, but for its reason.
func (r *Run) Public() *remitv1.Run {
	return &remitv1.Run{
		RunId: r.ID, State: r.State, StreamUrl: "/task/" + r.ID + "/stream", Flow: r.Flow, Version: r.version,
		Namespace: r.Namespace, Submitter: r.Submitter,
		StartedAt: timestamp(r.started), Deadline: timestamp(r.deadline), EndedAt: timestamp(r.ended),
	}
}

// StartedAt gives the time of its first commit.
func (r *Run) StartedAt() time.Time { return at(r.started) }

func at(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds) }

func timestamp(nanoseconds int64) *timestamppb.Timestamp {
	if nanoseconds == 0 {
		return nil
	}
	return timestamppb.New(at(nanoseconds))
}
