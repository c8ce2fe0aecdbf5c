package flows

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/pkg/remitv1"
)

// largeBytes is where a spec or an input takes so much time and memory to check that namespaces take turns.
const largeBytes = 256 << 10

// Check is plan.Compile, in the namespace's turn.
func (r *Registry) Check(ctx context.Context, namespace string, spec *remitv1.FlowSpec) (*plan.Plan, error) {
	if proto.Size(spec) > largeBytes {
		if err := r.large.Await(ctx, namespace); err != nil {
			return nil, err
		}
		defer r.large.Leave(namespace)
	}
	return plan.Compile(spec)
}

// Input is Plan.Input, in the namespace's turn.
func (r *Registry) Input(ctx context.Context, namespace string, p *plan.Plan, input string) ([]byte, error) {
	if schema := p.Spec.InputSchema.GetText(); schema != "" && len(schema)+len(input) > largeBytes {
		if err := r.large.Await(ctx, namespace); err != nil {
			return nil, err
		}
		defer r.large.Leave(namespace)
	}
	return p.Input(ctx, []byte(input))
}
