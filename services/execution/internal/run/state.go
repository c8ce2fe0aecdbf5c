// Package run is the state machine of one run.
//
// [State.Apply] turns commits into state. A [Tx] turns commands into events: it
// applies them as it goes, so that each command sees the ones before it, and
// takes them all back when it closes. State therefore only ever keeps what the
// ledger has. Nothing here reads a clock or does I/O: the time, the grants and stored
// payloads come from a [World].
//
// Whatever a commit leaves undone can be worked out from the state, so a step
// too large for one commit, a timer and a crash are all the same case: some
// replica opens a Tx and calls Advance.
package run

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/pkg/remitv1"
)

// The states of a run.
const (
	Running   = "running"
	Completed = "completed"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// The other states of a task.
const (
	Pending   = "pending"
	Bidding   = "bidding"
	Assigned  = "assigned"
	Verifying = "verifying"
	Skipped   = "skipped"
)

// State is a run as its commits leave it. It is for one goroutine.
type State struct {
	ID, Namespace string
	// Traceparent is the trace that the run began in.
	Traceparent string
	runFields

	tasks       map[string]*Task // by name
	order       []*Task
	envelopes   map[string]*Envelope // the live ones
	spent       map[budget]spending
	calls       map[string]openCall // by the id of a call that has not returned
	inline      map[string][]byte   // the attachments, by digest
	inlineBytes int
	// planBytes is worked out once, for Load.
	planBytes int
	// lastHold is the ledger sequence of the latest commit that holds or decides a call.
	lastHold uint64

	// undo is kept while a Tx is open. saved is the last task that it was given, which a step tends to edit again.
	undo    []func()
	saved   *Task
	inTx    bool
	due     dueList
	decoded cache
}

// runFields are the run's own fields, together so that they can be saved and restored.
type runFields struct {
	Started   *ledgerv1.RunStarted
	Status    string
	submitter *ledgerv1.Actor
	startedAt time.Time
	endedAt   time.Time
	endedBy   string
	why       explanation
	// unfinished counts top-level tasks; active, those that count against max_parallel.
	unfinished, active int
	// hosted counts the active tasks that a hosted agent has; everPosted, the tasks that have had an attempt.
	hosted, everPosted int
	deletedAt          time.Time
	erased             bool
	tokens             tokenCount
	inputLabels        label.Set
	// labelled is set once anything in the run has had a label.
	labelled bool
	// copied counts the events that a retry has copied from its source.
	copied uint32
}

type explanation struct {
	cause  string
	note   *ledgerv1.Payload
	labels label.Set
}

// origin is how a task came to be.
type origin int

const (
	authored  origin = iota // written in the flow, at the top or in a pipeline
	instance                // one item of its parent's for_each
	proposed                // by the model that decomposed its parent
	delegated               // by the agent that held its parent
)

// Task is one task of a run. Its slices are replaced or appended to, never changed in place.
type Task struct {
	Name   string
	Parent *Task
	id     string // the last part of its name
	origin origin
	index  int
	// For a delegated task: its spec, and the envelope that it hangs under.
	spec      *ledgerv1.Payload
	delegator string

	Status   string
	Attempt  uint32
	deadline time.Time
	brief    *ledgerv1.Brief
	why      explanation // its last failure, and so the next attempt's feedback

	posting *ledgerv1.TaskPosted
	agent   *ledgerv1.Actor
	issued  []*Envelope
	// failures counts the attempts that failed; interruptions, those the gateway itself cut short.
	failures, interruptions uint32
	avoid                   []string
	// failedAt is when the last failure came, which the pause before the next attempt counts from.
	failedAt time.Time
	// unsent says why this attempt's latest tool call was not sent.
	unsent *ledgerv1.Payload
	// actions counts its agents' calls that may have acted, and are not safe to repeat.
	// returned holds a tool task's result until it is submitted.
	actions  int
	returned *ledgerv1.Payload
	// tokens covers the tasks below it too.
	tokens tokenCount
	hold   heldCall
	labels taskLabels
	// kept is set if its artifact is from an earlier run.
	kept *ledgerv1.Kept
	// deliveries has what each attempt submitted.
	deliveries []Delivery
	history    []milestone

	expansion *ledgerv1.TaskExpanded
	children  []*Task
	// Of the children of its expansion: how many are yet to finish, and how many of those are under way, and how many parked.
	unfinished, begun, parked int

	review
}

// review is where a task's artifact stands.
type review struct {
	Output      *ledgerv1.Payload
	submittedAt time.Time
	producers   []string
	stages      []*remitv1.VerificationStage
	// OpenStage is the one that the artifact waits at now, and OpenedStages all that it has waited at.
	OpenStage    *ledgerv1.VerificationPending
	OpenedStages []*ledgerv1.VerificationPending
	asks         int // times OpenStage has been opened
	passedBy     access.Votes
	// stageEnds is when OpenStage's own timeout passes, if it has one.
	stageEnds time.Time
	// personStage is the stage at which a person rejected an attempt, or left it unjudged.
	personStage *remitv1.VerificationStage
}

// Envelope is a live envelope.
type Envelope struct {
	*ledgerv1.EnvelopeIssued
	Task   *Task
	holder *ledgerv1.Actor // under the grant that won it
}

// New makes the state of a run that has no commits yet.
func New(id string) *State {
	return &State{
		ID: id, tasks: map[string]*Task{}, envelopes: map[string]*Envelope{},
		spent: map[budget]spending{}, calls: map[string]openCall{}, inline: map[string][]byte{},
	}
}

// Exists reports whether the run has started.
func (s *State) Exists() bool { return s.Started != nil }

// Ended reports whether it has completed, failed or been cancelled.
func (s *State) Ended() bool { return s.Exists() && s.Status != Running }

// Settled reports whether nothing is left to do: it has ended, and any payloads that expire are erased.
func (s *State) Settled() bool { return s.Ended() && (s.Started.ExpiresAt == nil || s.erased) }

// Task finds a task by name, or gives nil.
func (s *State) Task(name string) *Task { return s.tasks[name] }

// Envelope finds a live envelope, or gives nil.
func (s *State) Envelope(id string) *Envelope {
	if s.Ended() {
		return nil
	}
	return s.envelopes[id]
}

// Grants gives the ids of the run's own grant and of its live envelopes.
func (s *State) Grants() []string { return slices.AppendSeq([]string{s.ID}, maps.Keys(s.envelopes)) }

// acting is Envelope for a command, which may share a commit with the end of what the envelope hangs under.
func (s *State) acting(id string) *Envelope {
	if e := s.Envelope(id); e != nil && !s.orphaned(e.Task) {
		return e
	}
	return nil
}

// Inline gives the bytes of a payload that rode in one of the run's commits, or nil.
func (s *State) Inline(digest []byte) []byte { return s.inline[string(digest)] }

// Finished reports whether a task has ended, by itself or with the run.
func (s *State) Finished(t *Task) bool { return s.Ended() || t.finished() }

func (t *Task) finished() bool {
	return t.Status == Completed || t.Status == Failed || t.Status == Cancelled || t.Status == Skipped
}

// holdsSlot reports whether the task counts against the run's max_parallel.
// A delegated one does not, since its delegator may be waiting for it.
func (t *Task) holdsSlot() bool {
	return (t.Status == Bidding || t.Status == Assigned) && t.expansion == nil && t.origin != delegated && !t.hold.parked
}

// underway reports whether it counts against its parent's max_parallel.
func (t *Task) underway() bool {
	return (t.Status != Pending || t.Attempt > 0) && !t.finished() && !t.hold.parked
}

// actor names the envelope's holder as acting under it.
func (e *Envelope) actor() *ledgerv1.Actor {
	return &ledgerv1.Actor{Name: e.holder.GetName(), EntityId: e.holder.GetEntityId(), GrantId: e.EnvelopeId}
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func stamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func seconds(secs float64) time.Duration { return time.Duration(secs * float64(time.Second)) }
