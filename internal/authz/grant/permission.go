package grant

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
)

// A permission is what an RDID stands for, and can be revoked by itself: one of these
// four of an envelope, one tool, or one direction of a named channel.
const (
	Delegation = "delegation"
	Results    = "results"
	Monitoring = "monitoring"
	ToolAccess = "tool_access"
)

// ToolPermission is the permission to use one tool.
func ToolPermission(tool string) string { return "tool:" + tool }

// ToolPermissions gives the permissions that it needs to call a tool.
func (g *Grant) ToolPermissions(tool string) []string {
	if g.Envelope != nil {
		return []string{ToolPermission(tool), ToolAccess}
	}
	return []string{ToolPermission(tool)}
}

// PublishPermission is the permission to publish to a named channel.
func PublishPermission(name string) string { return "publish:" + name }

// SubscribePermission is the permission to read a named channel.
func SubscribePermission(name string) string { return "subscribe:" + name }

// Lists reports whether a scope lists the permission for a tool, or for one direction of a named channel.
func Lists(s *remitv1.Scope, permission string) bool {
	switch kind, name, _ := strings.Cut(permission, ":"); permission {
	case ToolPermission(name):
		return scope.ListsTool(s.GetTools(), name)
	case PublishPermission(name), SubscribePermission(name):
		return scope.ListsChannel(s.GetChannels(), name, kind == "publish")
	}
	return false
}

// InScope reports whether every scope in its chain lists a permission.
func (g *Grant) InScope(permission string) bool {
	return g.Lacking(func(s *remitv1.Scope) bool { return Lists(s, permission) }) == nil
}

// Regains gives a permission that a scope lists and that was revoked from this grant or an ancestor, or "" if there is none.
func (g *Grant) Regains(s *remitv1.Scope) string {
	g.tree.mu.RLock()
	defer g.tree.mu.RUnlock()
	for link := range g.Chain() {
		for _, permission := range slices.Sorted(maps.Keys(link.revoked)) {
			if Lists(s, permission) {
				return permission
			}
		}
	}
	return ""
}

// Retains reports whether no RDID for these permissions has been revoked, from this grant or an ancestor.
func (g *Grant) Retains(permissions ...string) bool { return g.RevokedFrom(permissions...) == nil }

// RevokedFrom gives the nearest grant in the chain that has lost one of these permissions, or nil.
func (g *Grant) RevokedFrom(permissions ...string) *Grant {
	g.tree.mu.RLock()
	defer g.tree.mu.RUnlock()
	return g.revokedFrom(permissions...)
}

func (g *Grant) revokedFrom(permissions ...string) *Grant {
	for link := range g.Chain() {
		for _, permission := range permissions {
			if link.revoked[permission] {
				return link
			}
		}
	}
	return nil
}

// RDIDs gives its RDIDs that were not revoked, by permission.
func (g *Grant) RDIDs() map[string]string {
	g.tree.mu.RLock()
	defer g.tree.mu.RUnlock()
	rdids := maps.Clone(g.rdids)
	maps.DeleteFunc(rdids, func(permission, _ string) bool { return g.revokedFrom(permission) != nil })
	return rdids
}

// Lacking gives the nearest grant in the chain whose scope does not allow something, or nil if they all do.
func (g *Grant) Lacking(allows func(*remitv1.Scope) bool) *Grant {
	for link := range g.Chain() {
		if s := link.Scope(); s == nil || !scope.Understood(s) || !allows(s) {
			return link
		}
	}
	return nil
}

// Scopes gives its own scope, and then its ancestors'.
func (g *Grant) Scopes() (chain []*remitv1.Scope) {
	for link := range g.Chain() {
		chain = append(chain, link.Scope())
	}
	return chain
}

// HoldsCapability reports whether it holds a capability, or all that a pattern matches.
func (g *Grant) HoldsCapability(name string) bool {
	return g.Lacking(func(s *remitv1.Scope) bool { return scope.Lists(s.Capabilities, name) }) == nil
}

// HoldsTool reports whether it holds a tool, under any condition.
func (g *Grant) HoldsTool(name string) bool {
	return g.Lacking(func(s *remitv1.Scope) bool { return scope.ListsTool(s.Tools, name) }) == nil
}
