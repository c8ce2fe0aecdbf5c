package execution

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// longestWait is how long a reply may be held for a run or a task to finish.
const longestWait = 5 * time.Minute

// locate takes apart the id of a run or a task, and looks for it only where the caller can see.
func locate(caller *grant.Grant, id string) (ref runner.Ref, task string, err error) {
	if ref, task, err = parseTaskID(id); !caller.IsOperator() {
		ref.Namespace = caller.Namespace
	}
	return ref, task, err
}

func (s *server) getRun(ctx context.Context, caller *grant.Grant, request *remitv1.GetRunRequest) (*remitv1.Run, error) {
	ref, task, err := locate(caller, request.Id)
	if err != nil || task != "" {
		return nil, fault.ErrNotFound
	}
	var found atomic.Pointer[access.Run] // a wait asks from the run's goroutine
	shown, err := s.showRun(ctx, caller, ref, request.Wait, func(facts access.Run) error {
		found.Store(&facts)
		return access.Decide(caller, "GetRun", facts).Err()
	})
	if err == nil {
		shown.Methods = access.RunMethods(caller, *found.Load(), shown.State, shown.Version)
	}
	return shown, err
}

func (s *server) showRun(ctx context.Context, caller *grant.Grant, ref runner.Ref, wait bool, allow func(access.Run) error) (*remitv1.Run, error) {
	if wait {
		s.await(ctx, ref, func(state *run.State) bool { return allow(state.Facts()) != nil })
	}
	return showInTurn(ctx, s, caller, ref, func(r *run.Reader) (*remitv1.Run, label.Set, error) {
		if err := allow(r.Facts()); err != nil {
			return nil, nil, err
		}
		return r.ShowRun(), r.RunLabels(), nil
	})
}

// await returns once until holds, or the run has ended, or the caller has waited long enough.
func (s *server) await(ctx context.Context, ref runner.Ref, until func(*run.State) bool) {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	s.runs.Wait(ctx, ref, until)
}

func (s *server) cancelRun(ctx context.Context, caller *grant.Grant, request *remitv1.CancelRunRequest) (*remitv1.Run, error) {
	ref, task, err := locate(caller, request.Id)
	if err != nil || task != "" {
		return nil, fault.ErrNotFound
	}
	allowed := service.Unchanged(ctx)
	_, err = s.runs.Do(ctx, ref, func(tx *run.Tx) error {
		if err := allowed(); err != nil {
			return err
		}
		if err := access.Decide(caller, "CancelRun", tx.Facts()).Err(); err != nil {
			return err
		}
		tx.Guard()
		return tx.Cancel(caller.Actor(), request.Reason, s.carried(caller, tx.Namespace))
	})
	if err != nil {
		return nil, err
	}
	return show(ctx, s, caller, ref, func(r *run.Reader) (*remitv1.Run, label.Set, error) {
		if !access.Allows(caller, "GetRun", r.Facts()) {
			return &remitv1.Run{RunId: r.ID, State: r.Status}, nil, nil
		}
		return r.ShowRun(), r.RunLabels(), nil
	})
}
