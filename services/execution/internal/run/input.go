package run

import (
	"cmp"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/pkg/remitv1"
)

// inputBytes bounds what ReadInput loads, since the run's other commands wait meanwhile.
const inputBytes = 4 << 20

// ReadInput gives what a task's agent is shown, and what its reader takes on. It records a read of each dependency's artifact.
// Only one who reads the run is given those, since a validator may read no other task.
func (tx *Tx) ReadInput(t *Task, by *ledgerv1.Actor, readsRun bool) (_ *remitv1.TaskInput, _ label.Set, err error) {
	var shown variables
	switch {
	case tx.Gone(tx.Started.Input, tx.Now):
		return &remitv1.TaskInput{Missing: "erased"}, nil, nil
	case t.Attempt > 0 && t.kept == nil: // before that, a dependency's output may be unverified
		if shown, err = tx.shown(t); err != nil {
			return nil, nil, err
		}
	case t.origin != instance:
		return &remitv1.TaskInput{Missing: "not_started"}, nil, nil
	}
	shown.item = cmp.Or(t.brief.GetItem(), shown.item) // even if it has an input of its own
	withheld := !readsRun && len(shown.inputs) > 0
	if withheld {
		shown.inputs = nil
	}
	if shown.size() > inputBytes {
		return &remitv1.TaskInput{Missing: "too_large"}, nil, nil
	}
	input, err := tx.showInput(t, shown)
	if err != nil {
		return nil, nil, err
	}
	if withheld {
		input.Missing = "withheld"
	}
	for _, dependency := range shown.inputs {
		if dependency.Output != nil {
			tx.NoteRead(dependency, by)
		}
	}
	labels := tx.read(shown, nil)
	if t.Parent != nil { // an item is among its conditions
		labels = labels.Union(t.Parent.labels.condition)
	}
	return input, tx.from(t, labels), nil
}

func (r *Reader) showInput(t *Task, shown variables) (*remitv1.TaskInput, error) {
	loaded, err := r.loadAll(shown.input, shown.item)
	if err != nil {
		return nil, err
	}
	var inputs []byte
	switch {
	case len(shown.inputs) > 0:
		inputs, err = r.outputs(shown.inputs, false)
	case t.origin == instance && shown.item == nil: // it has not started, or could not
		loaded[1], err = r.item(t)
	}
	return &remitv1.TaskInput{Input: asJSON(loaded[0]), Item: asJSON(loaded[1]), Inputs: asJSON(inputs)}, err
}
