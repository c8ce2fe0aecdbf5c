package tools

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/connections"
)

const (
	// connectWithin leaves time for several requests to a provider.
	connectWithin = time.Minute
	// codeBytes bounds a provider's code, which may be a JWT.
	codeBytes = 16 << 10
)

var errNotInPerson = fault.Conflict("IN_PERSON_ONLY", "only a person connects an account, with their own token and not a derived one")

// target gives what a person asks to connect.
func (b *Bridge) target(ctx context.Context, caller *grant.Grant, requested, name string) (t connections.Target, err error) {
	if t.Namespace, err = access.Namespace(caller, requested); err != nil {
		return t, err
	}
	if !service.InPerson(ctx, caller) {
		return t, errNotInPerson
	}
	b.catchUp(ctx)
	switch s := named(b.personal(t.Namespace), name); {
	case s == nil:
		return t, fault.ErrNotFound
	case s.link() == nil:
		return t, fault.Unavailable("this replica is not configured with %s; try again", name)
	default:
		t.Person, t.Server, t.Settings, t.Allowed = caller, name, s.link().settings, service.Unchanged(ctx)
	}
	return t, nil
}

// personal gives a namespace's servers that take each person's own account.
func (b *Bridge) personal(namespace string) []*server {
	return slices.DeleteFunc(b.catalog.all(), func(s *server) bool { return s.binding == "" || !s.serves(namespace) })
}

func (b *Bridge) beginConnection(ctx context.Context, caller *grant.Grant, request *remitv1.BeginConnectionRequest) (*remitv1.BeginConnectionResponse, error) {
	t, err := b.target(ctx, caller, request.Namespace, request.Server)
	switch {
	case err != nil:
		return nil, err
	case request.LoopbackPort > math.MaxUint16:
		return nil, fault.Invalid("loopback_port", "must be at most %d", math.MaxUint16)
	case b.deps.PublicURL() == "":
		return nil, fault.New(codes.FailedPrecondition, "CONNECTION_FAILED", "the gateway's operator must set public_url, to which providers send people back")
	}
	// Each server has its own redirect URI, since an answer with no iss shows in no other way whose provider sent it (RFC 9700, 4.4.2).
	return b.connections.Begin(ctx, t, b.deps.PublicURL()+"/ui/callback/"+url.PathEscape(t.Server), request.LoopbackPort)
}

func (b *Bridge) finishConnection(ctx context.Context, caller *grant.Grant, request *remitv1.FinishConnectionRequest) (*remitv1.FinishConnectionResponse, error) {
	t, err := b.target(ctx, caller, request.Namespace, request.Server)
	if err != nil {
		return nil, err
	}
	if request.Code == "" || len(request.Code) > codeBytes {
		return nil, fault.Invalid("code", "must be the provider's code, of at most %d KiB", codeBytes>>10)
	}
	c, lasting, err := b.connections.Finish(ctx, t, request)
	if err != nil {
		return nil, err
	}
	reply := &remitv1.FinishConnectionResponse{Connection: b.showConnection(c)}
	if !lasting {
		reply.Warnings = append(reply.Warnings, "the provider gave no refresh token, so the connection ends when its access token expires")
	}
	if err := b.pinFirstConnected(ctx, caller, t.Namespace, t.Server); err != nil {
		reply.Warnings = append(reply.Warnings, fmt.Sprintf("its tools cannot be called yet: %v", err))
	}
	return reply, nil
}

func (b *Bridge) listConnections(ctx context.Context, caller *grant.Grant, request *remitv1.ListConnectionsRequest) (*remitv1.ListConnectionsResponse, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	b.catchUp(ctx)
	var all []*remitv1.Connection
	me := caller.Entity.GetId()
	for _, c := range b.connections.In(namespace) {
		facts := access.Connection{Namespace: namespace, Person: c.PersonID}
		if (request.All || c.PersonID == me) && access.Allows(caller, "ListConnections", facts) {
			shown := b.showConnection(c)
			shown.Methods = access.Usable(caller, facts, "EndConnection")
			all = append(all, shown)
		}
	}
	for _, s := range b.personal(namespace) {
		if caller.Entity.GetKind() == grant.Human && b.connections.Of(me, namespace, s.Name) == nil {
			all = append(all, &remitv1.Connection{Server: s.Name, Person: caller.Holder().GetName(), Namespace: namespace, State: "missing"})
		}
	}
	key := func(c *remitv1.Connection) string { return c.Server + "\x00" + c.Person + "\x00" + c.Id }
	slices.SortFunc(all, func(a, b *remitv1.Connection) int { return strings.Compare(key(a), key(b)) })
	reply := &remitv1.ListConnectionsResponse{}
	reply.Connections, reply.NextPageToken, err = page.Cut(request, all, key)
	return reply, err
}

func (b *Bridge) endConnection(ctx context.Context, caller *grant.Grant, request *remitv1.EndConnectionRequest) (*remitv1.Connection, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	c := b.connections.Of(caller.Entity.GetId(), namespace, request.Server)
	if request.Person != "" {
		c = b.connectionOf(request.Person, namespace, request.Server)
	}
	if c == nil {
		return nil, fault.ErrNotFound
	}
	if err := access.Decide(caller, "EndConnection", access.Connection{Namespace: namespace, Person: c.PersonID}).Err(); err != nil {
		return nil, err
	}
	if err := b.connections.End(ctx, c, caller); err != nil {
		return nil, err
	}
	return &remitv1.Connection{Server: c.Server, Person: b.nameOf(c), Namespace: namespace, State: "missing"}, nil
}

// connectionOf goes by the name that a list shows.
func (b *Bridge) connectionOf(person, namespace, server string) *connections.Connection {
	for _, c := range b.connections.In(namespace) {
		if c.Server == server && strings.EqualFold(b.nameOf(c), person) {
			return c
		}
	}
	return nil
}

func (b *Bridge) nameOf(c *connections.Connection) string {
	if g := b.deps.Grants.Standing(c.PersonID, c.Namespace).Grant; g != nil {
		return g.Holder().GetName()
	}
	return c.Person
}

func (b *Bridge) showConnection(c *connections.Connection) *remitv1.Connection {
	shown := &remitv1.Connection{
		Id: c.ID, Server: c.Server, Person: b.nameOf(c), Namespace: c.Namespace, State: "connected", Scopes: c.Scopes, ConnectedAt: timestamppb.New(c.At),
	}
	if s := named(b.personal(c.Namespace), c.Server); s == nil || s.binding != c.Binding {
		shown.State = "outdated"
	}
	return shown
}
