package a2a

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
)

// exchange answers one request, as the library's a2asrv.RequestHandler.
type exchange struct {
	noPush
	admission *admission.Controller
	caller    *admission.Caller
	site      site
	// sent has the request's data parts as they were written, since the library rounds their numbers.
	sent struct {
		Method string
		Params struct {
			Message struct {
				Parts []struct{ Data json.RawMessage }
			}
		}
	}
	// contextID is the one that the client chose, if any. Nothing stores it.
	contextID string
	// called is set once a call has been admitted.
	called bool
	// artifactBytes is the size of the artifacts in the reply so far.
	artifactBytes int
}

// call makes a unary call as the caller.
func call[Reply proto.Message](ctx context.Context, x *exchange, method string, request proto.Message) (Reply, error) {
	reply, err := x.send(ctx, method, request, nil)
	typed, _ := reply.(Reply)
	return typed, err
}

// send takes a call through admission. Each is charged to the caller's rate. An operation's first call may be refused
// for that, and its later ones wait, or one that needs more calls than a burst allows could never finish.
func (x *exchange) send(ctx context.Context, method string, request proto.Message, sink admission.Sink) (reply proto.Message, err error) {
	waits := x.called
	x.called = true
	err = backoff.Persist(ctx, func(err error) bool { return waits && fault.Reason(err) == fault.ReasonRateLimited }, func() (err error) {
		reply, err = x.admission.Call(ctx, x.caller.Origin, api.Lookup(method), admission.Given(request), sink)
		return err
	})
	return reply, err
}

// refusal gives an error as A2A has it, with the gateway's own message, reason and metadata.
func refusal(err error) error {
	if _, ours := errors.AsType[*a2a.Error](err); ours || err == nil {
		return err
	}
	switch fault.Code(err) {
	case codes.NotFound:
		return refuseAs(a2a.ErrTaskNotFound, err)
	case codes.InvalidArgument, codes.OutOfRange:
		return refuseAs(a2a.ErrInvalidParams, err)
	case codes.Unauthenticated:
		return refuseAs(a2a.ErrUnauthenticated, err)
	case codes.PermissionDenied:
		return refuseAs(a2a.ErrUnauthorized, err)
	case codes.Internal, codes.DataLoss:
		return refuseAs(a2a.ErrInternalError, err)
	default:
		return refuseAs(a2a.ErrServerError, err)
	}
}

func refuseAs(kind, err error) error {
	status, metadata := fault.Status(err), map[string]string{"remit_reason": fault.Reason(err)}
	for _, detail := range status.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			for key, value := range info.Metadata {
				metadata[key] = value
			}
		}
	}
	return a2a.NewError(kind, status.Message()).WithErrorInfoMeta(metadata)
}
