package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/pkg/remitv1"
)

// CreateChannel adds a named channel.
func (r *Registry) CreateChannel(caller *grant.Grant, request *remitv1.CreateChannelRequest) (*Change, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	err = cmp.Or(err, ids.CheckName("name", request.Name), access.Decide(caller, "CreateChannel", access.Channel(request.Name)).Err())
	if err != nil {
		return nil, err
	}
	exists := fault.Conflict("CHANNEL_EXISTS", "a channel named %s exists already", request.Name)
	return byCaller(caller, namespace, r.addChannel(namespace, request.Name, exists)), nil
}

// ConfigureChannel adds a channel that the config names, unless it exists.
func (r *Registry) ConfigureChannel(namespace, name string) (*Change, error) {
	namespace, err := grant.ParseNamespace(namespace)
	return r.byAuthority(namespace, r.addChannel(namespace, name, nil)), cmp.Or(err, ids.CheckName("name", name))
}

func (r *Registry) addChannel(namespace, name string, ifExists error) decision {
	return func(time.Time) ([]*ledgerv1.Event, error) {
		if r.Grants.HasChannel(namespace, name) {
			return nil, ifExists
		}
		return []*ledgerv1.Event{{Body: &ledgerv1.Event_ChannelCreated{ChannelCreated: &ledgerv1.ChannelCreated{Name: name}}}}, nil
	}
}

// IssueRDIDs records an RDID for each of these permissions that a holder holds, unless it has one, for as many as it may still have recorded.
// None may be listed twice. It gives nil if there is nothing to record.
func (r *Registry) IssueRDIDs(holder *grant.Grant, permissions []string) *Change {
	lacks := func(permission string) bool {
		return holder.RDID(permission) == "" && holder.InScope(permission) && holder.Retains(permission)
	}
	if !slices.ContainsFunc(permissions, lacks) {
		return nil
	}
	return byHolder(holder, namespaceOf(holder), func(time.Time) (events []*ledgerv1.Event, _ error) {
		left := holder.RDIDsLeft()
		for _, permission := range permissions {
			if len(events) < left && lacks(permission) {
				issued := &ledgerv1.RdidIssued{Rdid: r.NewID("rdid"), GrantId: holder.ID, Channel: permission}
				events = append(events, &ledgerv1.Event{Body: &ledgerv1.Event_RdidIssued{RdidIssued: issued}})
			}
		}
		return events, nil
	})
}
