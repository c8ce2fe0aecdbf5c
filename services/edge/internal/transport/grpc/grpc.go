// Package grpc serves the public API over gRPC, with reflection and health.
package grpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
)

const (
	// streamWorkers keep their grown stacks from one request to the next. Past them, each gets a new goroutine.
	streamWorkers = 256
	// Fixed flow-control windows save the pings that gRPC would send to size them. A stream's is all that
	// a request may send before it is admitted; gRPC widens it for a message that is being read.
	streamWindow, connectionWindow = admission.SmallBytes, 4 << 20
)

// New makes a server for every method. Its health is what ready says. A peer that takes longer than
// timeout over one message is dropped.
func New(control *admission.Controller, ready func() error, timeout time.Duration) *grpc.Server {
	server := grpc.NewServer(
		grpc.InTapHandle(shedding(control, cancellable)),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2("proto")}),
		grpc.MaxRecvMsgSize(limit.MessageBytes),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.MaxHeaderListSize(64<<10),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	// Unary methods are registered as streams too: the wire is the same, and
	// grpc then leaves the request unread until its token has resolved.
	services := map[string]*grpc.ServiceDesc{}
	for _, m := range api.Methods() {
		m = m.Undecoded()
		if services[m.Service()] == nil {
			services[m.Service()] = &grpc.ServiceDesc{ServiceName: m.Service(), Metadata: m.Desc.ParentFile().Path()}
		}
		service := services[m.Service()]
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName: m.Name, ServerStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error { return serve(control, m, pacedStream{stream, timeout}) },
		})
	}
	for _, service := range services {
		server.RegisterService(service, nil)
	}
	reflection.Register(server)
	grpc_health_v1.RegisterHealthServer(server, &health{ready: ready, services: services, stopping: control.Stopping()})
	return server
}

func serve(control *admission.Controller, m *api.Method, stream pacedStream) error {
	ctx := stream.Context()
	from := admission.Origin{Transport: "grpc", Bearer: admission.Bearer(first(ctx, "authorization")), Traceparent: first(ctx, telemetry.Header)}
	from.Namespace = first(ctx, "remit-namespace")
	if other, ok := peer.FromContext(ctx); ok {
		from.Peer = admission.Peer{Address: other.Addr.String(), Forwarded: metadata.ValueFromIncomingContext(ctx, "x-forwarded-for")}
	}
	return control.Admit(ctx, from, m, func(admitted *admission.Request) error {
		request := m.NewRequest()
		wire, err := stream.receive(m, admitted)
		if err == nil {
			err = decode(m, wire, request)
		}
		if err != nil {
			return err
		}
		if m.Streams() {
			return admitted.Stream(request, sink{stream})
		}
		reply := m.NewReply()
		if err := admitted.Invoke(request, reply); err != nil {
			return err
		}
		if stream.send(reply) != nil {
			return context.Canceled // the caller has gone
		}
		return nil
	})
}

func first(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

type sink struct{ stream pacedStream }

func (s sink) Accept() error { return s.stream.SendHeader(nil) }

func (s sink) Send(item proto.Message, _ bool) error { return s.stream.send(item) }
