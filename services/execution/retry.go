package execution

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

func (s *server) retryRun(ctx context.Context, caller *grant.Grant, request *remitv1.RetryRunRequest) (*remitv1.Run, error) {
	old, err := s.retriable(ctx, caller, request.Id)
	if err != nil {
		return nil, err
	}
	if !request.Wait {
		var release func()
		ctx, release = throughShutdown(ctx)
		defer release()
	}
	ref := runner.Ref{Namespace: old.Namespace, ID: ids.Retry(old.ID)}
	key := cmp.Or(request.IdempotencyKey, ids.New("key"))
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %t %s", caller.Entity.Id, request.RepeatCalls, key))

	var submission run.Submission
	_, err = runner.See(ctx, s.runs, ref, func(*run.Reader) (any, error) { return nil, nil })
	switch {
	case err == nil && (request.DryRun || !s.started(ctx, ref, digest[:])):
		return nil, fault.AlreadyRetried(ref.ID)
	case errors.Is(err, fault.ErrNotFound):
		var takeover *run.Takeover
		if submission, takeover, err = s.checkRetry(ctx, caller, old, ref, request); err != nil {
			return nil, err
		}
		if request.DryRun {
			return takeover.Show(submission.Retry), nil
		}
		submission.RequestDigest = digest[:]
		err = s.start(ctx, ref, submission)
		if full, refused := errors.AsType[runner.Full](err); refused {
			return nil, full.Refusal()
		}
	}
	var shown *remitv1.Run
	if err == nil {
		shown, err = s.showSubmitted(ctx, caller, ref, request.Wait, submission.Plan)
	}
	if errors.Is(err, run.ErrKeyReused) {
		return nil, fault.AlreadyRetried(ref.ID)
	}
	return shown, fault.MayHaveStarted(err, ref.ID, key)
}

// retriable finds a run that the caller may read, and that has failed or been cancelled.
func (s *server) retriable(ctx context.Context, caller *grant.Grant, id string) (runner.Ref, error) {
	ref, task, err := locate(caller, id)
	if err != nil || task != "" {
		return ref, fault.ErrNotFound
	}
	return runner.See(ctx, s.runs, ref, func(r *run.Reader) (runner.Ref, error) {
		return runner.Ref{Namespace: r.Namespace, ID: r.ID}, cmp.Or(access.Decide(caller, "RetryRun", r.Facts()).Err(), r.CheckRetriable(r.Now))
	})
}

// checkRetry refuses whatever is wrong with a retry, before anything starts.
func (s *server) checkRetry(
	ctx context.Context, caller *grant.Grant, of, ref runner.Ref, request *remitv1.RetryRunRequest,
) (submission run.Submission, takeover *run.Takeover, err error) {
	old, err := s.runs.Source(ctx, of, 0)
	if err != nil {
		return submission, nil, err
	}
	source := old
	if earlier := old.StillCopying(); earlier != nil { // so nothing ran in it
		if source, err = s.runs.Source(ctx, runner.Ref{Namespace: of.Namespace, ID: earlier.Source}, 0); err == nil {
			err = source.CheckRetriable(time.Now())
		}
		if err != nil {
			return submission, nil, err
		}
	}
	if submission, err = s.resubmit(ctx, caller, old, ref); err != nil {
		return submission, nil, err
	}
	if takeover, err = source.Takeover(submission.Plan, request.RepeatCalls); err == nil {
		err = takeover.Retrying(old.State, &submission, request.RepeatCalls)
	}
	if err == nil && !request.RepeatCalls && !request.DryRun {
		err = takeover.CheckNothingRepeats()
	}
	return submission, takeover, err
}

// resubmit checks the request that would start a run again, as if the caller had sent it.
func (s *server) resubmit(ctx context.Context, caller *grant.Grant, old *run.Source, ref runner.Ref) (run.Submission, error) {
	started := old.Started
	input, err := old.Load(started.Input)
	request := &remitv1.RunRequest{Input: &remitv1.Json{Text: string(input)}}
	if started.Version > 0 {
		request.Flow, request.Version = started.Flow, started.Version
	} else if err == nil {
		request.Spec, err = s.flows.Spec(ctx, started.Spec, old.Inline)
	}
	if errors.Is(err, fault.ErrNotFound) {
		err = run.ErrPayloadsGone
	}
	if err != nil {
		return run.Submission{}, err
	}
	submission, err := s.check(ctx, caller, ref, request)
	if err != nil { // it may quote the spec
		return submission, cmp.Or(s.LabelReader(ctx, caller, ref.Namespace, started.SpecLabels), err)
	}
	if expires := started.ExpiresAt; expires != nil { // no copy outlasts its original
		submission.Expires, submission.Input = expires, payload.Seal(ref.ID, submission.Input.Data, expires)
		if request.Spec != nil {
			submission.Spec = payload.Seal(ref.ID, submission.Spec.Data, expires)
			ledger.MarkSpec(submission.Spec.Ref, request.Spec)
		}
	}
	return submission, nil
}
