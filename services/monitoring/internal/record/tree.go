// Package record keeps the Merkle tree over the ledger, and picks the commits of an export.
package record

import (
	"encoding/binary"
	"fmt"
	"sort"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/ledger"
	"github.com/remit/remit/services/monitoring/internal/scratch"
)

const sequenceBytes = 8

// Tree lives on disk, at 72 bytes a commit. Both its files only grow, so its
// state at any ledger sequence is a prefix of each. It is safe for concurrent use.
type Tree struct {
	// hashes are in the order of tlog.StoredHashIndex.
	hashes *scratch.File
	// sequences holds each leaf's ledger sequence. Barriers have a sequence, but no leaf.
	sequences *scratch.File

	mu       sync.Mutex
	edge     audit.Tree
	sequence uint64
}

// NewTree makes an empty tree, with its files in a folder.
func NewTree(folder string) (*Tree, error) {
	hashes, err := scratch.New(folder)
	if err != nil {
		return nil, fmt.Errorf("make the audit tree: %w", err)
	}
	sequences, err := scratch.New(folder)
	if err != nil {
		hashes.Close()
		return nil, fmt.Errorf("make the audit tree: %w", err)
	}
	return &Tree{hashes: hashes, sequences: sequences}, nil
}

// Close discards the tree.
func (t *Tree) Close() {
	t.hashes.Close()
	t.sequences.Close()
}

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
