package run

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
)

// World is all that a decision needs from outside the run.
type World struct {
	Now time.Time
	// Since is when this replica began to serve.
	Since time.Time
	// Plan is the run's compiled spec. It may be nil once the run has ended.
	Plan     *plan.Plan
	Payloads Loader
	// Salt gives a stored payload's.
	Salt func(*ledgerv1.Payload) ([]byte, error)
	// Resolves reports whether a grant that this replica has seen is still live.
	Resolves func(grantID string) bool
	// Entity names a live entity of the run's namespace, under its own grant, or gives nil.
	Entity func(name string) *ledgerv1.Actor
	NewID  func(kind string) string
	// AgentLabels gives the labels that the policy says come from an agent, and Clearable whether it lets a flow clear one.
	AgentLabels func(name string) label.Set
	Clearable   func(label string) bool
	// Source gives the run that a retry copies from.
	Source func(*ledgerv1.Retry) (*Source, error)
	// Room refuses to let a run that holds one load add another. Without it, there is no limit.
	Room func(held, more Load) error
}

// Loader gives the bytes of a stored payload. They are fixed by its digest, so a decision does not depend on when it is made.
type Loader interface {
	Load(*ledgerv1.Payload) ([]byte, error)
}

// Effect is work that only the author of a commit performs, after it is stored.
type Effect struct {
	Kind     EffectKind
	Task     string
	Attempt  uint32
	Stage    uint32
	Envelope string
	// Until, if set, is when the work is no longer wanted.
	Until time.Time
}

// EffectKind says what an Effect is.
type EffectKind int

const (
	// Work is a hosted agent's attempt. If its replica dies, the watchdog notices.
	Work EffectKind = iota
	// Screen has verification apply the schema and checks, for Tx.Screened.
	Screen
	// AskModel has verification ask the model, for Tx.Judge or Tx.Unjudged.
	AskModel
	// Erase removes the run's payloads from the store, for Tx.Erased.
	Erase
)

// Decision is what a Tx comes to.
type Decision struct {
	Events []*ledgerv1.Event
	// Blobs must be saved before the events are committed.
	Blobs   []payload.Blob
	Effects []Effect
	// Guarded is set if it must not be committed after a revocation that it has not seen.
	Guarded bool
}

// Tx decides one commit. A command that returns an error has emitted nothing, unless it says otherwise.
type Tx struct {
	Reader
	decision Decision
	size     int
	// visited and rechecks are what it took off the due list.
	visited  []*Task
	rechecks []string
	// admitted is the task that was last given the room that it waited for.
	admitted    *Task
	admittedFor Load
}

// Begin opens a Tx, which must be closed before the state is used again.
func (s *State) Begin(world World) *Tx {
	s.begin()
	tx := &Tx{Reader: s.Read(world)}
	tx.checkDeadlines()
	return tx
}

// Guard keeps the commit from following a revocation that the Tx has not seen.
func (tx *Tx) Guard() { tx.decision.Guarded = true }

// Full reports whether the commit should take no more commands.
func (tx *Tx) Full() bool { return tx.size >= ledger.CommitBytes }

// Effects counts those that the commit calls for so far.
func (tx *Tx) Effects() int { return len(tx.decision.Effects) }

// Close restores the state, and gives the decision. It fails if a payload could not be reached.
func (tx *Tx) Close() (Decision, error) {
	tx.rollBack()
	return tx.decision, tx.outage
}

// Abandon must follow Close if the decision was not committed, so that its work is not forgotten.
func (tx *Tx) Abandon() {
	for _, t := range tx.visited {
		tx.due.add(t)
		if !t.deadline.IsZero() {
			tx.due.remind(t, t.deadline)
		}
	}
	tx.due.rechecks = append(tx.due.rechecks, tx.rechecks...)
}

// emit records an event about a task, or with nil about the run. Unless the
// event says otherwise, execution caused it under the run's grant.
func (tx *Tx) emit(t *Task, event *ledgerv1.Event) {
	if t != nil {
		event.Task, event.Attempt = t.Name, cmp.Or(event.Attempt, t.Attempt)
	}
	if event.Actor == nil {
		event.Actor = tx.service(execution)
	}
	tx.label(t, event)
	tx.decision.Events = append(tx.decision.Events, event)
	tx.size += proto.Size(event)
	tx.apply(event, tx.Now)
}

// The services that act in a run, as events name them.
const bidding, execution, monitoring, verification = "bidding", "execution", "monitoring", "verification"

func (tx *Tx) service(name string) *ledgerv1.Actor { return ledger.ServiceActor(name, tx.ID) }

func (tx *Tx) schedule(effect Effect) { tx.decision.Effects = append(tx.decision.Effects, effect) }

// seal makes some bytes one of the run's payloads.
func (tx *Tx) seal(data []byte) *ledgerv1.Payload {
	if len(data) == 0 {
		return nil
	}
	// What comes after the deletion, such as a tool's late result, has expired already, and so is never stored.
	return tx.keep(payload.Seal(tx.Folder(), data, cmp.Or(stamp(tx.deletedAt), tx.Started.GetExpiresAt())))
}

// keep adds a payload to the commit. One that has no data here is already in the store.
func (tx *Tx) keep(blob payload.Blob) *ledgerv1.Payload {
	if tx.inlineBytes >= mostInlineBytes && len(blob.Data) > tinyBytes && payload.Inline(blob.Ref) && tx.Inline(blob.Ref.Digest) == nil {
		blob.Ref = proto.CloneOf(blob.Ref)
		blob.Ref.Folder = tx.Folder()
	}
	if digest := string(blob.Ref.GetDigest()); blob.Data != nil && tx.fresh[digest] == nil {
		if tx.fresh == nil {
			tx.fresh = map[string][]byte{}
		}
		tx.fresh[digest] = blob.Data
		tx.decision.Blobs = append(tx.decision.Blobs, blob)
		tx.size += len(blob.Data) // stored ones count too, which bounds the memory of one Tx
	}
	return blob.Ref
}

// explain gives a cause its words.
func (tx *Tx) explain(cause, format string, args ...any) explanation {
	return explanation{cause: cause, note: tx.note(fmt.Sprintf(format, args...))}
}

func (tx *Tx) note(text string) *ledgerv1.Payload { return tx.seal([]byte(limit.Note(text))) }

func (why explanation) event(actor *ledgerv1.Actor) *ledgerv1.Event {
	return &ledgerv1.Event{Actor: actor, Cause: why.cause, Note: why.note, Labels: why.labels}
}
