// Package approvals is the view of artifacts that wait for a person's or an agent's verdict.
package approvals

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// Stage is one at which an artifact waits.
type Stage struct {
	Namespace, RunID string
	Pending          *ledgerv1.VerificationPending
	// Prompt is set if the verification prompt was stored in the stage's own commit.
	Prompt []byte
	// Labels are those of the artifact and of the prompt.
	Labels  label.Set
	Subject Subject

	origin
	key, task string
	attempt   uint32
	since     *timestamppb.Timestamp
	passed    access.Votes
}

// origin is what a stage shows of its run.
type origin struct {
	flow, submitter string
	// subjects is by task, and is only for the board, under its lock.
	subjects map[string]Subject
}

// Key sorts stages with the one that has waited longest first.
func (s Stage) Key() string { return s.key }

// Public gives the stage as callers see it, but for its prompt. entity gives nil for a name that is not registered.
func (s Stage) Public(entity func(name string) *ledgerv1.Actor) *remitv1.Approval {
	spec := s.Pending.Gate
	return &remitv1.Approval{
		TaskId: ids.Task(s.RunID, s.task), Digest: payload.Digest(s.Pending.Artifact.GetDigest()), RunId: s.RunID,
		Flow: s.flow, Name: s.task, Attempt: s.attempt, Stage: s.Pending.Stage, Submitter: s.submitter, Agent: s.Pending.Agent, Since: s.since,
		Policy: spec.Policy, Validators: spec.Validators, Quorum: max(spec.Quorum, 1), Deadline: s.Pending.Deadline,
		Labels: s.Labels.Names(), LabelOrigins: s.Labels, Namespace: s.Namespace,
		PassedBy: s.passed.Names(), WaitingFor: s.passed.Awaited(s.Pending, entity),
	}
}

// Board holds the open stages. It is safe for concurrent use.
type Board struct {
	mu     sync.Mutex
	runs   map[string]origin            // the live ones
	stages map[string]map[string]*Stage // by run, then task
	lists  map[string]lists             // by namespace
}

// NewBoard makes an empty board.
func NewBoard() *Board {
	return &Board{runs: map[string]origin{}, stages: map[string]map[string]*Stage{}, lists: map[string]lists{}}
}

// Apply is the board's ledger view.
func (b *Board) Apply(commit *ledger.Commit) {
	run, ok := commit.Run()
	if !ok {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, event := range commit.Events {
		switch {
		case event.GetRunStarted() != nil:
			b.runs[run] = origin{event.GetRunStarted().Flow, event.Actor.GetName(), map[string]Subject{}}
		case ledger.EndsRun(event):
			delete(b.runs, run)
			for task := range b.stages[run] {
				b.close(run, task)
			}
			delete(b.stages, run)
		case event.GetVerificationPending() != nil:
			b.open(run, commit, event)
		case event.GetVerificationPassed() != nil:
			if stage := b.stages[run][event.Task]; stage != nil && stage.Pending.Stage == event.GetVerificationPassed().Stage {
				stage.passed = append(stage.passed, event.Actor)
			}
		case event.GetVerificationFailed() != nil, event.GetAttemptFailed() != nil, ledger.EndsTask(event):
			b.close(run, event.Task)
		}
		if origin, live := b.runs[run]; live && ledger.EndsTask(event) {
			delete(origin.subjects, event.Task)
		} else if live {
			origin.noteSubject(commit, event)
		}
	}
}

func (b *Board) open(run string, commit *ledger.Commit, event *ledgerv1.Event) {
	b.close(run, event.Task)
	pending := event.GetVerificationPending()
	origin, live := b.runs[run]
	if policy := pending.Gate.GetPolicy(); !live || policy != "human" && policy != "agent" {
		return
	}
	if b.stages[run] == nil {
		b.stages[run] = map[string]*Stage{}
	}
	b.stages[run][event.Task] = &Stage{
		Namespace: commit.Namespace, RunID: run, Pending: pending, Prompt: commit.Inline(pending.Prompt.GetDigest()),
		origin: origin, task: event.Task, attempt: event.Attempt, since: commit.Time, Subject: origin.subjectOf(event.Task),
		Labels: label.Set(event.Labels).Via(ids.Task(run, event.Task)), key: fmt.Sprintf("%016x%s", commit.Time.AsTime().UnixNano(), ids.Task(run, event.Task)),
	}
	b.list(b.stages[run][event.Task])
}

// Admits reports whether a caller may give a verdict at the stage.
func (s Stage) Admits(caller *grant.Grant) bool {
	return access.Allows(caller, "ListApprovals", access.Verdict{Namespace: s.Namespace, Stage: s.Pending})
}

// WaitsFor reports whether a caller may give a verdict, and has not yet.
func (s Stage) WaitsFor(caller *grant.Grant) bool {
	return s.Admits(caller) && !s.passed.Has(caller.Actor())
}
