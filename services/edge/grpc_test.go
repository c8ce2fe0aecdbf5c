package edge_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/pkg/remitv1"
)

func dialGRPC(t *testing.T, address, token string) (context.Context, *grpc.ClientConn) {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token), conn
}

func TestGRPCChecksRequestsAsRESTDoes(t *testing.T) {
	w := newWorld(t)
	seen := w.answer("RunFlow", &remitv1.Run{})
	ctx, conn := dialGRPC(t, w.edge.Addresses["grpc"], ada)
	tasks := remitv1.NewTaskServiceClient(conn)
	input := func(text string) *remitv1.RunRequest { return &remitv1.RunRequest{Input: &remitv1.Json{Text: text}} }
	if _, err := tasks.RunFlow(ctx, input(strings.ReplaceAll(exact, ":", " :\n"))); err != nil {
		t.Fatal(err)
	}
	wantMessage(t, <-seen, input(exact))

	unknown := &remitv1.RunRequest{}
	unknown.ProtoReflect().SetUnknown([]byte{0xf8, 0x01, 0x01})
	for _, c := range []struct {
		request *remitv1.RunRequest
		code    codes.Code
		want    string
	}{
		{input(`{"a":1,"a":2}`), codes.InvalidArgument, "input"},
		{&remitv1.RunRequest{Spec: &remitv1.FlowSpec{Tasks: []*remitv1.TaskSpec{{Input: &remitv1.Json{Text: "{"}}}}}, codes.InvalidArgument, "spec.tasks[0].input"},
		{unknown, codes.InvalidArgument, "unknown field number 31"},
		{input(strings.Repeat("[", 200) + strings.Repeat("]", 200)), codes.OutOfRange, "128"},
		{&remitv1.RunRequest{Spec: &remitv1.FlowSpec{Description: strings.Repeat("x", limit.SpecBytes)}}, codes.OutOfRange, "4 MiB"},
	} {
		if _, err := tasks.RunFlow(ctx, c.request); status.Code(err) != c.code || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %v and %s", err, c.code, c.want)
		}
	}
	if _, err := tasks.RunFlow(t.Context(), input("1")); status.Code(err) != codes.Unauthenticated {
		t.Errorf("with no token, got %v", err)
	}
}

func TestGRPCStreamsReflectsAndReportsHealth(t *testing.T) {
	g := newGateway(t)
	ctx, conn := dialGRPC(t, g.Addresses["grpc"], g.operator())
	g.do(g.operator(), "POST /channels", `{"name":"alerts"}`).want(t, 200)
	g.do(g.operator(), "POST /channels/alerts/publish", `{"payload":`+exact+`}`).want(t, 200)
	stream, err := remitv1.NewChannelServiceClient(conn).StreamChannel(ctx, &remitv1.StreamChannelRequest{Name: "alerts"})
	if err != nil {
		t.Fatal(err)
	}
	if message, err := stream.Recv(); message.GetPayload().GetText() != exact {
		t.Errorf("got %v, %v", message, err)
	}

	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "remit.v1.TaskService"})
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("got %v, %v", health, err)
	}
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}})
	listed, err := reflection.Recv()
	wantText(t, fmt.Sprint(listed, err), "remit.v1.TaskService", "remit.v1.AuditService")
}
