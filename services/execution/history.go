package execution

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// findHistory gives a task whose history and input the caller may read.
func findHistory(caller *grant.Grant, state *run.State, name string) (*run.Task, error) {
	t := state.Task(name)
	if t == nil {
		return nil, fault.ErrNotFound
	}
	return t, access.Decide(caller, "GetTask", access.History(state.TaskFacts(t))).Err()
}

// showHistory gives as much of a task's history as the caller may read.
func showHistory(caller *grant.Grant, r *run.Reader, t *run.Task) (*remitv1.TaskHistory, label.Set) {
	history, labels := r.ShowHistory(t, caller.Actor(), access.Allows(caller, "GetRun", r.Facts()))
	if stage := history.OpenStage; stage != nil {
		stage.CanJudge = access.Allows(caller, "Verify", access.Verdict{Namespace: r.Namespace, Stage: t.OpenStage}) && !t.HasPassed(caller.Actor())
	}
	if access.Allows(caller, "GetTask", access.Attempts(r.Facts())) && !t.Binds(caller.Entity.GetId()) {
		allowances, quoted := r.ShowAllowances(t)
		history.Allowances, labels = allowances, labels.Union(quoted)
	}
	return history, labels
}

func (s *server) readInput(ctx context.Context, caller *grant.Grant, ref runner.Ref, name string) (input *remitv1.TaskInput, err error) {
	var labels label.Set
	sequence, err := s.runs.Do(ctx, ref, func(tx *run.Tx) error {
		t, err := findHistory(caller, tx.State, name)
		if ref.Namespace = tx.Namespace; err == nil {
			input, labels, err = tx.ReadInput(t, caller.Actor(), access.Allows(caller, "GetRun", tx.Facts()))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return input, s.afterRead(ctx, caller, ref.Namespace, sequence, labels)
}

// afterRead comes between recording a read and showing what was read.
func (s *server) afterRead(ctx context.Context, caller *grant.Grant, namespace string, sequence uint64, labels label.Set) error {
	if err := s.Ledger.Await(ctx, sequence); err != nil {
		return err
	}
	if err := s.LabelReader(ctx, caller, namespace, labels); err != nil {
		return err
	}
	if !caller.Live(time.Now()) { // a revocation came before the read in the ledger
		return fault.ErrUnauthenticated
	}
	return nil
}
