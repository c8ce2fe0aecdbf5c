package snapshot

import (
	"fmt"
	"slices"
	"sort"

	"github.com/remit/remit/internal/store/ledger"
)

// Kept gives the commits after a sequence that the store keeps of one exact NATS subject, in order. whole reports
// whether those are all that the subject has after that sequence, as far as the views have got.
// It is false for a subject of which nothing is kept. A view must not call it.
func (s *Store) Kept(subject string, after uint64) (commits []*ledger.Commit, whole bool, err error) {
	s.disk.RLock()
	defer s.disk.RUnlock()
	s.mu.Lock()
	var entries []*entry
	if kept := s.journal.subjects[subject]; kept != nil {
		from, before := firstAfter(kept.entries, after), uint64(0)
		if from > 0 {
			before = kept.entries[from-1].number
		}
		entries = slices.Clone(kept.entries[from:])
		whole = kept.entries[len(kept.entries)-1].number == before+uint64(len(entries))
	}
	s.mu.Unlock()
	for _, e := range entries {
		commit, err := s.commit(e)
		if err != nil {
			return nil, false, err
		}
		commits = append(commits, commit)
	}
	return commits, whole, nil
}

// KeptAt gives the commit at a sequence, or nil if the store does not keep it. A view must not call it.
func (s *Store) KeptAt(sequence uint64) (*ledger.Commit, error) {
	s.disk.RLock()
	defer s.disk.RUnlock()
	s.mu.Lock()
	var found *entry
	for _, kept := range s.journal.subjects {
		if i := firstAfter(kept.entries, sequence); i > 0 && kept.entries[i-1].sequence == sequence {
			found = kept.entries[i-1]
			break
		}
	}
	s.mu.Unlock()
	if found == nil {
		return nil, nil
	}
	return s.commit(found)
}

func firstAfter(entries []*entry, sequence uint64) int {
	return sort.Search(len(entries), func(i int) bool { return entries[i].sequence > sequence })
}

func (s *Store) commit(e *entry) (*ledger.Commit, error) {
	data, err := s.encoded(e)
	if err != nil {
		return nil, err
	}
	return decodeCommit(data)
}

// encoded needs the lock on the disk, unless its caller is the one that saves.
func (s *Store) encoded(e *entry) ([]byte, error) {
	if e.unsaved != nil {
		return encodeCommit(e.unsaved), nil
	}
	data, err := s.saved.frame(e.offset)
	if err != nil {
		s.damaged()
		return nil, fmt.Errorf("read ledger message %d from the snapshot %s: %w", e.sequence, s.path(), err)
	}
	return data, nil
}
