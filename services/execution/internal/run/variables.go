package run

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/label"
)

// shownBytes bounds all that one assignment shows.
const shownBytes = 2 * limit.PayloadBytes

// variables is a set of the run's payloads, under the names that a task knows them by.
type variables struct {
	input, item *ledgerv1.Payload
	inputLabels label.Set
	// inputs are finished dependencies, so their outputs are verified, or nil if skipped.
	inputs []*Task
}

// visible is what a task's expressions can read. Tasks that an agent or a model
// added can read only what that agent or model was shown.
func (r *Reader) visible(t *Task) (variables, error) {
	if t.Parent == nil {
		return r.withDependencies(t, variables{input: r.Started.Input, inputLabels: r.inputLabels})
	}
	around, err := r.visible(t.Parent)
	switch {
	case err != nil:
		return around, err
	case t.origin == instance:
		around.item = t.brief.GetItem()
		return around, nil
	case t.origin != authored:
		around, err = r.shown(t.Parent)
	case t.Parent.brief.GetInput() != nil:
		around = variables{input: t.Parent.brief.Input, inputLabels: t.Parent.labels.given, item: around.item}
	}
	if err != nil {
		return around, err
	}
	return r.withDependencies(t, around)
}

// shown is what a task's agent sees.
func (r *Reader) shown(t *Task) (variables, error) {
	switch {
	case t.brief.GetInput() != nil:
		return variables{input: t.brief.Input, inputLabels: t.labels.given}, nil
	case t.origin == instance:
		return variables{item: t.brief.GetItem()}, nil
	case t.Parent == nil:
		return r.visible(t)
	}
	around, err := r.shown(t.Parent)
	if err != nil {
		return around, err
	}
	return r.withDependencies(t, around)
}

// withDependencies puts a task's own dependencies, if it has any, in place of those around it.
func (r *Reader) withDependencies(t *Task, around variables) (variables, error) {
	node, err := r.node(t)
	if err != nil || len(node.Spec.DependsOn) == 0 {
		return around, err
	}
	around.inputs = nil
	for _, id := range node.Spec.DependsOn {
		around.inputs = append(around.inputs, r.sibling(t, id))
	}
	return around, nil
}

// vars reads a payload only if an expression asks for it.
func (r *Reader) vars(s variables) expr.Vars {
	return expr.Vars{
		"input": func() (any, error) { return r.variable(s.input) },
		"item":  func() (any, error) { return r.variable(s.item) },
		"inputs": func() (any, error) {
			if err := s.checkSize(); err != nil {
				return nil, err
			}
			inputs := make(map[string]any, len(s.inputs))
			for _, dependency := range s.inputs {
				var err error
				if inputs[dependency.id], err = r.variable(dependency.Output); err != nil {
					return nil, err
				}
			}
			return inputs, nil
		},
	}
}

func (s variables) size() int {
	return int(s.input.GetSize()) + int(s.item.GetSize()) + outputBytes(s.inputs)
}

func (s variables) checkSize() error {
	if size := s.size(); size > shownBytes {
		return fmt.Errorf("its inputs come to %d MiB, and the limit is %d MiB", size>>20, shownBytes>>20)
	}
	return nil
}

func outputBytes(tasks []*Task) (size int) {
	for _, t := range tasks {
		size += int(t.Output.GetSize()) + len(t.id) + len(`"":null,`)
	}
	return size
}

// digest covers the variables, and whatever else its viewer is shown.
func (s variables) digest(also ...*ledgerv1.Payload) []byte {
	hash := sha256.New()
	for _, ref := range append(also, s.input, s.item) {
		fmt.Fprintf(hash, "%x\n", ref.GetDigest())
	}
	for _, dependency := range s.inputs {
		fmt.Fprintf(hash, "%s %x\n", dependency.id, dependency.Output.GetDigest())
	}
	return hash.Sum(nil)
}

// outputs joins tasks' outputs into a JSON list, or an object by id. A task with none gives null.
func (r *Reader) outputs(tasks []*Task, list bool) ([]byte, error) {
	return join(tasks, list, func(t *Task) ([]byte, error) { return r.Bytes(t.Output) })
}

func join(tasks []*Task, list bool, outputOf func(*Task) ([]byte, error)) ([]byte, error) {
	brackets := "{}"
	if list {
		brackets = "[]"
	}
	joined := []byte{brackets[0]}
	for i, t := range tasks {
		if i > 0 {
			joined = append(joined, ',')
		}
		if !list {
			joined = append(strconv.AppendQuote(joined, t.id), ':') // ids are plain ASCII
		}
		output, err := outputOf(t)
		if err != nil {
			return nil, err
		}
		if output == nil {
			output = []byte("null")
		}
		joined = append(joined, output...)
	}
	return append(joined, brackets[1]), nil
}
