package audit

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/remit/remit/internal/store/ledger"
)

// Chains holds the end of each subject's chain. Finished runs can still be
// added to, so none can be forgotten; short digests keep each to some 50 bytes.
type Chains map[short]short

type short [12]byte

// Extend reports whether a commit follows the last one seen in its subject.
// If the commits began partway through the ledger, any may be the first that is seen of its subject.
func (c Chains) Extend(commit *ledger.Commit, partway bool) bool {
	subject := shorten([]byte(commit.Namespace+"."+commit.Topic), uint64(len(commit.Namespace)))
	last, started := c[subject]
	head := commit.Head()
	c[subject] = shorten(head.Hash[:], head.Number)
	if !started {
		return partway || commit.Number == 1 && len(commit.Previous) == 0
	}
	return last == shorten(commit.Previous, commit.Number-1)
}

func shorten(data []byte, n uint64) short {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, n), data...))
	return short(sum[:])
}
