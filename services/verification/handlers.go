package verification

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/internal/lang/screen"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/model"
	"github.com/remit/remit/services/verification/internal/judge"
)

func (s *server) screen(ctx context.Context, request *meshv1.ScreenRequest) (*meshv1.Judgement, error) {
	if gate := s.gates.of(request); gate != nil {
		if err := gate.Await(ctx, request.GetNamespace()); err != nil {
			return nil, err
		}
		defer gate.Leave(request.GetNamespace())
	}
	return screen.Screen(schema.For(ctx, request.GetNamespace()), request, func() ([]byte, error) {
		loading, cancel := context.WithTimeout(ctx, mesh.Quick)
		defer cancel()
		return s.load(loading, request.GetOutput())
	})
}

func (s *server) askModel(ctx context.Context, request *meshv1.AskModelRequest) (*meshv1.Judgement, error) {
	client, err := s.model()
	if err != nil {
		return nil, fault.Unavailable("%v", err)
	}
	artifact, err := s.load(ctx, request.GetOutput())
	if err != nil {
		return nil, err
	}
	question, err := judge.Question(request.GetVerificationPrompt(), request.GetContextPrompt(), artifact)
	if err != nil {
		return nil, err
	}
	question.Deadline = time.Now().Add(max(shortestRetry, time.Duration(min(request.GetRetrySecs(), modelDeadline.Seconds()))*time.Second))
	switch reply, err := client.Complete(ctx, question); {
	case err == nil:
		return judge.Verdict(reply), nil
	case ctx.Err() != nil:
		return nil, fault.Unavailable("the model did not answer in time")
	case request.GetRetrySecs() == 0 && !errors.Is(err, model.ErrRefused): // an older caller would read Unjudged as a rejection
		return nil, fault.Unavailable("%v", err)
	default: // only the model's own words count against an artifact
		return &meshv1.Judgement{Unjudged: !errors.Is(err, model.ErrRefused), Reason: err.Error(), Usage: reply.Usage}, nil
	}
}

func (s *server) checkValidator(ctx context.Context, request *meshv1.CheckValidatorRequest) (*meshv1.CheckValidatorResponse, error) {
	if err := s.Ledger.Await(ctx, request.GetSequence()); err != nil {
		return nil, err
	}
	validator := s.Grants.Resolve(request.GetGrantId(), time.Now())
	if validator == nil {
		return nil, fault.ErrNotFound
	}
	decision := access.Decide(validator, "Verify", access.Verdict{Namespace: request.GetNamespace(), Stage: request.GetPending()})
	switch name := validator.Holder().GetName(); decision.Rule { // it is named, so the task is no secret
	case access.RuleOwnWork:
		return nil, fault.Conflict("OWN_WORK", "%s produced this artifact, or was delegated part of it, and so cannot judge it", name)
	case access.RuleSubmitter:
		return nil, fault.Conflict("NOT_INDEPENDENT", "%s submitted this run, and the stage is independent, so someone else must judge it", name)
	}
	return &meshv1.CheckValidatorResponse{}, decision.Err()
}
