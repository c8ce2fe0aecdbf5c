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
	"github.com/remit/remit/services/execution/internal/hosted"
)

func TestAVerdictHoldsATurnAndRoomWhileTheModelIsAsked(t *testing.T) {
	m, s, other := servicetest.New(t), &server{asking: turns.NewPool(1), hosted: &hosted.Agents{ModelRoom: hosted.NewRoom()}}, turns.Holder{Namespace: "other"}
	m.Start(mesh.Verification, func(ctx context.Context, deps *service.Deps) error {
		s.Deps = deps
		mesh.Handle(deps.Server, mesh.Quick, func(context.Context, *meshv1.AskModelRequest) (*meshv1.Judgement, error) {
			return &meshv1.Judgement{Passed: !s.asking.Take(other, 1)}, nil
		})
		return errors.Join(deps.Follow(ctx), deps.Serve(ctx))
	})
	impatient, leave := context.WithCancel(t.Context())
	leave()
	const allRoom = 48 << 20
	hasRoom := func() bool { _, err := s.hosted.ModelRoom.Enter(impatient, other, allRoom); return err == nil }
	load := func() *meshv1.AskModelRequest {
		if s.asking.Take(other, 1) || hasRoom() {
			t.Fatal("the question was loaded without a turn, or without room")
		}
		return &meshv1.AskModelRequest{}
	}
	if !must(s.askInTurn(t.Context(), "default", allRoom, load)).Passed {
		t.Fatal("the model was asked without a turn")
	}
	if !s.asking.Take(other, 1) || !hasRoom() {
		t.Error("the turn or the room was not given back")
	}
}
