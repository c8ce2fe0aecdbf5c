package audit

import (
	"errors"
	"fmt"
	"sync"

	"github.com/remit/remit/internal/store/ledger"
)

// Checkpointer is the view that holds a ledger to a checkpoint. It is safe for concurrent use.
type Checkpointer struct {
	held Checkpoint

	mu     sync.Mutex
	tree   Tree
	passed bool
}

// NewCheckpointer makes a checkpointer that has seen nothing. Any ledger passes the zero Checkpoint.
func NewCheckpointer(held Checkpoint) *Checkpointer {
	return &Checkpointer{held: held, passed: held.Size == 0}
}

// Apply is the checkpointer's ledger view.
func (c *Checkpointer) Apply(commit *ledger.Commit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tree.Add(commit, nil); c.tree.Size == c.held.Size {
		c.passed = c.tree.Checkpoint() == c.held
	}
}

// Save gives what it has seen, for a snapshot.
func (c *Checkpointer) Save() Tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tree.Clone()
}

// Check refuses to start past the checkpoint, which could then not be compared. One of an earlier epoch need not be.
func (c *Checkpointer) Check(seen Tree) error {
	if c.held.Size > 0 && seen.Size > c.held.Size && seen.Epoch <= c.held.Epoch {
		return errors.New("it is newer than the newest checkpoint in this data folder, which the ledger must be compared with")
	}
	return nil
}

// Restore undoes Save.
func (c *Checkpointer) Restore(seen Tree) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tree = seen
	c.passed = c.passed || c.tree.Checkpoint() == c.held
}

// Checkpoint names what it has seen.
func (c *Checkpointer) Checkpoint() Checkpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tree.Checkpoint()
}

// Passed reports whether what it has seen begins with the checkpoint's commits.
func (c *Checkpointer) Passed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.passed
}

// Lacks says how what it has seen falls short of the checkpoint, or gives "".
// A later epoch lacks nothing: an operator began it by accepting the loss.
func (c *Checkpointer) Lacks() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.passed || c.tree.Epoch > c.held.Epoch:
		return ""
	case c.tree.Size < c.held.Size:
		return fmt.Sprintf("is behind its checkpoint: it has %d commits of %d", c.tree.Size, c.held.Size)
	default:
		return fmt.Sprintf("differs from its checkpoint within the first %d commits", c.held.Size)
	}
}
