package tools

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/services/execution/internal/upstream"
)

const (
	// reservedPrefix belongs to the gateway's own operations.
	reservedPrefix = "remit_"
	// pinsTopic holds pins: under ledger.Root for every namespace, or else for one.
	pinsTopic = "pins"
)

// The states of a tool.
const (
	statePinned  = "pinned"
	stateNew     = "new"
	stateChanged = "changed"
)

// catalog joins what the servers offer now with what the ledger has pinned.
type catalog struct {
	// servers are those of this replica's config. They are in order of name. A reload replaces the list.
	servers atomic.Pointer[[]*server]
	remotes remotes

	mu   sync.RWMutex
	pins map[pinKey]*pin
	seen map[string]bool
}

type pinKey struct{ namespace, server, name string }

type pin struct {
	sequence uint64
	ref      *ledgerv1.Payload
	// tool is nil until a definition too large for its commit has been loaded.
	tool atomic.Pointer[upstream.Tool]
}

// entry is what a name stands for in one namespace.
type entry struct {
	name, state string
	server      *server
	tool        *upstream.Tool
	pin         *pin
}

func newCatalog(servers []*server) *catalog {
	c := &catalog{pins: map[pinKey]*pin{}, seen: map[string]bool{}}
	c.remotes = remotes{servers: map[string]*server{}, slow: map[string]bool{}, removed: map[string]time.Time{}}
	c.servers.Store(&servers)
	return c
}

func (c *catalog) own() []*server { return *c.servers.Load() }

func (c *catalog) all() []*server {
	own := c.own()
	return slices.Concat(own, c.remotes.beside(own))
}

func (c *catalog) apply(commit *ledger.Commit) {
	if commit.Topic != pinsTopic {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range commit.Events {
		if seen := event.GetToolServerSeen(); seen != nil {
			c.seen[seen.Server] = true
		}
		if pinned := event.GetToolPinned(); pinned != nil {
			p := &pin{sequence: commit.Sequence, ref: pinned.Definition}
			p.learn(commit.Inline(p.ref.GetDigest()))
			c.pins[pinKey{commit.Namespace, pinned.Server, pinned.Name}] = p
		}
	}
}

func (p *pin) learn(definition []byte) {
	if tool, err := upstream.ParseTool(definition); err == nil {
		p.tool.Store(tool)
	}
}

// holds reports whether a definition is the pinned one. A pin may have been stored
// with its sets in the server's order, and so under another digest.
func (p *pin) holds(tool *upstream.Tool) bool {
	return bytes.Equal(p.ref.GetDigest(), tool.Digest) || tool.Same(p.tool.Load())
}

// digest is the one in the ledger for a pinned tool, and otherwise the one that a pin would put there.
func (e *entry) digest() string {
	if e.state == statePinned {
		return payload.Digest(e.pin.ref.GetDigest())
	}
	return payload.Digest(e.tool.Digest)
}

func (c *catalog) hasSeen(s *server) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.seen[s.Name]
}

// pinOf gives the later of a namespace's own pin and the one for all, or nil.
func (c *catalog) pinOf(namespace string, s *server, name string) *pin {
	c.mu.RLock()
	defer c.mu.RUnlock()
	own, shared := c.pins[pinKey{namespace, s.Name, name}], c.pins[pinKey{ledger.Root, s.Name, name}]
	if own.after(shared) {
		return own
	}
	return shared
}

func (p *pin) after(other *pin) bool {
	return p != nil && (other == nil || p.sequence > other.sequence)
}

// find gives what a name stands for, or nil. It belongs to the server that it
// was last pinned for, so another server gains nothing by offering it too.
// A pinned name of this replica's own servers stays with them, as when a server's key is being changed.
func (c *catalog) find(namespace, name string) *entry {
	own := c.own()
	found := c.latest(own, namespace, name, nil)
	if found == nil || found.pin == nil {
		found = c.latest(c.remotes.beside(own), namespace, name, found)
	}
	return found
}

func (c *catalog) latest(servers []*server, namespace, name string, found *entry) *entry {
	for _, s := range servers {
		if !s.serves(namespace) {
			continue
		}
		if e := c.offer(namespace, s, name); e != nil && (found == nil || e.pin.after(found.pin)) {
			found = e
		}
	}
	return found
}

func (c *catalog) offer(namespace string, s *server, name string) *entry {
	own, ok := strings.CutPrefix(name, s.prefix)
	if !ok || reserved(name) {
		return nil
	}
	status, _ := s.Status()
	e := &entry{name: name, state: statePinned, server: s, tool: status.Tools[own], pin: c.pinOf(namespace, s, name)}
	if status.Tools == nil && e.pin != nil && s.lets(own) { // it is personal, or has been down since this replica started
		e.tool = e.pin.tool.Load()
	}
	switch {
	case e.tool == nil:
		return nil
	case e.pin == nil:
		e.state = stateNew
	case !e.pin.holds(e.tool):
		e.state = stateChanged
	}
	return e
}

// offers gives a server's entries in order of name, whether or not their names belong to it.
func (c *catalog) offers(namespace string, s *server) (all []*entry) {
	status, _ := s.Status()
	names := map[string]bool{}
	for own := range status.Tools {
		names[s.prefix+own] = true
	}
	if status.Tools == nil {
		c.mu.RLock()
		for key := range c.pins {
			if key.server == s.Name {
				names[key.name] = true
			}
		}
		c.mu.RUnlock()
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if e := c.offer(namespace, s, name); e != nil {
			all = append(all, e)
		}
	}
	return all
}

// nameClash reports a name that a new server shares with another new one, or with a pinned
// tool. A server that has been seen has no say, so it cannot stop the gateway starting.
func (c *catalog) nameClash(s *server) error { return c.clashAmong(c.own(), s) }

func (c *catalog) clashAmong(servers []*server, s *server) error {
	if c.hasSeen(s) {
		return nil
	}
	for _, e := range c.offers(ledger.Root, s) {
		for _, other := range servers {
			if other == s || !s.sharesNamespace(other) {
				continue
			}
			if rival := c.offer(ledger.Root, other, e.name); rival != nil && (rival.pin != nil || !c.hasSeen(other)) {
				return fmt.Errorf("the tool servers %q and %q both offer a tool named %q: give one of them another prefix",
					s.Name, other.Name, e.name)
			}
		}
	}
	return nil
}

func reserved(name string) bool { return strings.HasPrefix(strings.ToLower(name), reservedPrefix) }
