package edge_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/admission"
	edgegrpc "github.com/remit/remit/services/edge/internal/transport/grpc"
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
	input := func(text string) *remitv1.RunRequest {
		return &remitv1.RunRequest{Input: &remitv1.Json{Text: text}, IdempotencyKey: "once"}
	}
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

func TestAStalledGRPCPeerIsDropped(t *testing.T) {
	w := newWorld(t)
	dropped := make(chan error, 1)
	w.answer("WhoAmI", &remitv1.Identity{})
	w.on("StreamEvents", func(_ context.Context, _ string, _ proto.Message, out *mesh.Outbox) (_ proto.Message, err error) {
		for err == nil {
			err = out.Send(&remitv1.Event{Message: strings.Repeat("x", 64<<10)})
		}
		dropped <- err
		return nil, err
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := edgegrpc.New(admission.New(t.Context(), w.mesh.Deps), nil, 500*time.Millisecond)
	go server.Serve(listener) //nolint:errcheck // stopped below
	defer server.Stop()
	ctx, conn := dialGRPC(t, listener.Addr().String(), ada)

	if _, err := remitv1.NewTaskServiceClient(conn).StreamEvents(ctx, &remitv1.StreamEventsRequest{}); err != nil { // and never read
		t.Fatal(err)
	}
	silent, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, remitv1.AuthorityService_WhoAmI_FullMethodName)
	if err != nil {
		t.Fatal(err)
	}
	if err := silent.RecvMsg(&remitv1.Identity{}); status.Code(err) != codes.Canceled {
		t.Errorf("a call with no request got %v", err)
	}
	if err := <-dropped; !errors.Is(err, context.Canceled) { // rather than abandoned, by the mesh's own timer
		t.Errorf("the unread stream ended with %v", err)
	}
}

func TestGRPCShedsNewRunsBeforeItChargesThem(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.InFlight, c.Limits.TokenRate = 2, seldom })
	started, _ := w.hang("RunFlow")
	w.answer("WhoAmI", &remitv1.Identity{})
	ctx, conn := dialGRPC(t, w.edge.Addresses["grpc"], ada)
	tasks := remitv1.NewTaskServiceClient(conn)
	go func() { _, _ = tasks.RunFlow(ctx, &remitv1.RunRequest{Flow: "slow"}) }()
	<-started
	_, err := tasks.RunFlow(ctx, &remitv1.RunRequest{Flow: "slow"})
	if client.Reason(err) != "UNAVAILABLE" || !strings.Contains(client.Message(err), "limits.in_flight") {
		t.Errorf("a new run got %v", err)
	}
	if _, err := tasks.GetRun(ctx, &remitv1.GetRunRequest{Id: "r"}); client.Reason(err) != "RATE_LIMITED" {
		t.Errorf("another request got %v", err)
	}
}
