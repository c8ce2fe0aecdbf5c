package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/plan"
)

// start evaluates a released task's expressions, and skips, expands or posts it.
func (tx *Tx) start(t *Task, node *plan.Task, fansOut bool) error {
	visible, err := tx.visible(t)
	if err != nil {
		return err
	}
	brief := &ledgerv1.Brief{}
	if t.origin == instance {
		item, err := tx.item(t)
		if err != nil {
			return err
		}
		brief.Item = tx.seal(item)
		visible.item = brief.Item
	}
	vars := tx.vars(visible)

	if node.When != nil && t.origin != instance {
		wanted, err := node.When.Bool(vars)
		if err != nil {
			return fmt.Errorf("when: %w", err)
		}
		if !wanted {
			tx.skip(t, node, causeCondition)
			return nil
		}
	}
	if fansOut {
		return tx.fanOut(t, node, vars)
	}
	if err := tx.render(brief, node, vars); err != nil {
		return err
	}
	if node.Spec.ExecutionModel == plan.ModelPipeline {
		expansion := &ledgerv1.TaskExpanded{Children: idsOf(node.Children), Brief: brief}
		if node.Spec.TimeoutSecs > 0 {
			expansion.Deadline = stamp(tx.Now.Add(seconds(node.Spec.TimeoutSecs)))
		}
		tx.expandTo(t, node, expansion)
		return nil
	}
	if brief.Input == nil && t.origin != instance {
		if err := visible.checkSize(); err != nil {
			return err
		}
	}
	tx.post(t, node, brief, "")
	return nil
}

func (tx *Tx) fanOut(t *Task, node *plan.Task, vars expr.Vars) error {
	list, err := node.ForEach.JSON(vars)
	if err != nil {
		return fmt.Errorf("for_each: %w", err)
	}
	var items []json.RawMessage
	if !bytes.HasPrefix(list, []byte("[")) || json.Unmarshal(list, &items) != nil {
		return errors.New("for_each: the expression must give a list")
	}
	if len(items) > limit.Items {
		return fmt.Errorf("for_each: the list has %d items, and the limit is %d", len(items), limit.Items)
	}
	if len(tx.order)+len(items) > limit.RunTasks {
		return fmt.Errorf("for_each: a run may come to %d tasks at most", limit.RunTasks)
	}
	if tx.roomFor(t, moreTasks(len(items))) {
		tx.expandTo(t, node, &ledgerv1.TaskExpanded{Items: tx.seal(list), Instances: uint32(len(items))})
	}
	return nil
}

func (tx *Tx) expandTo(t *Task, node *plan.Task, expansion *ledgerv1.TaskExpanded) {
	tx.emit(t, tx.released(t, node, &ledgerv1.Event{Attempt: max(t.Attempt, 1), Body: &ledgerv1.Event_TaskExpanded{TaskExpanded: expansion}}))
}

// render fills a task's templates once, so that every attempt is shown the same.
func (tx *Tx) render(brief *ledgerv1.Brief, node *plan.Task, vars expr.Vars) error {
	for _, part := range []struct {
		field  string
		into   **ledgerv1.Payload
		render func() ([]byte, error)
	}{
		{"context_prompt", &brief.ContextPrompt, func() ([]byte, error) { return renderText(node.ContextPrompt, vars) }},
		{"verification_prompt", &brief.VerificationPrompt, func() ([]byte, error) { return renderText(node.VerificationPrompt, vars) }},
		{"input", &brief.Input, func() ([]byte, error) { return renderJSON(node.Input, vars) }},
		{"arguments", &brief.Arguments, func() ([]byte, error) { return renderJSON(node.Arguments, vars) }},
		{"tools", &brief.Bindings, func() ([]byte, error) { return renderList(node.Bindings, vars) }},
	} {
		data, err := part.render()
		if err != nil {
			return fmt.Errorf("%s: %w", part.field, err)
		}
		*part.into = tx.seal(data)
	}
	return nil
}

func renderText(text *expr.Text, vars expr.Vars) ([]byte, error) {
	if text == nil {
		return nil, nil
	}
	rendered, err := text.Render(vars)
	return []byte(rendered), err
}

func renderJSON(template *expr.Template, vars expr.Vars) ([]byte, error) {
	if template == nil {
		return nil, nil
	}
	return template.Render(vars)
}

func renderList(programs []*expr.Program, vars expr.Vars) ([]byte, error) {
	if len(programs) == 0 {
		return nil, nil
	}
	values := make([]json.RawMessage, len(programs))
	for i, program := range programs {
		var err error
		if values[i], err = program.JSON(vars); err != nil {
			return nil, err
		}
	}
	return json.Marshal(values)
}

func idsOf(nodes []*plan.Task) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.Spec.Id
	}
	return ids
}
