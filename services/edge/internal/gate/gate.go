// Package gate is the one path below all transports. In order, a request
//
//  1. is charged to its token and its entity, if the token has been seen to resolve;
//  2. takes a place among the work in flight;
//  3. is resolved by authority, the only source of its address;
//  4. is read and checked;
//  5. is forwarded, for as long as its handler takes.
//
// Whatever ends as "not found" is held back until the same moment.
package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/fault"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/mesh"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/services/edge/internal/api"
)

const (
	// bearerBytes leaves room for an OIDC token with many groups.
	bearerBytes = 32 << 10
	// lastingFactor is how many streams and waits may be open for each ordinary place.
	lastingFactor = 32
	// leastPlaces keeps a small in_flight from starving revocations and streams.
	leastPlaces = 256
)

// ErrStopping ends the streams and waits of an edge that is shutting down.
var ErrStopping = fault.Unavailable("the gateway is restarting; try again")

// Gate admits requests to the mesh.
type Gate struct {
	mesh     *mesh.Conn
	log      *slog.Logger
	stopping context.Context
	rates    *rates
	// Each kind of work has places of its own, so that none can crowd out another.
	ordinary, urgent, lasting *places
}

// New makes a gate. Once stopping ends, so do its streams and waits.
func New(stopping context.Context, conn *mesh.Conn, limits config.Limits, log *slog.Logger) *Gate {
	return &Gate{
		mesh: conn, log: log, stopping: stopping, rates: newRates(limits),
		ordinary: newPlaces(limits.InFlight),
		urgent:   newPlaces(max(limits.InFlight, leastPlaces)),
		lasting:  newPlaces(max(limits.InFlight, leastPlaces) * lastingFactor),
	}
}

// Origin is who sends a request, and how.
type Origin struct {
	Transport   string
	Bearer      string
	Traceparent string
}

// Bearer takes the token from an Authorization header. Any other scheme gives "".
func Bearer(authorization string) string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Enter runs serve if the request is admitted. Its error is fit to show to the caller.
func (g *Gate) Enter(ctx context.Context, from Origin, m *api.Method, serve func(*Pass) error) (err error) {
	start := time.Now()
	ctx, span := telemetry.Start(telemetry.Continue(ctx, from.Traceparent), mesh.Edge+"/"+m.Name,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attribute.String("remit.transport", from.Transport)))
	pass := &Pass{ctx: ctx, gate: g, method: m}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		pass.place.leave()
		err = g.present(ctx, start, err)
		telemetry.End(span, err)
	}()
	if err := g.admit(pass, from.Bearer); err != nil {
		return err
	}
	return serve(pass)
}

func (g *Gate) admit(pass *Pass, bearer string) error {
	if bearer == "" || len(bearer) > bearerBytes || !utf8.ValidString(bearer) {
		return fault.ErrUnauthenticated
	}
	key, urgent := keyOf(bearer), isUrgent(pass.method)
	known := g.rates.find(key)
	if known != nil {
		if err := known.charge(time.Now(), urgent); err != nil {
			return err
		}
	}
	if err := g.seat(pass, known, urgent); err != nil {
		return err
	}
	resolution, err := mesh.Call[meshv1.Resolution](pass.ctx, g.mesh, &meshv1.APIToken{Bearer: bearer, Method: pass.method.Name})
	if err != nil {
		if errors.Is(err, fault.ErrUnauthenticated) {
			g.rates.forget(key) // or a dead token could go on spending its entity's allowance
		}
		return err
	}
	if known == nil {
		known = g.rates.learn(key, resolution.EntityId)
		if err := known.charge(time.Now(), urgent); err != nil {
			return err
		}
		if err := g.seat(pass, known, urgent); err != nil {
			return err
		}
	}
	if resolution.Subject == "" {
		return fault.ErrNotFound
	}
	pass.resolution = resolution
	return nil
}

// seat gives a request its place. Tokens not yet seen to resolve count as one holder.
func (g *Gate) seat(pass *Pass, token *allowance, urgent bool) error {
	among, holder := g.ordinary, ""
	switch {
	case urgent && token != nil:
		among, holder = g.urgent, token.key // not the entity, whose other tokens may be the flood
	case urgent:
		among = g.urgent
	case token != nil:
		holder = token.entityID
	}
	return pass.place.move(among, holder)
}

// isUrgent picks the methods that stop a flood, and so must get through one.
func isUrgent(m *api.Method) bool {
	return m.Name == "Revoke" || m.Name == "DeleteEntity" || m.Name == "CancelRun"
}

// present turns an outcome into what the caller may see, and when.
func (g *Gate) present(ctx context.Context, start time.Time, err error) error {
	if err == nil {
		return nil
	}
	switch _, worded := errors.AsType[*fault.Error](err); {
	case fault.Code(err) == codes.NotFound:
		return NotFound(ctx, start)
	case !worded && fault.Code(err) == codes.Internal:
		g.log.ErrorContext(ctx, "a request failed", "error", err)
	}
	return fault.FromStatus(fault.Status(err))
}

// Probe reports whether authority answers, by offering it a token that cannot resolve.
func (g *Gate) Probe(ctx context.Context) error {
	_, err := mesh.Call[meshv1.Resolution](ctx, g.mesh, &meshv1.APIToken{Method: "WhoAmI"})
	if errors.Is(err, fault.ErrUnauthenticated) {
		return nil
	}
	return errors.New("authority does not answer")
}

// Stopping ends when the edge begins to shut down.
func (g *Gate) Stopping() context.Context { return g.stopping }
