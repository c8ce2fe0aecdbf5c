package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// Reader is a state with the means to read its payloads.
type Reader struct {
	*State
	World
	fresh map[string][]byte // payloads of the commit being decided
	// outage is a failure to reach the store, which says nothing about the run.
	outage error
}

// Read gives a Reader for what has been committed.
func (s *State) Read(world World) Reader { return Reader{State: s, World: world} }

// Bytes gives a payload's bytes, or nil for a nil ref.
func (r *Reader) Bytes(ref *ledgerv1.Payload) ([]byte, error) {
	if ref == nil {
		return nil, nil
	}
	if r.Ended() && r.Gone(ref, r.Now) {
		return nil, fault.ErrNotFound
	}
	if data := r.fresh[string(ref.Digest)]; data != nil {
		return data, nil
	}
	if payload.Inline(ref) {
		return r.Inline(ref.Digest), nil
	}
	data, err := r.Payloads.Load(ref)
	if fault.IsUnavailable(err) {
		r.outage = err
	}
	return data, err
}

// text gives a note, or "" if it has expired.
func (r *Reader) text(ref *ledgerv1.Payload) string {
	data, _ := r.Bytes(ref)
	return string(data)
}

func (r *Reader) describe(why explanation) string { return cmp.Or(r.text(why.note), why.cause) }

// variable gives a payload as expressions see it.
func (r *Reader) variable(ref *ledgerv1.Payload) (any, error) {
	return derive(r, ref, asVariable, expr.Variable)
}

// value gives a payload as maps and slices.
func (r *Reader) value(ref *ledgerv1.Payload) (any, error) { return derive(r, ref, "", expr.Decode) }

// item gives an instance its part of its parent's list.
func (r *Reader) item(t *Task) ([]byte, error) {
	list := t.Parent.expansion.Items
	items, err := remember(&r.decoded.items, string(list.Digest), func() (items []json.RawMessage, err error) {
		data, err := r.Bytes(list)
		if err == nil {
			r.decoded.itemBytes += len(data)
			err = json.Unmarshal(data, &items)
		}
		return items, err
	})
	if err != nil {
		return nil, err
	}
	return items[t.index], nil
}

// node gives a task's node in the plan. An instance shares its parent's.
func (r *Reader) node(t *Task) (*plan.Task, error) {
	if r.Plan == nil {
		return nil, errors.New("the run's spec is no longer kept")
	}
	if t.Parent == nil {
		return r.Plan.Task(t.id), nil
	}
	parent, err := r.node(t.Parent)
	switch {
	case err != nil || t.origin == instance:
		return parent, err
	case t.origin == authored:
		return parent.Child(t.id), nil
	}
	ref := t.spec
	if t.origin == proposed {
		ref = t.Parent.expansion.Proposal
	}
	nodes, err := remember(&r.decoded.nodes, t.Parent.Name+string(ref.Digest), func() ([]*plan.Task, error) {
		return r.compile(parent, ref, t.origin)
	})
	if err != nil {
		return nil, fmt.Errorf("the spec of task %s cannot be read: %w", t.Name, err)
	}
	return nodes[slices.IndexFunc(nodes, func(n *plan.Task) bool { return n.Spec.Id == t.id })], nil
}

func (r *Reader) compile(parent *plan.Task, ref *ledgerv1.Payload, kind origin) ([]*plan.Task, error) {
	data, err := r.Bytes(ref)
	if err != nil {
		return nil, err
	}
	spec := &remitv1.TaskSpec{}
	if err := proto.Unmarshal(data, spec); err != nil {
		return nil, err
	}
	return r.Plan.ReopenAdded(r.Namespace, parent, spec, kind == proposed)
}

// sibling finds a task that shares t's parent.
func (s *State) sibling(t *Task, id string) *Task {
	return s.tasks[t.Name[:len(t.Name)-len(t.id)]+id]
}
