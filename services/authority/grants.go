package authority

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/authority/internal/registry"
)

func (s *server) deriveToken(ctx context.Context, caller *grant.Grant, request *remitv1.DeriveTokenRequest) (*remitv1.Credential, error) {
	change, err := s.registry.Derive(caller, request, time.Now(), service.ValidUntil(ctx))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(request.Scope.GetActions(), access.LastingAction) {
		ctx = service.Lasting(ctx) // the new token would be in no grace period
	}
	s.passLabels(caller, change)
	if old := change.Continued; old != nil {
		// They are recorded again, since another replica may have forgotten a token that has expired.
		change.Labels = change.Labels.Union(s.Labels.Shown(old, change.Namespace).Via(old.ID))
	}
	return s.issue(ctx, change)
}

func (s *server) revoke(ctx context.Context, caller *grant.Grant, request *remitv1.RevokeRequest) (*remitv1.Revocation, error) {
	change, err := s.registry.Revoke(caller, request, time.Now())
	if err != nil {
		return nil, err
	}
	_, err = s.commit(ctx, change)
	return change.Revocation, err
}

func (s *server) listGrants(ctx context.Context, caller *grant.Grant, request *remitv1.ListGrantsRequest) (*remitv1.ListGrantsResponse, error) {
	listing, err := access.List(caller, request)
	if err != nil {
		return nil, err
	}
	namespace, now := listing.Namespace, time.Now()
	listable := func(g *grant.Grant) bool { return access.Allows(caller, "ListGrants", access.Grant{Grant: g}) }
	wanted := func(g *grant.Grant) bool {
		if g.IsAuditor() { // which is in no namespace
			return listing.All || caller.IsAuditor()
		}
		return listing.All || g.Sees(namespace)
	}
	if request.Under != "" {
		if top := s.Grants.Resolve(request.Under, now); top == nil || !listable(top) {
			return nil, fault.ErrNotFound
		}
		// What is under the operator may be in any namespace.
		wanted = func(g *grant.Grant) bool {
			return g.Under(request.Under) && (request.Namespace == "" || g.Namespace == namespace)
		}
	}
	visible := slices.DeleteFunc(s.Grants.Grants(now), func(g *grant.Grant) bool { return !wanted(g) || !listable(g) })
	found, next, err := page.Cut(request, visible, func(g *grant.Grant) string { return g.ID })
	if err != nil {
		return nil, err
	}
	if err := s.labelByScopes(ctx, caller, found); err != nil {
		return nil, err
	}
	reply := &remitv1.ListGrantsResponse{NextPageToken: next}
	for _, g := range found {
		reply.Grants = append(reply.Grants, s.describe(caller, g, namespace))
	}
	return reply, nil
}

func (s *server) describe(caller, g *grant.Grant, namespace string) *remitv1.Grant {
	described := &remitv1.Grant{
		Id: g.ID, Kind: g.Kind, Holder: g.Holder().Name, Namespace: g.ShownNamespace(),
		Scope: g.Scope(), ExpiresAt: registry.Expiry(g.Expires), Rdids: g.RDIDs(), Flow: g.Flow,
		RegisteredBy: g.MadeBy, CreatedAt: timestamppb.New(g.MadeAt),
	}
	if !g.IsOperator() { // which is permanent
		described.Methods = access.Usable(caller, access.Grant{Grant: g}, "Revoke")
	}
	if g.IsOperator() && !caller.IsOperator() {
		described.Rdids = nil // they name every namespace's channels and tools
	}
	if !g.IsOperator() { // which has labels in each namespace
		namespace = g.Namespace
	}
	if g.IsAuditor() {
		described.Labels = s.Labels.Anywhere(g).Names()
	} else if g.Kind != grant.KindRun {
		described.Labels = s.Labels.Of(g, namespace).Names()
	}
	if g.Parent != nil {
		described.ParentId = g.Parent.ID
	}
	if g.Envelope != nil {
		described.TaskId = g.Envelope.TaskID
		if g.Envelope.Winner != nil {
			described.WinnerId = g.Envelope.Winner.ID
		}
	}
	return described
}
