package service

import (
	"context"
	"errors"
	"path"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
)

// Handle registers a unary method of the public API. The handler runs once the views have reached the sequence at which
// the token was resolved, and only if the caller's grant is still live and may use the method. Unless deadline is
// mesh.Quick, the handler's ctx ends when the token stops resolving.
func Handle[T any, Req mesh.Message[T], Reply proto.Message](
	deps *Deps, fullMethod string, deadline time.Duration, handle func(context.Context, *grant.Grant, Req) (Reply, error),
) {
	add(deps, fullMethod, deadline, func(ctx context.Context, caller *grant.Grant, request Req, _ *mesh.Outbox) (proto.Message, error) {
		return handle(ctx, caller, request)
	})
}

// Stream registers a streaming method of the public API, as Handle does. The
// handler refuses by returning before it calls Open or Send on the outbox.
func Stream[T any, Req mesh.Message[T]](deps *Deps, fullMethod string, handle func(context.Context, *grant.Grant, Req, *mesh.Outbox) error) {
	StreamWithin(deps, fullMethod, mesh.NoDeadline, handle)
}

// StreamWithin is Stream for a stream that ends by itself within a deadline. Shutdown waits for such a stream.
func StreamWithin[T any, Req mesh.Message[T]](
	deps *Deps, fullMethod string, deadline time.Duration, handle func(context.Context, *grant.Grant, Req, *mesh.Outbox) error,
) {
	add(deps, fullMethod, deadline, func(ctx context.Context, caller *grant.Grant, request Req, out *mesh.Outbox) (proto.Message, error) {
		return nil, handle(ctx, caller, request, out)
	})
}

func add[T any, Req mesh.Message[T]](
	deps *Deps, fullMethod string, deadline time.Duration, handle func(context.Context, *grant.Grant, Req, *mesh.Outbox) (proto.Message, error),
) {
	method := path.Base(fullMethod)
	deps.Server.Add(mesh.PublicSubject(deps.name, method), deadline, func(ctx context.Context, call mesh.Request) (_ proto.Message, err error) {
		if err := deps.Ledger.Await(ctx, call.Caller.GetSequence()); err != nil {
			return nil, err
		}
		caller := deps.Grants.Resolve(call.Caller.GetGrantId(), time.Now())
		if caller == nil {
			return nil, fault.ErrUnauthenticated
		}
		token := presented{caller: caller, generation: call.Caller.Generation, narrowings: caller.Narrowings()}
		if err := token.check(); err != nil {
			return nil, err
		}
		defer func() { deps.NoteRefusal(ctx, caller, method, err) }()
		if err := access.Decide(caller, method, access.Any{}).Err(); err != nil {
			return nil, err
		}
		if token.lasting = access.Lasting(method); token.lasting { // only now, so that a stranger still gets 404
			if err := token.check(); err != nil {
				return nil, err
			}
		}
		ctx = context.WithValue(ctx, presentedKey{}, token)
		if deadline != mesh.Quick {
			end := func() { call.Outbox.Cancel(fault.ErrUnauthenticated) }
			defer caller.WatchToken(token.generation, end)()
			defer token.watchScope(method, call.Outbox)()
			if until := call.Caller.ValidUntil; until != nil {
				defer time.AfterFunc(time.Until(until.AsTime()), end).Stop()
			}
		}
		if until := call.Caller.ValidUntil; until != nil {
			ctx = context.WithValue(ctx, validUntilKey{}, until.AsTime())
		}
		if choices := call.Caller.Namespaces; choices != nil {
			ctx = context.WithValue(ctx, choicesKey{}, choices)
		}
		if call.Caller.NewKey {
			ctx = context.WithValue(ctx, keyUnusedKey{}, call.Caller.Sequence)
		}
		if call.Caller.OverMcp {
			ctx = context.WithValue(ctx, overMCPKey{}, true)
		}
		request := Req(new(T))
		if err := proto.Unmarshal(call.Body, request); err != nil {
			return nil, err
		}
		call.Body = nil // or a long call would keep this copy too
		run, began := runIn(request.ProtoReflect()), time.Now()
		reply, err := handle(ctx, caller, request, call.Outbox)
		return reply, deps.alike(ctx, run, began, err)
	})
}

// holder says whose share a public call takes. Grants that this replica has yet to see count as one holder.
func (d *Deps) holder(caller *meshv1.Caller) turns.Holder {
	g := d.Grants.Find(caller.GrantId)
	if g == nil {
		return turns.Holder{}
	}
	return turns.Holder{Namespace: g.Namespace, Member: g.Entity.GetId()}
}

// NoteRefusal logs and traces which grant and rule refused a caller, if err is a refusal. The caller is not told.
func (d *Deps) NoteRefusal(ctx context.Context, caller *grant.Grant, method string, err error) {
	if refusal, refused := errors.AsType[access.Refusal](err); refused {
		trace.SpanFromContext(ctx).SetAttributes(
			attribute.String("remit.refused_by", refusal.Grant), attribute.String("remit.rule", string(refusal.Rule)))
		d.Log.DebugContext(ctx, "a request was refused", "method", method, "caller", caller.ID, "refused_by", refusal.Grant, "rule", refusal.Rule)
	}
}

type validUntilKey struct{}

// ValidUntil gives a handler the time at which the caller's credential expires, if that is before its grant does, or else zero.
func ValidUntil(ctx context.Context) time.Time {
	until, _ := ctx.Value(validUntilKey{}).(time.Time)
	return grant.Earliest(until, graceUntil(ctx))
}

type keyUnusedKey struct{}

// KeyUnused gives a ledger sequence up to which the request's idempotency key is known not to have been used, or 0.
func KeyUnused(ctx context.Context) uint64 {
	sequence, _ := ctx.Value(keyUnusedKey{}).(uint64)
	return sequence
}

type choicesKey struct{}

// Choices gives WhoAmI's handler the namespaces that the caller's credential may choose, if it is an identity provider's.
func Choices(ctx context.Context) []string {
	choices, _ := ctx.Value(choicesKey{}).([]string)
	return choices
}
