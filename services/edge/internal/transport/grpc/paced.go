package grpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"
)

type cancelKey struct{}

// cancellable lets a handler end its own stream. Nothing else can wake a blocked
// RecvMsg or SendMsg, and only a tap can replace the context that they watch.
func cancellable(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, cancelKey{}, cancel), nil
}

// pacedStream drops a peer that stalls over one message, which would otherwise hold its slot for ever.
type pacedStream struct {
	grpc.ServerStream
	timeout time.Duration
}

func (s pacedStream) watch() *time.Timer {
	return time.AfterFunc(s.timeout, s.Context().Value(cancelKey{}).(context.CancelFunc))
}

func (s pacedStream) SendMsg(message any) error {
	defer s.watch().Stop()
	return s.ServerStream.SendMsg(message)
}
