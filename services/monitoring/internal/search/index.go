// Package search finds events in the ledger. It reads the events from the ledger itself, and keeps two small
// files: one says which spans of the ledger a search can skip, and one has each grant's parent.
package search

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"sync"

	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
)

// Index takes the same memory whatever the ledger holds. It may be read while its view is fed.
type Index struct {
	spans, grants *snapshot.File

	mu    sync.Mutex
	saved Saved
	// grown is closed at the next commit. It is nil while no stream waits.
	grown chan struct{}
}

// Saved is what a snapshot holds of the index, beside its files.
type Saved struct {
	// Open is the span that is not yet in the file.
	Open span
	// Buckets holds where each bucket's newest grant ends in the file, or 0.
	Buckets []int64
}

// NewIndex makes an empty index, as one of a store's summaries.
func NewIndex(store *snapshot.Store) (*Index, error) {
	again := func(other *snapshot.Store) error { _, err := NewIndex(other); return err }
	spans, spansErr := store.File("search-spans", again)
	grants, grantsErr := store.File("search-grants", again)
	if err := cmp.Or(spansErr, grantsErr); err != nil {
		return nil, fmt.Errorf("make the search index: %w", err)
	}
	x := &Index{spans: spans, grants: grants, saved: Saved{Buckets: make([]int64, buckets)}}
	snapshot.Keep(store, "search", x)
	return x, nil
}

// Save is for a snapshot.
func (x *Index) Save() Saved { return x.saved }

// Restore undoes Save.
func (x *Index) Restore(saved Saved) { x.saved = saved }

// Apply is the index's ledger view.
func (x *Index) Apply(commit *ledger.Commit) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.addToSpan(commit)
	for _, event := range commit.Events {
		x.addGrant(commit, event)
	}
	if x.grown != nil {
		close(x.grown)
		x.grown = nil
	}
}

// hash is the same in every process.
func hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write([]byte(part)) // never fails
		_, _ = h.Write([]byte{0})
	}
	sum := h.Sum64()
	return sum ^ sum>>32 // FNV's low bits alone are poorly mixed
}
