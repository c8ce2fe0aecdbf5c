package flows

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/remitv1"
)

// largeBytes is where a spec or an input takes so much memory to check that only two are checked at once.
const largeBytes = 256 << 10

// Check is plan.Compile, in the namespace's turn.
func (r *Registry) Check(ctx context.Context, namespace string, spec *remitv1.FlowSpec) (*plan.Plan, error) {
	done, err := r.takeTurn(ctx, namespace, proto.Size(spec), true)
	if err != nil {
		return nil, err
	}
	defer done()
	return plan.CompileUntil(schema.For(ctx, namespace), spec)
}

// Input is Plan.Input, in the namespace's turn.
func (r *Registry) Input(ctx context.Context, namespace string, p *plan.Plan, input string) ([]byte, error) {
	text := p.Spec.InputSchema.GetText()
	if text != "" {
		ctx = schema.For(ctx, namespace)
	}
	done, err := r.takeTurn(ctx, namespace, len(text)+len(input), text != "")
	if err != nil {
		return nil, err
	}
	defer done()
	return p.Input(ctx, []byte(input))
}

// takeTurn waits for a core, and first for the memory of work that decodes its bytes.
func (r *Registry) takeTurn(ctx context.Context, namespace string, bytes int, decodes bool) (done func(), err error) {
	if !decodes || bytes <= largeBytes {
		return turns.Compute(ctx, bytes)
	}
	if err := r.large.Await(ctx, namespace); err != nil {
		return nil, err
	}
	computed, err := turns.Compute(ctx, bytes)
	if err != nil {
		r.large.Leave(namespace)
		return nil, err
	}
	return func() { computed(); r.large.Leave(namespace) }, nil
}
