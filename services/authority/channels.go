package authority

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/pkg/remitv1"
)

func (s *server) createChannel(ctx context.Context, caller *grant.Grant, request *remitv1.CreateChannelRequest) (*remitv1.Channel, error) {
	change, err := s.registry.CreateChannel(caller, request)
	if err != nil {
		return nil, err
	}
	if _, err := s.commit(ctx, change); err != nil {
		return nil, err
	}
	channels, err := s.describeChannels(ctx, caller, grant.Channel{Namespace: change.Namespace, Name: request.Name})
	if err != nil {
		return nil, err
	}
	return channels[0], nil
}

func (s *server) listChannels(ctx context.Context, caller *grant.Grant, request *remitv1.ListChannelsRequest) (*remitv1.ListChannelsResponse, error) {
	listing, err := access.List(caller, request)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(s.Grants.Channels(listing.Has), func(c grant.Channel) bool {
		return !access.Allows(caller, "ListChannels", access.Channel(c.Name))
	})
	found, next, err := page.Cut(request, found, func(c grant.Channel) string { return listing.Key(c.Namespace, c.Name) })
	if err != nil {
		return nil, err
	}
	channels, err := s.describeChannels(ctx, caller, found...)
	if err != nil {
		return nil, err
	}
	return &remitv1.ListChannelsResponse{Channels: channels, NextPageToken: next}, nil
}

func (s *server) describeChannels(ctx context.Context, caller *grant.Grant, found ...grant.Channel) ([]*remitv1.Channel, error) {
	var permissions []string
	for _, c := range found {
		permissions = append(permissions, grant.PublishPermission(c.Name), grant.SubscribePermission(c.Name))
	}
	rdids, err := s.rdids(ctx, caller, permissions)
	if err != nil {
		return nil, err
	}
	channels := make([]*remitv1.Channel, len(found))
	for i, c := range found {
		channels[i] = &remitv1.Channel{
			Name: c.Name, Namespace: c.Namespace,
			PublishRdid: rdids[grant.PublishPermission(c.Name)], SubscribeRdid: rdids[grant.SubscribePermission(c.Name)],
		}
	}
	return channels, nil
}

func (s *server) issueRDIDs(ctx context.Context, request *meshv1.IssueRdidsRequest) (*meshv1.IssueRdidsResponse, error) {
	// The service that asks may have seen more of the ledger than this replica.
	if _, err := s.Ledger.Sync(ctx); err != nil {
		return nil, err
	}
	holder := s.Grants.Resolve(request.GrantId, time.Now())
	if holder == nil {
		return nil, fault.ErrUnauthenticated
	}
	rdids, err := s.rdids(ctx, holder, request.Channels)
	return &meshv1.IssueRdidsResponse{Rdids: rdids}, err
}

// rdids gives a holder's RDID for each of these permissions that it holds, and records those that are new.
func (s *server) rdids(ctx context.Context, holder *grant.Grant, permissions []string) (map[string]string, error) {
	permissions = slices.Compact(slices.Sorted(slices.Values(permissions)))
	if change := s.registry.IssueRDIDs(holder, permissions); change != nil {
		if _, err := s.commit(ctx, change); err != nil {
			return nil, err
		}
	}
	rdids := map[string]string{}
	for _, permission := range permissions {
		if rdid := holder.RDID(permission); rdid != "" && holder.InScope(permission) && holder.Retains(permission) {
			rdids[permission] = rdid
		}
	}
	return rdids, nil
}
