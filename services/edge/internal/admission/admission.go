// Package admission is the one path that requests take from every transport. In order, a request
//
//  1. is charged to its token and its entity, if the token has been seen to resolve;
//  2. takes a slot among the work in flight;
//  3. is resolved by authority, the only source of its address;
//  4. is read and checked, if there is room for its bytes;
//  5. is forwarded, for as long as its handler takes.
//
// Every "not found" is answered after the same delay, so that timing cannot tell missing from forbidden.
//
// A transport needs only Call, or CallJSON if it names methods in text. One that must know its caller
// before any method is named begins with Authenticate.
package admission

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/platform/refusals"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/services/edge/internal/api"
)

const (
	// longLivedFactor is how many streams and waits may be open for each ordinary slot.
	longLivedFactor = 32
	// connectionFactor is the same for WebSocket connections and MCP sessions.
	connectionFactor = 8
	// minSlots keeps a small in_flight from starving revocations and streams.
	minSlots = 256
)

// ErrStopping ends the streams and waits of an edge that is shutting down.
var ErrStopping = fault.Unavailable("the gateway is restarting; try again")

// Controller admits requests, and forwards them to the services.
type Controller struct {
	mesh     *mesh.Conn
	server   *mesh.Server
	log      *slog.Logger
	metrics  *metrics.Set
	stopping context.Context
	rates    *rates
	refusals *refusals.Log
	proxies  config.Networks
	// Each class of request has slots of its own, so that none can crowd out another.
	ordinary, urgent, adminsUrgent, submissions, authentications, longLived, connections *turns.Pool
	// bytes has a slot for each byte of the large requests in flight.
	bytes *turns.Pool
}

// New makes a controller. Its streams and waits end when stopping does.
func New(stopping context.Context, deps *service.Deps) *Controller {
	limits := deps.Config.Limits
	n := max(limits.InFlight, minSlots)
	refused := refusals.New(deps.Log)
	context.AfterFunc(stopping, refused.Flush)
	return &Controller{
		refusals: refused, proxies: deps.Config.Edge.TrustedProxies,
		mesh: deps.Mesh, server: deps.Server, log: deps.Log, metrics: deps.Metrics, stopping: stopping, rates: newRates(limits),
		ordinary:        turns.NewPool(limits.InFlight),
		submissions:     turns.NewPool((limits.InFlight + 1) / 2),
		urgent:          turns.NewPool(n),
		adminsUrgent:    turns.NewPool(n),
		authentications: turns.NewPool(n),
		longLived:       turns.NewPool(n * longLivedFactor),
		connections:     turns.NewPool(n * connectionFactor),
		bytes:           turns.NewPool(limits.InFlightMiB << 20),
	}
}

// MCP and A2A are the transports on which a model chooses the requests, and reads the replies.
const MCP, A2A = "mcp", "a2a"

// Origin is who sends a request, and how.
type Origin struct {
	Transport   string
	Bearer      string
	Traceparent string
	// Namespace is the one that the request chose, or "".
	Namespace string
	Peer      Peer
	// Resource is the MCP endpoint's own URL, which an identity provider's token may have as its audience.
	Resource string

	authentication *authentication // set by Authenticate
}

// Bearer takes the token from an Authorization header. Any other scheme gives "".
func Bearer(authorization string) string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Admit runs serve if the request is admitted. Its error is fit to show to the caller.
func (c *Controller) Admit(ctx context.Context, from Origin, m *api.Method, serve func(*Request) error) error {
	return c.handle(ctx, from, m.Name, &Request{control: c, method: m, class: c.classOf(m)}, func(r *Request) error {
		if r.resolution.Subject == "" {
			return fault.ErrNotFound
		}
		return serve(r)
	})
}

func (c *Controller) handle(ctx context.Context, from Origin, name string, r *Request, serve func(*Request) error) (err error) {
	start := time.Now()
	ctx, span := telemetry.Start(telemetry.Continue(ctx, from.Traceparent), mesh.Edge+"/"+name,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attribute.String("remit.transport", from.Transport)))
	r.ctx, r.chosen = ctx, from.Namespace
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		r.slot.release()
		r.reservation.release()
		r.releaseReply()
		err = c.present(ctx, start, err)
		telemetry.End(span, err)
		c.metrics.Request(from.Transport, name, err)
		c.log.LogAttrs(ctx, slog.LevelDebug, "a request ended", slog.String("transport", from.Transport), slog.String("method", name),
			slog.String("reason", fault.Reason(err)), slog.Duration("took", time.Since(start)))
	}()
	if err := c.resolve(r, from); err != nil {
		if from.Bearer != "" && fault.Code(err) == codes.Unauthenticated { // with none, a client is asking how to sign in
			c.refusals.Note(ctx, from.Peer.source(c.proxies), from.Transport, err)
		}
		return err
	}
	if r.reservation.bytes == 0 { // or it has taken over that of its authentication
		r.reservation = reservation{class: c.bytes, holder: entity(r.resolution)}
	}
	r.ctx = c.mesh.Cores.For(r.ctx, r.resolution.Namespace)
	return serve(r)
}

// present turns an error into what the caller may see, and delays a "not found".
func (c *Controller) present(ctx context.Context, start time.Time, err error) error {
	if err == nil {
		return nil
	}
	switch _, isFault := errors.AsType[*fault.Error](err); {
	case fault.Code(err) == codes.NotFound:
		return NotFound(ctx, start)
	case !isFault && fault.Code(err) == codes.Internal:
		c.log.ErrorContext(ctx, "a request failed", "error", err)
	}
	return fault.Shown(err)
}

// Probe reports whether authority answers, by sending it an empty token.
func (c *Controller) Probe(ctx context.Context) error {
	_, err := mesh.Call[meshv1.Resolution](ctx, c.mesh, &meshv1.APIToken{Method: "WhoAmI"})
	if errors.Is(err, fault.ErrUnauthenticated) {
		return nil
	}
	return errors.New("authority does not answer")
}

// Stopping ends when the edge begins to shut down.
func (c *Controller) Stopping() context.Context { return c.stopping }
