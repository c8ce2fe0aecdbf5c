package mesh_test

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
)

func TestASpanIsNotNamedForItsKey(t *testing.T) {
	otel.SetTracerProvider(sdk.NewTracerProvider())
	t.Cleanup(func() { otel.SetTracerProvider(noop.NewTracerProvider()) })
	keyed := mesh.KeyedSubject(&meshv1.ProposeRequest{}, "a key")
	conn := serve(t, echo, func(s *mesh.Server) {
		s.Add(keyed, mesh.NoDeadline, func(ctx context.Context, _ mesh.Request) (proto.Message, error) {
			return wrapperspb.String(trace.SpanFromContext(ctx).(sdk.ReadOnlySpan).Name()), nil
		})
	})
	ctx, span := telemetry.Start(t.Context(), "caller")
	defer span.End()
	name := &wrapperspb.StringValue{}
	if err := conn.Invoke(ctx, keyed, nil, &meshv1.ProposeRequest{}, name); err != nil || name.Value != "test/Propose" {
		t.Errorf("the span is %q: %v", name.Value, err)
	}
}
