package ledger

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Follows gives an error unless the commit is the next link after a head, which is zero for a subject's first.
func (c *Commit) Follows(head Head) error {
	switch {
	case c.Number > head.Number+1:
		return fmt.Errorf("the commit before ledger message %d is missing from its chain", c.Sequence)
	case c.Number <= head.Number || head.Number > 0 && !bytes.Equal(c.Previous, head.Hash[:]):
		return fmt.Errorf("ledger message %d does not follow message %d in its hash chain, so one of them is damaged", c.Sequence, head.Sequence)
	}
	return nil
}

// Ends reports whether the commit has its run's last transition.
func (c *Commit) Ends() bool { return slices.ContainsFunc(c.Events, EndsRun) }

// checkAttachments covers what the hash chain does not. An erased attachment has its digest and no data.
func (c *Commit) checkAttachments() error {
	for _, a := range c.Attachments {
		if sum := sha256.Sum256(a.Data); len(a.Data) > 0 && !bytes.Equal(sum[:], a.Digest) {
			return fmt.Errorf("ledger message %d is damaged: a payload in it does not match its digest", c.Sequence)
		}
	}
	return nil
}
