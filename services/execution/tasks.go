package execution

import (
	"cmp"
	"context"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// findTask gives a task on which the caller may use a method.
func findTask(caller *grant.Grant, method string, state *run.State, name string) (*run.Task, error) {
	t := state.Task(name)
	if t == nil {
		return nil, fault.ErrNotFound
	}
	return t, access.Decide(caller, method, state.TaskFacts(t)).Err()
}

func (s *server) getTask(ctx context.Context, caller *grant.Grant, request *remitv1.GetTaskRequest) (*remitv1.Task, error) {
	ref, name, err := locate(caller, request.Id)
	if err != nil {
		return nil, err
	}
	if request.Wait {
		s.await(ctx, ref, func(state *run.State) bool {
			t, err := findTask(caller, "GetTask", state, name)
			return err != nil || state.Finished(t)
		})
	}
	task, err := showInTurn(ctx, s, caller, ref, func(r *run.Reader) (*remitv1.Task, label.Set, error) {
		t, err := findTask(caller, "GetTask", r.State, name)
		if err == nil && request.GetHistory() {
			_, err = findHistory(caller, r.State, name)
		}
		if err != nil {
			return nil, nil, err
		}
		task, labels := r.ShowTaskAlone(t), label.Set(nil)
		if access.Allows(caller, "GetRun", r.Facts()) {
			task = r.ShowTask(t)
		}
		if request.GetHistory() {
			task.History, labels = showHistory(caller, r, t)
		}
		return task, r.TaskLabels(t).Union(labels), nil
	})
	if err == nil && request.GetInput() {
		task.Input, err = s.readInput(ctx, caller, ref, name)
	}
	return task, err
}

func (s *server) getArtifact(ctx context.Context, caller *grant.Grant, request *remitv1.GetArtifactRequest) (*remitv1.Artifact, error) {
	ref, name, err := locate(caller, request.Id)
	if err != nil {
		return nil, err
	}
	var output *ledgerv1.Payload
	var inline []byte
	var verified bool
	var labels label.Set
	sequence, err := s.runs.Do(ctx, ref, func(tx *run.Tx) error {
		t, err := findTask(caller, "GetArtifact", tx.State, name)
		if err == nil && request.Attempt > 0 {
			if err = access.Decide(caller, "GetArtifact", access.Attempts(tx.Facts())).Err(); err != nil {
				return err
			}
			delivery, err := tx.ReadDelivery(t, request.Attempt, caller.Actor())
			output, inline, labels, ref.Namespace = delivery.Output, tx.Inline(delivery.Output.GetDigest()), delivery.Labels, tx.Namespace
			return err
		}
		if err != nil || tx.Gone(t.Output, tx.Now) {
			return cmp.Or(err, fault.ErrNotFound)
		}
		if verified = t.Status == run.Completed; !verified && !access.Allows(caller, "GetArtifact", tx.Unverified(t)) {
			return fault.Conflict("NOT_VERIFIED", "the task has no verified artifact: it is %s", tx.ShowTaskAlone(t).State)
		}
		if output = t.Output; payload.Inline(output) {
			inline, _ = tx.Bytes(output) // only the store can fail
		}
		labels, ref.Namespace = tx.ArtifactLabels(t), tx.Namespace
		tx.NoteRead(t, caller.Actor())
		return nil
	})
	if err == nil {
		err = s.afterRead(ctx, caller, ref.Namespace, sequence, labels)
	}
	if err == nil {
		err = mesh.Reserve(ctx, int(output.GetSize()))
	}
	if err != nil {
		return nil, err
	}
	data, err := s.Payloads.Load(ctx, output, func([]byte) []byte { return inline })
	return &remitv1.Artifact{
		Output: &remitv1.Json{Text: string(data)}, Digest: payload.Digest(output.GetDigest()), Verified: verified, Labels: labels.Names(),
	}, err
}

func (s *server) verify(ctx context.Context, caller *grant.Grant, request *remitv1.VerifyRequest) (*remitv1.Task, error) {
	switch {
	case request.Passed == nil:
		return nil, fault.Invalid("passed", "is required")
	case request.Digest == "":
		return nil, fault.Invalid("digest", "is required: give the digest of the artifact that was judged")
	}
	ref, name, err := locate(caller, request.Id)
	if err != nil {
		return nil, err
	}
	verdict := run.Verdict{Task: name, Digest: request.Digest, By: caller.Actor(), Passed: *request.Passed, Reason: request.Reason}
	check, err := runner.See(ctx, s.runs, ref, func(r *run.Reader) (*meshv1.CheckValidatorRequest, error) {
		t, err := findTask(caller, "Verify", r.State, name)
		switch {
		case err != nil:
			return nil, err
		case !access.Allows(caller, "Verify", r.Unverified(t)):
			return nil, run.ErrNoVerdictWanted
		case request.Digest != payload.Digest(t.Output.Digest):
			return nil, run.ErrStaleDigest
		case cmp.Or(request.Attempt, t.Attempt) != t.Attempt, cmp.Or(request.Stage, t.OpenStage.Stage) != t.OpenStage.Stage:
			return nil, run.ErrNoVerdictWanted
		}
		verdict.Attempt, verdict.Stage = t.Attempt, t.OpenStage.Stage
		verdict.Labels, verdict.ByProxy = s.Labels.Of(caller, r.Namespace), !service.InPerson(ctx, caller)
		return &meshv1.CheckValidatorRequest{Namespace: r.Namespace, Pending: t.OpenStage, GrantId: caller.ID, Sequence: s.Ledger.Sequence()}, nil
	})
	if err != nil {
		return nil, err
	}
	if _, err := mesh.Call[meshv1.CheckValidatorResponse](ctx, s.Mesh, check); err != nil {
		return nil, err
	}
	return s.change(ctx, caller, ref, name, func(tx *run.Tx) error { return tx.Judge(verdict) })
}

// change commits a command, and shows its task as that left it.
func (s *server) change(ctx context.Context, caller *grant.Grant, ref runner.Ref, name string, decide func(*run.Tx) error) (*remitv1.Task, error) {
	if _, err := s.runs.Do(ctx, ref, decide); err != nil {
		return nil, err
	}
	return s.showTask(ctx, caller, ref, name)
}

// showTask follows a commit, which must be acknowledged even if the deadline has just passed.
// An envelope that the commit has retired can do nothing more, and so needs no label.
func (s *server) showTask(ctx context.Context, caller *grant.Grant, ref runner.Ref, name string) (*remitv1.Task, error) {
	return show(context.WithoutCancel(ctx), s, caller, ref, func(r *run.Reader) (*remitv1.Task, label.Set, error) {
		shown, labels := r.ShowTaskAlone(r.Task(name)), r.TaskLabels(r.Task(name))
		if caller.Envelope != nil && r.Envelope(caller.ID) == nil {
			return shown, nil, nil
		}
		return shown, labels, nil
	})
}
