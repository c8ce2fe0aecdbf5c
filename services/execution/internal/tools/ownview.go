package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
)

// A personal server may show each person other tools, so the catalog has only its pins. A call checks its
// pin against its own session's list. Only an admin's list is ever pinned, and only by that admin.

// listWithin is how long an admin waits for their own session's list.
const listWithin = 5 * time.Second

var errNoPins = errors.New("none is pinned in this namespace until an admin of it connects their own account")

// ownView gives what a personal server offers to an admin's own account, less the names that belong to other servers.
func (b *Bridge) ownView(ctx context.Context, admin *grant.Grant, namespace string, s *server) ([]*entry, error) {
	c := b.connections.Of(admin.Entity.GetId(), namespace, s.Name)
	if c == nil || s.link() == nil || !service.InPerson(ctx, admin) || !access.Allows(admin, "PinTool", access.Any{}) {
		return nil, errNoPins
	}
	as, release, err := s.link().As(c.ID)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := as.Listed(ctx); err != nil {
		return nil, err
	}
	seen := *s
	seen.connection = as
	return slices.DeleteFunc(b.catalog.offers(namespace, &seen), func(e *entry) bool {
		owner := b.catalog.find(namespace, e.name)
		return owner != nil && owner.server.Name != s.Name || !access.Allows(admin, "PinTool", access.Tool(e.name))
	}), nil
}

// ownChanges gives the tools that an admin's own accounts show as new or changed, by name.
func (b *Bridge) ownChanges(ctx context.Context, admin *grant.Grant, namespace string) map[string]*entry {
	ctx, cancel := context.WithTimeout(ctx, listWithin)
	defer cancel()
	changes := map[string]*entry{}
	for _, s := range b.personal(namespace) {
		offers, _ := b.ownView(ctx, admin, namespace, s) // the pins stand without it
		for _, e := range offers {
			if e.state != statePinned {
				changes[e.name] = e
			}
		}
	}
	return changes
}

// toPin gives the definition that an admin's list shows for a name, or nil.
func (b *Bridge) toPin(ctx context.Context, admin *grant.Grant, namespace, name string) *entry {
	found := b.find(ctx, admin, namespace, name)
	if found == nil || found.server.binding != "" {
		return cmp.Or(b.ownChanges(ctx, admin, namespace)[name], found)
	}
	return found
}

// pinFirstConnected pins, in one namespace, what an admin who has just connected is shown, unless the server has pins there.
func (b *Bridge) pinFirstConnected(ctx context.Context, admin *grant.Grant, namespace, name string) error {
	s := named(b.personal(namespace), name)
	if s == nil || b.catalog.hasPins(namespace, s) {
		return nil
	}
	offers, err := b.ownView(ctx, admin, namespace, s)
	for done := false; err == nil && !done; {
		_, err = b.deps.Ledger.WriteIf(ctx, namespace, pinsTopic, service.Unchanged(ctx), func() (ledger.Entry, error) {
			next, err := b.nextPins(ctx, namespace, admin.Actor(), s, offers)
			done = err == nil && next.Events[len(next.Events)-1].GetToolServerSeen() != nil
			return next, err
		})
	}
	return err
}

func (c *catalog) hasPins(namespace string, s *server) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for key := range c.pins {
		if key.server == s.Name && (key.namespace == namespace || key.namespace == ledger.Root) {
			return true
		}
	}
	return false
}
