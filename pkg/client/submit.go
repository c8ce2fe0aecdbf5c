package client

import (
	"cmp"
	"context"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/pkg/remitv1"
)

// submit sends a run with an idempotency key, so that it can send it again if the outcome is unknown. If the
// gateway cannot be reached or refuses the run, submit returns that error at once.
func (c *conn) submit(ctx context.Context, method string, request *remitv1.RunRequest, reply any, options []grpc.CallOption) error {
	madeKey := request.GetIdempotencyKey() == ""
	if madeKey { // on a copy, since the caller may use its request for another run
		request = cmp.Or(proto.CloneOf(request), &remitv1.RunRequest{})
		request.IdempotencyKey = ids.New("key")
	}
	var overHTTP atomic.Bool
	var overGRPC peer.Peer
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { overHTTP.Store(true) }})
	first := c.invoke(traced, method, request, reply, append([]grpc.CallOption{grpc.Peer(&overGRPC)}, options...))
	if madeKey && Reason(first) == fault.ReasonArchiveAway { // the gateway knows that a key of its own making is new
		request.IdempotencyKey = ""
		return c.invoke(ctx, method, request, reply, options)
	}
	broke := Reason(first) == "" && (overHTTP.Load() || overGRPC.Addr != nil)
	if status.Code(first) != codes.Unavailable || !broke && Metadata(first)[fault.KeyRunID] == "" {
		return first
	}
	var pause backoff.Backoff
	for start := time.Now(); time.Since(start) < maxRetryTime && pause.Wait(ctx) == nil; {
		if err := c.invoke(ctx, method, request, reply, options); status.Code(err) != codes.Unavailable && (err == nil || ctx.Err() == nil) {
			return err
		}
	}
	if !broke {
		return first
	}
	keyed, err := status.Convert(first).WithDetails(&errdetails.ErrorInfo{Metadata: map[string]string{fault.KeyIdempotencyKey: request.IdempotencyKey}})
	return cmp.Or(err, keyed.Err())
}
