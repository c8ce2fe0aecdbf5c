package grant

import (
	"strings"
	"time"

	"github.com/remit/remit/internal/base/hint"
)

// mostRecorded bounds the RDIDs that are recorded for one grant, so that listing thousands of tools stores next to nothing.
// Each further RDID spells out its grant and its permission, and needs no record until it is revoked.
const mostRecorded = 64

const spelledPrefix, spelledBytes = "rdid_", 512

// RDID gives its RDID for one permission, or "" if that has yet to be recorded.
func (g *Grant) RDID(permission string) string {
	g.tree.mu.RLock()
	defer g.tree.mu.RUnlock()
	if rdid := g.rdids[permission]; rdid != "" || len(g.rdids) < mostRecorded {
		return rdid
	}
	return spelledPrefix + g.ID + ":" + permission
}

// RDIDsLeft is how many more RDIDs may be recorded for it.
func (g *Grant) RDIDsLeft() int {
	g.tree.mu.RLock()
	defer g.tree.mu.RUnlock()
	return max(mostRecorded-len(g.rdids), 0)
}

// ResolveRDID gives the live grant that holds an RDID, and its permission. It gives nil if the RDID was revoked.
func (t *Tree) ResolveRDID(rdid string, now time.Time) (*Grant, string) {
	t.mu.RLock()
	target, recorded := t.rdids[rdid]
	t.mu.RUnlock()
	if !recorded {
		target = t.readSpelled(rdid)
	}
	if target.grant.Live(now) && target.grant.Retains(target.permission) {
		return target.grant, target.permission
	}
	return nil, ""
}

// readSpelled takes only one printable name within the grant's scope, since the permission is recorded as it is written.
func (t *Tree) readSpelled(rdid string) rdidTarget {
	rest, spelled := strings.CutPrefix(rdid, spelledPrefix)
	id, permission, _ := strings.Cut(rest, ":")
	plain := len(rdid) <= spelledBytes && hint.Printable(rdid) == rdid && !strings.Contains(rdid, "*")
	if g := t.Find(id); spelled && plain && g != nil && g.InScope(permission) {
		return rdidTarget{g, permission}
	}
	return rdidTarget{}
}
