package channels

import (
	"sync"

	"github.com/remit/remit/internal/platform/mesh"
)

// shared is a message that readers are being sent. They load and encode it once between them.
type shared struct {
	readers int // Channels.mu guards it

	mu   sync.Mutex
	item mesh.Item
}

// share keeps a message from now until leave is called.
func (c *Channels) share(id string) (s *shared, leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s = c.sending[id]; s == nil {
		s = &shared{}
		c.sending[id] = s
	}
	s.readers++
	return s, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.readers--; s.readers == 0 {
			delete(c.sending, id)
		}
	}
}

// get loads the message unless another reader has. A failure is that reader's alone.
func (s *shared) get(load func() (mesh.Item, error)) (_ mesh.Item, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.item == nil {
		s.item, err = load()
	}
	return s.item, err
}
