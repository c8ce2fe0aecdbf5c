package snapshot

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/remit/remit/internal/store/ledger"
)

const (
	// saveEvery is how many ledger messages a start after a crash may have to read.
	saveEvery = 10_000
	// saveBytes is how much of the ledger may be in memory, waiting for a save.
	saveBytes = 32 << 20
	// lastShareFor bounds how long sharing may hold up a stop.
	lastShareFor = 3 * time.Second
)

// schedule spaces larger snapshots further apart, so that their cost for each commit is constant. It needs the lock.
func (s *Store) schedule(commits int) {
	s.next, s.room = s.last.Sequence+uint64(max(saveEvery, commits)), saveBytes
	if s.saved != nil {
		s.room = max(saveBytes, s.saved.size/4)
	}
}

// Run saves and shares snapshots as the ledger grows, at each period if it has grown at all, and once more when ctx ends.
// It calls beforeWrite between taking each snapshot and writing it.
func (s *Store) Run(ctx context.Context, period time.Duration, beforeWrite func() error) {
	s.running.Store(true)
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastShareFor, cancel) })()
	for wait, last, failing := period, false, false; !last; {
		select {
		case <-s.due:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		last, wait = ctx.Err() != nil, period
		began := time.Now()
		saveErr, shareErr := s.saveAndShare(work, beforeWrite)
		if shareErr == nil {
			wait = max(period, 10*time.Since(began)) // a large snapshot takes a tenth of the time at most
		}
		if saveErr != nil {
			s.log.Warn("cannot save a snapshot, so the next start reads more of the ledger", "error", saveErr)
		}
		if shareErr != nil && !failing {
			s.log.Warn("cannot share a snapshot, so a new replica reads more of the ledger", "error", shareErr)
		}
		failing = shareErr != nil
	}
}

// saveAndShare shares the files' blocks first, so that no snapshot on the shelf names one that is not there.
func (s *Store) saveAndShare(ctx context.Context, beforeWrite func() error) (saveErr, shareErr error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	stream, shareErr := s.openShelf(ctx)
	for _, f := range s.files {
		f.fold(ctx)
	}
	h, kept, err := s.take()
	if h == nil || s.dir == "" {
		return err, nil
	}
	changed := s.saved == nil || s.saved.Sequence != h.Sequence || s.saved.Formats != h.Formats || s.saved.Shelf != h.Shelf
	for name, f := range s.files {
		if stream != nil && shareErr == nil {
			shareErr = f.share(ctx, h.Files[name].Blocks)
		}
		changed = changed || !slices.Equal(s.saved.Files[name].Blocks, h.Files[name].Blocks)
	}
	if changed {
		if err := s.save(ctx, h, kept, beforeWrite); err != nil {
			return err, shareErr
		}
	}
	if stream != nil && shareErr == nil {
		shareErr = s.share(ctx, stream)
	}
	return nil, shareErr
}

func (s *Store) save(ctx context.Context, h *header, kept []*entry, beforeWrite func() error) error {
	err := beforeWrite()
	for _, f := range s.files {
		err = errors.Join(err, f.flush(), f.pages.Sync())
	}
	if err != nil {
		return err
	}
	offsets, err := writeState(s.draftPath(), *h, s.gather(ctx, kept, h.Erased > 0))
	if err != nil {
		return err
	}
	s.disk.Lock()
	defer s.disk.Unlock()
	if err := s.adopt(); err != nil {
		return err
	}
	for i, e := range kept {
		e.unsaved, e.offset = nil, offsets[i]
	}
	return nil
}

// take gives a nil header for an empty ledger.
func (s *Store) take() (*header, []*entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		return nil, nil, nil
	}
	kept := s.journal.compact(s.last.Time.AsTime())
	s.schedule(len(kept))
	select {
	case <-s.due:
	default:
	}
	h := &header{
		Formats: s.formats(), Sequence: s.last.Sequence, Last: s.last.Body, Version: s.version, Erased: s.erased, Shelf: s.place,
		Summaries: map[string][]byte{}, Files: map[string]savedFile{}, Commits: len(kept),
	}
	for name, summary := range s.summaries {
		var saved bytes.Buffer
		if err := gob.NewEncoder(&saved).Encode(summary.save()); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		h.Summaries[name] = saved.Bytes()
	}
	for name, f := range s.files {
		h.Files[name] = f.save()
	}
	return h, kept, nil
}

// gather gives the entries' commits: the older from the earlier snapshot, or the ledger if that has been damaged, and the rest
// from memory. If anything has been erased, it leaves those payloads out.
func (s *Store) gather(ctx context.Context, kept []*entry, erased bool) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, e := range kept {
			data, err := s.encoded(e)
			var commit *ledger.Commit
			if err != nil {
				s.log.Warn("the snapshot on disk is damaged; reading the ledger in its place", "error", err)
				commit, err = s.ledger.At(ctx, e.sequence)
			} else if erased {
				commit, err = decodeCommit(data)
			}
			if commit != nil {
				data = encodeCommit(s.hide(commit))
			}
			if !yield(data, err) {
				return
			}
		}
	}
}
