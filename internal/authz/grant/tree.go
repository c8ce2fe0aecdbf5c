package grant

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// Tree holds the live grants, and the named channels. It is safe for concurrent use.
type Tree struct {
	mu       sync.RWMutex
	grants   map[string]*Grant
	entities map[named]*Grant
	rdids    map[string]rdidTarget
	channels map[named]bool
	people   map[string]person // by entity id
	blocks   map[named]*Block  // by entity id
	groups   groups
	mapping  atomic.Pointer[ledgerv1.GroupsMapped]
	// subjectClaims only grows.
	subjectClaims [][]string
	// restored is when the ledger was last restored from a backup.
	restored time.Time
	// sweepAt is the size at which grants that no longer resolve are next forgotten.
	sweepAt int
}

type named struct{ namespace, name string }

// rdidTarget is what an RDID stands for.
type rdidTarget struct {
	grant      *Grant
	permission string
}

// NewTree makes an empty tree.
func NewTree() *Tree {
	return &Tree{
		grants: map[string]*Grant{}, entities: map[named]*Grant{}, rdids: map[string]rdidTarget{},
		channels: map[named]bool{}, people: map[string]person{}, blocks: map[named]*Block{},
	}
}

// Resolve gives the live grant with this id, or nil.
func (t *Tree) Resolve(id string, now time.Time) *Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return ifLive(t.grants[id], now)
}

// Has reports whether the tree still holds a grant. One that it has let go never resolves again.
func (t *Tree) Has(id string) bool { return t.Find(id) != nil }

// Find gives a grant that the tree still holds, even if it has ended, or nil.
func (t *Tree) Find(id string) *Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.grants[id]
}

// Entity gives the live grant of the entity with this name, or nil. The operator and the auditors are in every namespace.
func (t *Tree) Entity(namespace, name string, now time.Time) *Grant {
	namespace = homeOfName(namespace, name)
	t.mu.RLock()
	defer t.mu.RUnlock()
	return ifLive(t.entities[named{namespace, name}], now)
}

// Entities gives the live grants of a namespace's entities, in no order.
func (t *Tree) Entities(namespace string, now time.Time) []*Grant {
	return t.EntitiesIn(func(other string) bool { return other == namespace }, now)
}

// EntitiesIn is Entities for the namespaces that are wanted.
func (t *Tree) EntitiesIn(wanted func(namespace string) bool, now time.Time) []*Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(t.entities)), func(g *Grant) bool { return !wanted(g.Namespace) || !g.Live(now) })
}

// Grants gives every live grant, in no order.
func (t *Tree) Grants(now time.Time) []*Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(t.grants)), func(g *Grant) bool { return !g.Live(now) })
}

// HasChannel reports whether a named channel is registered.
func (t *Tree) HasChannel(namespace, name string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.channels[named{namespace, name}]
}

// Channel is a named channel.
type Channel struct{ Namespace, Name string }

// Channels gives the channels of the namespaces that are wanted, in no order.
func (t *Tree) Channels(wanted func(namespace string) bool) (found []Channel) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for channel := range t.channels {
		if wanted(channel.namespace) {
			found = append(found, Channel{channel.namespace, channel.name})
		}
	}
	return found
}

func ifLive(g *Grant, now time.Time) *Grant {
	if g.Live(now) {
		return g
	}
	return nil
}
