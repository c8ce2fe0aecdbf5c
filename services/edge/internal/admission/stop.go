package admission

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/api"
)

var (
	errToolCutShort   = fault.OutcomeUnknown("the tool may or may not have acted: the gateway stopped during the call")
	errToolUnanswered = fault.OutcomeUnknown("the tool may or may not have acted: the replica that had the call did not answer")
)

// beginWait moves the request to a long-lived slot, and gives a context that ends when the edge begins
// to stop. For a tool call, the edge waits for the call instead.
func (r *Request) beginWait() (context.Context, func(), error) {
	if err := r.slot.take(r.control.longLived, entity(r.resolution)); err != nil {
		return nil, nil, err
	}
	if callsTool(r.method) {
		return r.control.server.DelayStop(r.ctx, errToolCutShort)
	}
	ctx, cancel := context.WithCancelCause(r.ctx)
	forget := context.AfterFunc(r.control.stopping, func() { cancel(ErrStopping) })
	return ctx, func() { forget(); cancel(nil) }, nil
}

// markUnknownOutcome reports an unanswered tool call as one that may have been sent, so that the caller does not just retry it.
func (r *Request) markUnknownOutcome(err error) error {
	if callsTool(r.method) && mesh.Unanswered(err) {
		return errToolUnanswered
	}
	return err
}

// submit gives every submission an idempotency key. The key fixes the run's id, so the edge can tell the
// caller which run may have started even if execution never answers.
func (r *Request) submit(ctx context.Context, request *remitv1.RunRequest, forward func() error) error {
	if request.IdempotencyKey == "" {
		r.resolution = proto.CloneOf(r.resolution) // other requests may share it
		request.IdempotencyKey, r.resolution.Caller.NewKey = ids.New("key"), true
	}
	err := forward()
	if !mesh.Unanswered(err) && ctx.Err() == nil {
		return err
	}
	namespace := cmp.Or(strings.ToLower(request.Namespace), r.resolution.Namespace)
	return fault.MayHaveStarted(err, ids.Run(r.resolution.EntityId, namespace, request.IdempotencyKey), request.IdempotencyKey)
}

func callsTool(m *api.Method) bool { return m.Name == "CallTool" || m.Name == "StreamToolCall" }
