// Package verification judges artifacts, and says who may give a verdict. It
// keeps no state and writes nothing: execution records what it answers.
package verification

import (
	"context"
	"time"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/mesh"
	"github.com/remit/remit/internal/model"
	"github.com/remit/remit/internal/payload"
	"github.com/remit/remit/internal/service"
)

// modelDeadline covers a model's answer, and the retries before it.
const modelDeadline = 80 * time.Second

type server struct {
	*service.Deps
	model *model.Client
	// noModel says why model is nil.
	noModel error
}

// Run serves until ctx ends.
func Run(ctx context.Context, deps *service.Deps) error {
	s := &server{Deps: deps}
	s.model, s.noModel = model.New(deps.Config.Model)
	if err := deps.Follow(ctx); err != nil {
		return err
	}
	s.register()
	return deps.Serve(ctx)
}

func (s *server) register() {
	mesh.Handle(s.Server, mesh.Quick, s.screen)
	mesh.Handle(s.Server, mesh.Quick, s.checkValidator)
	mesh.Handle(s.Server, modelDeadline, s.askModel)
}

func (s *server) load(ctx context.Context, content *meshv1.Content) ([]byte, error) {
	if len(content.GetData()) > 0 || payload.Inline(content.GetRef()) {
		return content.GetData(), nil
	}
	return s.Payloads.Load(ctx, content.GetRef(), nil)
}
