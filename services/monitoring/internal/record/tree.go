// Package record keeps the Merkle tree over the ledger, and picks the commits of an export.
package record

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"sort"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
)

const sequenceBytes = 8

// Tree lives on disk, at 72 bytes a commit. Both its files only grow, so its
// state at any ledger sequence is a prefix of each. It is safe for concurrent use.
type Tree struct {
	// hashes are in the order of tlog.StoredHashIndex.
	hashes *snapshot.File
	// sequences holds each leaf's ledger sequence. Barriers have a sequence, but no leaf.
	sequences *snapshot.File

	mu       sync.Mutex
	edge     audit.Tree
	sequence uint64
}

// NewTree makes an empty tree, as one of a store's summaries.
func NewTree(store *snapshot.Store) (*Tree, error) {
	again := func(other *snapshot.Store) error { _, err := NewTree(other); return err }
	hashes, hashesErr := store.File("tree-hashes", again)
	sequences, sequencesErr := store.File("tree-sequences", again)
	if err := cmp.Or(hashesErr, sequencesErr); err != nil {
		return nil, fmt.Errorf("make the audit tree: %w", err)
	}
	t := &Tree{hashes: hashes, sequences: sequences}
	snapshot.Keep(store, "tree", t)
	return t, nil
}

// Saved is what a snapshot holds of the tree, beside its files.
type Saved struct {
	Edge     audit.Tree
	Sequence uint64
}

// Save is for a snapshot.
func (t *Tree) Save() Saved { return Saved{t.edge.Clone(), t.sequence} }

// Restore undoes Save.
func (t *Tree) Restore(saved Saved) { t.edge, t.sequence = saved.Edge, saved.Sequence }

// Apply is the tree's ledger view.
func (t *Tree) Apply(commit *ledger.Commit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.edge.Add(commit, func(hash tlog.Hash) { t.hashes.Append(hash[:]) })
	t.sequences.Append(binary.LittleEndian.AppendUint64(nil, commit.Sequence))
	t.sequence = commit.Sequence
}

// Head gives the tree's checkpoint, and the ledger sequence of its last commit.
func (t *Tree) Head() (audit.Checkpoint, uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.edge.Checkpoint(), t.sequence
}

// BeginsWith gives an error unless the tree's checkpoint extends an earlier one. It takes no notice of epochs.
func (t *Tree) BeginsWith(earlier audit.Checkpoint) error {
	head, _ := t.Head()
	proof, err := tlog.ProveTree(head.Size, earlier.Size, t)
	if err != nil {
		return err
	}
	return tlog.CheckTree(proof, head.Size, head.Root, earlier.Size, earlier.Root)
}

// ReadHashes makes it a tlog.HashReader.
func (t *Tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if _, err := t.hashes.ReadAt(hashes[i][:], index*tlog.HashSize); err != nil {
			return nil, fmt.Errorf("read the audit tree: %w", err)
		}
	}
	return hashes, nil
}

// Index finds the leaf of a commit that the tree has seen.
func (t *Tree) Index(commit *ledger.Commit) (_ int64, err error) {
	var stored [sequenceBytes]byte
	index := sort.Search(int(t.sequences.Size()/sequenceBytes), func(i int) bool {
		if _, failed := t.sequences.ReadAt(stored[:], int64(i)*sequenceBytes); failed != nil {
			err = fmt.Errorf("read the audit tree: %w", failed)
		}
		return binary.LittleEndian.Uint64(stored[:]) >= commit.Sequence
	})
	return int64(index), err
}
