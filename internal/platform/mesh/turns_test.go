package mesh_test

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/mesh"
)

func TestALargeReplyArrivesWhileOtherWorkHasTheTurn(t *testing.T) {
	conn := serve(t, echo)
	ctx, cancel := context.WithTimeout(conn.Cores.For(t.Context(), "red"), mesh.Quick)
	defer cancel()
	for range turns.HalfOfCores() {
		_, _ = turns.Compute(ctx, largeBytes)
	}
	request, reply := wrapperspb.String(strings.Repeat("x", largeBytes)), &wrapperspb.StringValue{}
	if err := conn.Invoke(ctx, subject, red, request, reply); err != nil || !strings.Contains(reply.Value, request.Value) {
		t.Errorf("got %d bytes, %v", len(reply.Value), err)
	}
}
