package execution

import (
	"context"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// locateOwn is locate for the methods of a DCT, which reach its own task alone.
func locateOwn(caller *grant.Grant, method, id string) (ref runner.Ref, task string, err error) {
	if err := access.Decide(caller, method, access.TaskID(id)).Err(); err != nil {
		return ref, "", err
	}
	return locate(caller, id)
}

func (s *server) getAssignment(ctx context.Context, caller *grant.Grant, request *remitv1.GetAssignmentRequest) (*remitv1.Assignment, error) {
	ref, _, err := locateOwn(caller, "GetAssignment", request.Id)
	if err != nil {
		return nil, err
	}
	shown, err := runner.See(ctx, s.runs, ref, func(r *run.Reader) (*remitv1.FeedEvent, error) {
		e, _, err := r.Held(caller.ID)
		if err != nil {
			return nil, err
		}
		return r.ShowEnvelope(e)
	})
	if err != nil {
		return nil, err
	}
	mint := &meshv1.MintDctRequest{EnvelopeId: caller.ID, GrantId: caller.ID, Sequence: s.Ledger.Sequence()}
	minted, err := mesh.Call[meshv1.MintDctResponse](ctx, s.Mesh, mint)
	shown.GetAssignment().Token = minted.GetToken()
	return shown.GetAssignment(), err
}

func (s *server) reportProgress(ctx context.Context, caller *grant.Grant, request *remitv1.ReportProgressRequest) (*remitv1.ReportProgressResponse, error) {
	ref, _, err := locateOwn(caller, "ReportProgress", request.Id)
	switch {
	case err != nil:
	case request.Message == "":
		err = s.Mesh.Broadcast(&meshv1.Heartbeat{EnvelopeId: caller.ID})
	default:
		_, err = s.runs.Do(ctx, ref, func(tx *run.Tx) error { return tx.Progress(caller.ID, request.Message) })
	}
	return &remitv1.ReportProgressResponse{}, err
}

func (s *server) submitResult(ctx context.Context, caller *grant.Grant, request *remitv1.SubmitResultRequest) (*remitv1.Task, error) {
	ref, name, err := locateOwn(caller, "SubmitResult", request.Id)
	if err != nil {
		return nil, err
	}
	if request.Output.GetText() == "" {
		return nil, fault.Invalid("output", "is required")
	}
	if err := s.deliver(ctx, caller, []byte(request.Output.Text), request.Usage); err != nil {
		return nil, err
	}
	task, err := s.showTask(ctx, caller, ref, name)
	return hideNextAttempt(caller, task), err
}

// deliver records an artifact, for outside and hosted agents alike.
func (s *server) deliver(ctx context.Context, envelope *grant.Grant, output []byte, usage *remitv1.Usage) error {
	ref := runner.Ref{Namespace: envelope.Namespace, ID: envelope.Envelope.RunID}
	var started *ledgerv1.RunStarted
	var task *plan.Task
	var of screened
	screening, err := runner.See(ctx, s.runs, ref, func(r *run.Reader) (*meshv1.ScreenRequest, error) {
		e, node, err := r.Held(envelope.ID)
		if err != nil {
			return nil, err
		}
		started, task, of = r.Started, node, screened{ref.ID, e.Task.Name, e.Task.Attempt}
		return r.Screening(e.Task)
	})
	if started == nil {
		return err
	}
	blob := payload.Seal(payload.RunFolder(ref.ID, started), run.Spell(task, output), started.ExpiresAt)
	if !payload.Inline(blob.Ref) { // saved here, so that it does not hold up the run's other commands
		if _, err := s.Payloads.Save(ctx, blob); err != nil {
			return err
		}
		blob = payload.Blob{Ref: blob.Ref}
	}
	var judgement *meshv1.Judgement // if there is none in time, it gets a commit of its own
	if screening != nil {
		screening.Output = &meshv1.Content{Ref: blob.Ref, Data: blob.Data}
		judging, cancel := context.WithTimeout(ctx, quickVerdict)
		defer cancel()
		judgement, _ = s.judgement(judging, ref, of, screening)
	}
	_, err = s.runs.Do(ctx, ref, func(tx *run.Tx) error { return tx.Submit(envelope.ID, blob, usage, judgement) })
	return err
}

func (s *server) failTask(ctx context.Context, caller *grant.Grant, request *remitv1.FailTaskRequest) (*remitv1.Task, error) {
	ref, name, err := locateOwn(caller, "FailTask", request.Id)
	if err != nil {
		return nil, err
	}
	task, err := s.change(ctx, caller, ref, name, func(tx *run.Tx) error { return tx.GiveUp(caller.ID, request.Reason) })
	return hideNextAttempt(caller, task), err
}

// hideNextAttempt keeps from an agent who has the task after it.
func hideNextAttempt(caller *grant.Grant, task *remitv1.Task) *remitv1.Task {
	if task != nil && task.Attempt != caller.Envelope.Attempt {
		task.Agent, task.Digest = "", ""
	}
	return task
}

func (s *server) delegate(ctx context.Context, caller *grant.Grant, request *remitv1.DelegateRequest) (*remitv1.Task, error) {
	ref, _, err := locateOwn(caller, "Delegate", request.Id)
	if err != nil {
		return nil, err
	}
	var name string
	_, err = s.runs.Do(ctx, ref, func(tx *run.Tx) error {
		child, err := tx.Delegate(caller.ID, request.Task)
		if err == nil {
			name = child.Name
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.showTask(ctx, caller, ref, name)
}
