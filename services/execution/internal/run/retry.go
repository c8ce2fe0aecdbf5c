package run

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/payload"
)

func (tx *Tx) copying() bool { return tx.StillCopying() != nil }

// copyNext emits one of the events that a retry takes from its source, unless it must wait for room.
func (tx *Tx) copyNext() bool {
	t, event, err := tx.nextCopy()
	expansion := event.GetTaskExpanded()
	want := moreTasks(int(expansion.GetInstances()) + len(expansion.GetChildren()))
	switch tx.due.copyWants = (Load{}); {
	case err == nil && expansion != nil && tx.room(want) != nil:
		tx.due.copyWants = want
		return false
	case err == nil:
		tx.emit(t, event)
	case fault.IsUnavailable(err):
		tx.outage = err
	case errors.Is(err, fault.ErrNotFound):
		tx.endRun(Failed, nil, tx.explain(causeExpired, "the payloads of %s expired or were erased before they were copied", tx.Started.Retry.Source))
	default:
		tx.endRun(Failed, nil, tx.explain(causeFailed, "%s cannot be copied: %v", tx.Started.Retry.Source, err))
	}
	return true
}

func (tx *Tx) nextCopy() (*Task, *ledgerv1.Event, error) {
	retry := tx.Started.Retry
	source, err := tx.Source(retry)
	if err == nil && source.takeover == nil {
		source.takeover, err = source.Takeover(tx.Plan, retry.RepeatCalls)
	}
	if err != nil {
		return nil, nil, err
	}
	k, c := source.takeover, &copier{Tx: tx, source: source}
	if k.events() != retry.Events {
		return nil, nil, errors.New("it reads differently than when the retry began")
	}
	if i := int(tx.copied) - len(k.settled); i >= 0 {
		r := k.resumed[i]
		resumed := proto.CloneOf(r.TaskResumed)
		resumed.Result = c.payload(r.Result)
		return tx.tasks[r.task.Name], &ledgerv1.Event{Labels: r.labels, Body: &ledgerv1.Event_TaskResumed{TaskResumed: resumed}}, c.err
	}
	old := k.settled[tx.copied]
	event := c.settled(old)
	return tx.tasks[old.Task], event, c.err
}

// copier keeps the first error that it meets.
type copier struct {
	*Tx
	source *Source
	err    error
}

func (c *copier) settled(old *ledgerv1.Event) *ledgerv1.Event {
	was := c.source.tasks[old.Task]
	switch {
	case old.GetTaskSkipped() != nil:
		return &ledgerv1.Event{Cause: old.Cause, Labels: old.Labels, Body: &ledgerv1.Event_TaskSkipped{TaskSkipped: &ledgerv1.TaskEnded{}}}
	case old.GetTaskCompleted() != nil:
		completed := &ledgerv1.TaskCompleted{Output: c.payload(was.Output), Kept: c.source.kept(was), Cleared: old.GetTaskCompleted().Cleared}
		return &ledgerv1.Event{Labels: c.source.ArtifactLabels(was), Body: &ledgerv1.Event_TaskCompleted{TaskCompleted: completed}}
	}
	return c.expansion(was, old)
}

func (c *copier) expansion(was *Task, old *ledgerv1.Event) *ledgerv1.Event {
	t, e := c.tasks[was.Name], was.expansion
	expansion := &ledgerv1.TaskExpanded{
		Children: e.Children, Items: c.payload(e.Items), Instances: e.Instances, Proposal: c.payload(e.Proposal), Kept: c.source.kept(was),
	}
	if b := was.brief; b != nil {
		expansion.Brief = &ledgerv1.Brief{
			ContextPrompt: c.payload(b.ContextPrompt), Input: c.payload(b.Input), Item: c.payload(b.Item), Arguments: c.payload(b.Arguments),
			Bindings: c.payload(b.Bindings), VerificationPrompt: c.payload(b.VerificationPrompt),
		}
	}
	node, err := c.node(t)
	if err != nil {
		c.err = err
		return nil
	}
	if e.Items == nil && node.Spec.ExecutionModel == plan.ModelPipeline && node.Spec.TimeoutSecs > 0 {
		expansion.Deadline = stamp(c.Now.Add(seconds(node.Spec.TimeoutSecs)))
	}
	// What it reads may have more labels now: those of the retry's submitter.
	event := c.released(t, node, &ledgerv1.Event{Attempt: 1, Body: &ledgerv1.Event_TaskExpanded{TaskExpanded: expansion}})
	condition := label.Set(event.Labels).Only(event.ConditionLabels).Union(was.labels.condition)
	event.Labels, event.ConditionLabels = label.Set(old.Labels).Union(event.Labels), condition.Names()
	return event
}

// payload makes one of the source's payloads the run's own. A salted one keeps its salt, and so its digest.
func (c *copier) payload(ref *ledgerv1.Payload) *ledgerv1.Payload {
	if ref == nil || c.err != nil {
		return nil
	}
	var old payload.Blob
	if old, c.err = c.source.load(ref, c.source.Inline); c.err != nil {
		return nil
	}
	blob := payload.Seal(c.Folder(), old.Data, c.Started.ExpiresAt)
	if blob.Ref.Format = ref.Format; len(blob.Salt) > 0 && len(old.Salt) > 0 {
		blob.Salt, blob.Ref.Digest = old.Salt, ref.Digest
	}
	return c.keep(blob)
}

// applyToRetry comes after the rest of an event is applied.
func (s *State) applyToRetry(t *Task, event *ledgerv1.Event) {
	if s.StillCopying() == nil {
		return
	}
	labels := label.Set(event.Labels)
	switch body := event.Body.(type) {
	case *ledgerv1.Event_TaskSkipped:
	case *ledgerv1.Event_TaskCompleted:
		t.kept = body.TaskCompleted.Kept
		t.agent, t.producers = t.kept.GetAgent(), t.kept.GetProducers()
		t.labels.condition = t.kept.GetConditionLabels()
	case *ledgerv1.Event_TaskExpanded:
		t.agent, t.producers = body.TaskExpanded.Kept.GetAgent(), body.TaskExpanded.Kept.GetProducers()
	case *ledgerv1.Event_TaskResumed:
		s.resume(t, body.TaskResumed, labels)
	default:
		return
	}
	s.copied++
}

func (s *State) resume(t *Task, resumed *ledgerv1.TaskResumed, labels label.Set) {
	t.personStage = resumed.PersonStage
	if resumed.Result != nil {
		t.returned, t.labels.returned, t.actions = resumed.Result, labels, 1
	}
	for _, more := range resumed.Spent {
		for _, b := range []budget{{t.Name, int(more.Rule)}, {t.Name, anyRule}} {
			spent := s.spent[b]
			if spent.calls += int(more.Calls); b.rule != anyRule {
				spent.total = spent.total.Add(decimal(more.Total))
			}
			put(s, s.spent, b, spent)
		}
	}
}
