package execution

import (
	"context"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// show is the one way to give a caller a part of a run: it labels the caller first.
func show[T any](ctx context.Context, s *server, caller *grant.Grant, ref runner.Ref, look func(*run.Reader) (*T, label.Set, error)) (*T, error) {
	var labels label.Set
	shown, err := runner.See(ctx, s.runs, ref, func(r *run.Reader) (shown *T, err error) {
		shown, labels, err = look(r)
		ref.Namespace = r.Namespace
		return shown, err
	})
	if err == nil {
		err = s.LabelReader(ctx, caller, ref.Namespace, labels)
	}
	if err != nil {
		return nil, err
	}
	return shown, nil
}

// showInTurn is show for a read, which can wait for room if its reply is large.
func showInTurn[T any, Reply mesh.Message[T]](
	ctx context.Context, s *server, caller *grant.Grant, ref runner.Ref, look func(*run.Reader) (*T, label.Set, error),
) (Reply, error) {
	return mesh.ReadInTurn(ctx, func() (Reply, error) { return show(ctx, s, caller, ref, look) })
}

// carried gives the labels of what a caller writes.
func (s *server) carried(caller *grant.Grant, namespace string) label.Set {
	return s.Labels.Of(caller, namespace).Via(caller.ID)
}
