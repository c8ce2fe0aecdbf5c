package service

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/mesh"
)

// overMCPKey marks a handler's request that came over MCP or A2A, where a model chose it and reads the reply.
type overMCPKey struct{}

// InPerson reports whether a person made a handler's request: with their own token, not a derived one, and outside MCP.
func InPerson(ctx context.Context, caller *grant.Grant) bool {
	return caller.Kind == grant.KindEntity && caller.Entity.GetKind() == grant.Human && ctx.Value(overMCPKey{}) == nil
}

// LabelReader gives a caller the labels of what it is about to be shown, unless it reads in person. If it fails, nothing may be shown.
// It costs a commit only for a label that the caller lacks.
func (d *Deps) LabelReader(ctx context.Context, reader *grant.Grant, namespace string, labels label.Set) error {
	if len(labels) == 0 || InPerson(ctx, reader) {
		return nil
	}
	carried := d.Labels.Shown(reader, namespace)
	if labels = labels.Without(carried.Names()); len(labels) == 0 {
		return nil
	}
	if len(carried)+len(labels) > limit.Labels {
		return fault.TooLarge("reading this would give the token more labels than the limit of %d; use another, or unlabel it", limit.Labels)
	}
	ctx, cancel := context.WithTimeout(ctx, mesh.Quick)
	defer cancel()
	request := &meshv1.LabelGrantRequest{GrantId: reader.ID, Namespace: namespace, Labels: labels, Sequence: d.Ledger.Sequence()}
	committed, err := mesh.Call[meshv1.Committed](ctx, d.Mesh, request)
	if err != nil {
		return err
	}
	if err := d.Ledger.Await(ctx, committed.Sequence); err != nil || reader.Live(time.Now()) {
		return err
	}
	return fault.ErrUnauthenticated // it may have ended before the commit, and then a grant that continues it has no label
}
