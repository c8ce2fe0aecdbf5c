// Package verification judges artifacts, and says who may give a verdict. It
// keeps no state and writes nothing: execution records what it answers.
package verification

import (
	"cmp"
	"context"
	"time"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/model"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/payload"
)

const (
	// modelTimeoutSecs stands in for model.timeout_secs, as no attempt's deadline bounds a verdict.
	modelTimeoutSecs = 300
	// shortestRetry lets a task with a short timeout_secs outlast a limit on requests a minute.
	shortestRetry = 80 * time.Second
	// modelDeadline is only a backstop: the request and the config bound a verdict.
	modelDeadline = 24 * time.Hour
)

type server struct {
	*service.Deps
	gates gates
}

// Run serves until ctx ends.
func Run(ctx context.Context, deps *service.Deps) error {
	s := &server{Deps: deps, gates: newGates()}
	if err := deps.Follow(ctx); err != nil {
		return err
	}
	s.register()
	return deps.Serve(ctx)
}

// model gives a client for the model in force.
func (s *server) model() (*model.Client, error) {
	settings := s.Current().Model
	settings.TimeoutSecs = cmp.Or(settings.TimeoutSecs, modelTimeoutSecs)
	return model.New(settings)
}

func (s *server) register() {
	mesh.Handle(s.Server, mesh.NoDeadline, s.screen) // its cost limits bound it, and its caller ends it
	mesh.Handle(s.Server, mesh.Quick, s.checkValidator)
	mesh.Handle(s.Server, modelDeadline, s.askModel)
}

func (s *server) load(ctx context.Context, content *meshv1.Content) ([]byte, error) {
	if len(content.GetData()) > 0 || payload.Inline(content.GetRef()) {
		return content.GetData(), nil
	}
	return s.Payloads.Load(ctx, content.GetRef(), nil)
}
