package execution

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/model"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/flows"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

type submitter = func(context.Context, *grant.Grant, *remitv1.RunRequest) (*remitv1.Run, error)

func waiting(submit submitter) submitter {
	return func(ctx context.Context, caller *grant.Grant, request *remitv1.RunRequest) (*remitv1.Run, error) {
		request.Wait = true
		return submit(ctx, caller, request)
	}
}

func (s *server) runTask(ctx context.Context, caller *grant.Grant, request *remitv1.RunRequest) (*remitv1.Run, error) {
	if request.Task == nil {
		return nil, fault.Invalid("task", "is required")
	}
	return s.runFlow(ctx, caller, request)
}

func (s *server) runFlow(ctx context.Context, caller *grant.Grant, request *remitv1.RunRequest) (*remitv1.Run, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	request.IdempotencyKey = cmp.Or(request.IdempotencyKey, ids.New("key")) // an older edge sends none
	ref := runner.Ref{Namespace: namespace, ID: ids.Run(caller.Entity.Id, namespace, request.IdempotencyKey)}
	digest, err := requestDigest(request)
	if err != nil {
		return nil, err
	}
	if !request.Wait { // a wait may be cut short, but this answer is all that tells of the run
		var release func()
		ctx, release = throughShutdown(ctx)
		defer release()
	}
	submission, err := s.check(ctx, caller, ref, request)
	if request.Task != nil && fault.Reason(err) == fault.ReasonInvalid {
		err = unwrapTask(err)
	}
	var shown *remitv1.Run
	if submission.RequestDigest = digest; err == nil {
		err = s.start(ctx, ref, submission)
	} else if s.started(ctx, ref, digest) {
		err = nil // a repeat still gets its run, though the flow has changed since
	} else { // the error may quote a stored flow
		return nil, cmp.Or(s.LabelReader(ctx, caller, namespace, submission.SpecLabels), err)
	}
	if full, refused := errors.AsType[runner.Full](err); refused {
		if !s.started(ctx, ref, digest) {
			return nil, full.Refusal()
		}
		err = nil
	}
	if err == nil {
		shown, err = s.showSubmitted(ctx, caller, ref, request.Wait, submission.Plan)
	}
	if request.Task != nil {
		for _, warning := range shown.GetWarnings() {
			warning.Field = loneField(warning.Field)
		}
	}
	return shown, fault.MayHaveStarted(err, ref.ID, request.IdempotencyKey)
}

// showSubmitted answers the request that started a run or a retry, or a repeat of that request.
func (s *server) showSubmitted(ctx context.Context, caller *grant.Grant, ref runner.Ref, wait bool, p *plan.Plan) (*remitv1.Run, error) {
	shown, err := s.showRun(ctx, caller, ref, wait, func(facts access.Run) error {
		if !access.Allows(caller, "GetRun", facts) { // another of the entity's tokens submitted it
			return run.ErrKeyReused
		}
		return nil
	})
	if err == nil {
		shown.Warnings = s.flows.Warnings(caller, ref.Namespace, p)
	}
	return shown, err
}

// throughShutdown ends when the caller leaves or loses its authority, but is given time when the service drains.
func throughShutdown(ctx context.Context) (context.Context, func()) {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		cause := context.Cause(ctx)
		if fault.Reason(cause) == fault.ReasonUnavailable {
			_ = backoff.Sleep(lasting, mesh.Quick)
		}
		cancel(cause)
	})
	return lasting, func() { forget(); cancel(nil) }
}

// requestDigest covers the key, which the ledger does not hold, so testing a guess at an expired input takes the key too.
func requestDigest(r *remitv1.RunRequest) ([]byte, error) {
	data, err := flows.Encode(&remitv1.RunRequest{
		Flow: r.Flow, Version: r.Version, Spec: r.Spec, Task: r.Task, Input: r.Input, IdempotencyKey: r.IdempotencyKey,
	})
	sum := sha256.Sum256(data)
	return sum[:], err
}

func (s *server) started(ctx context.Context, ref runner.Ref, digest []byte) bool {
	same, _ := runner.See(ctx, s.runs, ref, func(r *run.Reader) (bool, error) { return r.CheckRepeat(digest) == nil, nil })
	return same
}

// check refuses whatever is wrong with a request, before anything starts.
func (s *server) check(ctx context.Context, caller *grant.Grant, ref runner.Ref, request *remitv1.RunRequest) (submission run.Submission, err error) {
	now, full := time.Now(), s.runs.CheckRoom(ref.Namespace)
	switch {
	case count(request.Flow != "", request.Spec != nil, request.Task != nil) != 1:
		err = fault.Invalid("flow", "give exactly one of flow, spec and task")
	case s.runs.Running(ref.Namespace) >= s.Config.Limits.Runs:
		err = fault.Unavailable("the namespace has %d runs in progress, which is its limits.runs; try again", s.Config.Limits.Runs)
	case full != nil:
		err = full
	case request.Flow != "":
		submission, err = s.registered(ctx, caller, ref, request)
	default:
		submission, err = s.inline(ctx, caller, ref, request, now)
		submission.SpecLabels = s.carried(caller, ref.Namespace)
	}
	if err != nil {
		return submission, err
	}
	input, err := s.flows.Input(ctx, ref.Namespace, submission.Plan, request.Input.GetText())
	if err := cmp.Or(submission.Plan.Authorize(caller), s.flows.CheckLabels(ref.Namespace, submission.Plan), err); err != nil {
		return submission, err
	}
	if task, needed := submission.Plan.NeedsModel(); needed && s.Current().Model.BaseURL == "" {
		return submission, fault.Invalid("", "task %q needs a model, but %v", task, model.ErrUnconfigured)
	}
	if submission.Labels = s.carried(caller, ref.Namespace); len(submission.Labels.Union(submission.SpecLabels)) > limit.Labels {
		return submission, fault.TooLarge("the token and the flow have more labels than the limit of %d", limit.Labels)
	}
	submission.Submitter, submission.Owners = caller.Actor(), caller.Lineage()
	submission.UnderRetention = s.Config.Retention.Payloads() > 0
	submission.Input = payload.Seal(s.folder(ref, submission.Expires, now), input, submission.Expires)
	return submission, nil
}

func (s *server) registered(ctx context.Context, caller *grant.Grant, ref runner.Ref, request *remitv1.RunRequest) (run.Submission, error) {
	if err := access.Decide(caller, "RunFlow", access.Flow(request.Flow)).Err(); err != nil {
		return run.Submission{}, err
	}
	version := s.flows.Find(ref.Namespace, request.Flow, request.Version)
	if version == nil {
		return run.Submission{}, fault.ErrNotFound
	}
	p, err := s.flows.Compile(ctx, ref.Namespace, version.Spec, version.Inline)
	if err != nil {
		return run.Submission{}, err
	}
	return run.Submission{Plan: p, Version: version.Version, Spec: version.Blob(), SpecLabels: version.Labels, Expires: expiry(p)}, nil
}

func (s *server) inline(ctx context.Context, caller *grant.Grant, ref runner.Ref, request *remitv1.RunRequest, now time.Time) (run.Submission, error) {
	if err := access.Decide(caller, "RunFlow", access.Spec{}).Err(); err != nil {
		return run.Submission{}, err
	}
	if request.Version != 0 {
		return run.Submission{}, fault.Invalid("version", "is only for a registered flow")
	}
	spec := request.Spec
	if spec == nil {
		spec = plan.Single(request.Task)
	}
	p, err := s.flows.Check(ctx, ref.Namespace, spec)
	if err == nil {
		err = p.CheckInline()
	}
	if err != nil {
		return run.Submission{}, err
	}
	data, err := flows.Encode(spec)
	expires := expiry(p)
	blob := payload.Seal(s.folder(ref, expires, now), data, expires)
	ledger.MarkSpec(blob.Ref, spec)
	return run.Submission{Plan: p, Spec: blob, Expires: expires}, err
}

// unwrapTask names the fields of a lone task as its request does, and not as the flow around it does.
func unwrapTask(err error) error {
	violations := fault.ViolationsOf(err)
	for i, v := range violations {
		violations[i].Field = loneField(v.Field)
	}
	return fault.Violations(violations...)
}

func loneField(field string) string {
	if rest, ok := strings.CutPrefix(field, "tasks[0]"); ok {
		return "task" + rest
	}
	return field
}

// folder gives that of a run which is submitted now. It settles whether the run's payloads are retained, and for how long.
func (s *server) folder(ref runner.Ref, expires *timestamppb.Timestamp, now time.Time) string {
	if period := s.Config.Retention.Payloads(); period > 0 && expires == nil {
		return payload.Retain(period, ref.Namespace, ref.ID, now).Folder()
	}
	return ref.ID
}

func expiry(p *plan.Plan) *timestamppb.Timestamp {
	if p.Spec.ExpireSecs == 0 {
		return nil
	}
	return timestamppb.New(time.Now().Add(time.Duration(p.Spec.ExpireSecs * float64(time.Second))))
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
