package execution

import (
	"context"
	"errors"
	"testing"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/testkit/servicetest"
)

func TestAVerdictHoldsATurnWhileTheModelIsAsked(t *testing.T) {
	m, s, other := servicetest.New(t), &server{asking: turns.NewPool(1)}, turns.Holder{Namespace: "other"}
	m.Start(mesh.Verification, func(ctx context.Context, deps *service.Deps) error {
		s.Deps = deps
		mesh.Handle(deps.Server, mesh.Quick, func(context.Context, *meshv1.AskModelRequest) (*meshv1.Judgement, error) {
			return &meshv1.Judgement{Passed: !s.asking.Take(other, 1)}, nil
		})
		return errors.Join(deps.Follow(ctx), deps.Serve(ctx))
	})
	if !must(s.askInTurn(t.Context(), "default", &meshv1.AskModelRequest{})).Passed {
		t.Fatal("the model was asked without a turn")
	}
	if !s.asking.Take(other, 1) {
		t.Error("the turn was not given back")
	}
}
