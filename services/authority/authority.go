// Package authority decides who a token is, and where its requests may go. It
// alone holds the token key, and writes entities, tokens, revocations and channels.
// What to write is decided in internal/registry. The handlers here commit it, sign tokens and answer lists.
package authority

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/authority/internal/identity"
	"github.com/remit/remit/services/authority/internal/namespaces"
	"github.com/remit/remit/services/authority/internal/registry"
)

type server struct {
	*service.Deps
	registry     *registry.Registry
	keys         *keyring.Source
	recordedKeys recordedKeys
	namespaces   *namespaces.View
	// provider is nil unless OIDC is configured.
	provider *identity.Provider
	// applied is the last recorded mapping that the grants were checked against.
	applied atomic.Pointer[ledgerv1.GroupsMapped]
}

// Run serves one replica until ctx ends.
func Run(ctx context.Context, deps *service.Deps) error {
	keys, err := keyring.Open(deps.Config.Data, deps.Log)
	if err != nil {
		return err
	}
	s := &server{Deps: deps, keys: keys, registry: &registry.Registry{Grants: deps.Grants, NewID: ids.New, Actor: deps.Actor("")}}
	loops := []func(context.Context) error{s.recordKeyChanges}
	if deps.Config.OIDC.Issuer != "" {
		if s.provider, err = identity.New(deps.Config.OIDC, deps.Log); err != nil {
			return err
		}
		if s.registry.Configured, err = identity.NewMapping(deps.Config.OIDC); err != nil {
			return err
		}
		loops = append(loops, s.provider.FollowKeys)
	}
	s.namespaces = namespaces.New()
	snapshot.Keep(deps.Snapshot, "namespaces", s.namespaces)
	if err := deps.Follow(ctx, s.recordedKeys.apply); err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	stop, err := s.answerCallouts(ctx)
	if err != nil {
		return err
	}
	defer stop()

	deps.OnReload(s.prepareChannels)
	deps.OnReload(s.prepareGroups)
	s.register()
	return deps.Serve(ctx, loops...)
}

func (s *server) register() {
	service.Handle(s.Deps, remitv1.AuthorityService_CreateEntity_FullMethodName, mesh.Quick, s.createEntity)
	service.Handle(s.Deps, remitv1.AuthorityService_ListEntities_FullMethodName, mesh.Quick, s.listEntities)
	service.Handle(s.Deps, remitv1.AuthorityService_DeleteEntity_FullMethodName, mesh.Quick, s.deleteEntity)
	service.Handle(s.Deps, remitv1.AuthorityService_RotateEntity_FullMethodName, mesh.Quick, s.rotateEntity)
	service.Handle(s.Deps, remitv1.AuthorityService_UpdateEntity_FullMethodName, mesh.Quick, s.updateEntity)
	service.Handle(s.Deps, remitv1.AuthorityService_PutGroup_FullMethodName, mesh.Quick, s.putGroup)
	service.Handle(s.Deps, remitv1.AuthorityService_ListGroups_FullMethodName, mesh.Quick, s.listGroups)
	service.Handle(s.Deps, remitv1.AuthorityService_DeleteGroup_FullMethodName, mesh.Quick, s.deleteGroup)
	service.Handle(s.Deps, remitv1.AuthorityService_DeriveToken_FullMethodName, mesh.Quick, s.deriveToken)
	service.Handle(s.Deps, remitv1.AuthorityService_WhoAmI_FullMethodName, mesh.Quick, s.whoAmI)
	service.Handle(s.Deps, remitv1.AuthorityService_ListNamespaces_FullMethodName, mesh.Quick, s.listNamespaces)
	service.Handle(s.Deps, remitv1.AuthorityService_ListGrants_FullMethodName, mesh.Quick, s.listGrants)
	service.Handle(s.Deps, remitv1.AuthorityService_Revoke_FullMethodName, mesh.Quick, s.revoke)
	service.Handle(s.Deps, remitv1.AuthorityService_BlockPerson_FullMethodName, mesh.Quick, s.blockPerson)
	service.Handle(s.Deps, remitv1.AuthorityService_UnblockPerson_FullMethodName, mesh.Quick, s.unblockPerson)
	service.Handle(s.Deps, remitv1.AuthorityService_ListBlocks_FullMethodName, mesh.Quick, s.listBlocks)
	service.Handle(s.Deps, remitv1.ChannelService_CreateChannel_FullMethodName, mesh.Quick, s.createChannel)
	service.Handle(s.Deps, remitv1.ChannelService_ListChannels_FullMethodName, mesh.Quick, s.listChannels)

	mesh.Handle(s.Server, mesh.Quick, s.checkAndResolve)
	mesh.HandleSeveral(s.Server, s.mintDCT)
	mesh.Handle(s.Server, mesh.Quick, s.issueRDIDs)
}

// commit returns once a change is durable and in this replica's views. It gives the events that it stored.
func (s *server) commit(ctx context.Context, change *registry.Change) ([]*ledgerv1.Event, error) {
	var events []*ledgerv1.Event
	_, err := s.Ledger.Write(ctx, change.Namespace, ledger.AuthorityTopic, func() (_ ledger.Entry, err error) {
		events, err = eventsOf(ctx, change)
		return ledger.Entry{Events: events}, err
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// eventsOf decides a change at its turn.
func eventsOf(ctx context.Context, change *registry.Change) ([]*ledgerv1.Event, error) {
	if change.Requested {
		if err := service.Unchanged(ctx)(); err != nil {
			return nil, err
		}
	}
	return change.Events(time.Now())
}

// issue commits a change that makes or rotates a token, and signs the token.
func (s *server) issue(ctx context.Context, change *registry.Change) (*remitv1.Credential, error) {
	ring := s.keys.Ring()
	// Naming the key takes format 2. A lone key goes without saying, and a file with no changes may still be shared with older replicas.
	if keys := ring.Keys(); len(keys) > 1 && len(ring.Changes()) > 0 {
		change.Key = keys[len(keys)-1].ID
	}
	events, err := s.commit(ctx, change)
	if err != nil {
		return nil, err
	}
	generation := events[0].GetTokenRotated().GetGeneration() // zero for a new grant
	change.Credential.Token = ring.Sign(keyring.Claims{GrantID: change.Credential.GrantId, Epoch: s.Ledger.Epoch(), Generation: generation}).Reveal()
	return change.Credential, nil
}
