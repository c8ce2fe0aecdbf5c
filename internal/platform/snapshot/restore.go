package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// candidate is a snapshot that a start might use. Its revision is 0 if it is this replica's own.
type candidate struct {
	name           string
	rank, revision uint64
	open           func() (*state, error)
}

// Restore brings the views and the ledger to the newest snapshot that fits, if any does.
// It comes after the views are added, and before the ledger is followed.
func (s *Store) Restore(ctx context.Context, l *ledgerstore.Ledger) error {
	if s.ledger = l; s.dir == "" {
		return nil
	}
	defer os.Remove(s.draftPath())
	for _, c := range s.candidates(ctx) {
		var restores []func()
		saved, err := c.open()
		if err == nil {
			restores, err = s.check(ctx, saved.header)
		}
		if err == nil {
			return s.resume(ctx, c, saved, restores)
		}
		if saved.close(); ctx.Err() != nil {
			break
		}
		s.refused[c.revision] = true
		if errors.Is(err, errDamaged) {
			s.damaged()
		}
		if errors.Is(err, errFormats) {
			s.log.InfoContext(ctx, "a snapshot does not fit", "snapshot", c.name, "why", err)
		} else {
			s.log.WarnContext(ctx, "a snapshot is refused", "snapshot", c.name, "why", err)
		}
	}
	return context.Cause(ctx)
}

// candidates gives the best first.
func (s *Store) candidates(ctx context.Context) (found []candidate) {
	own := candidate{name: s.path(), open: func() (*state, error) { return readState(s.path()) }}
	saved, err := own.open()
	if err == nil {
		saved.close()
		own.rank = saved.Sequence + saveEvery // a short tail is quicker than a download
	}
	if !errors.Is(err, fs.ErrNotExist) {
		found = append(found, own)
	}
	if s.shelf == nil {
		return found
	}
	var shared []slot
	stream, err := s.shelf.open(ctx)
	if err == nil {
		shared, err = readSlots(ctx, stream, s.shelf.process)
	}
	if err != nil && ctx.Err() == nil {
		s.log.WarnContext(ctx, "starting without the shared snapshots", "error", err)
	}
	for _, at := range shared {
		open := func() (*state, error) {
			if !s.shelf.signed(at.head) {
				return nil, errors.New("this service's key did not sign it")
			}
			if err := s.checkFormats(at.Formats); err != nil {
				return nil, err
			}
			return s.shelf.download(ctx, stream, at, s.draftPath())
		}
		if at.Size > 0 {
			found = append(found, candidate{Stream + " " + at.subject, at.Sequence, at.revision, open})
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.rank, a.rank) })
	return found
}

var errFormats = errors.New("a view's format has changed")

// checkFormats lets a snapshot have summaries that the store does not.
func (s *Store) checkFormats(saved string) error {
	own, has := s.formats(), strings.Fields(saved)
	if slices.ContainsFunc(strings.Fields(own), func(format string) bool { return !slices.Contains(has, format) }) {
		return fmt.Errorf("%w: it has %s, and this release has %s", errFormats, saved, own)
	}
	return nil
}

// check reports why a snapshot cannot be used, and changes nothing.
func (s *Store) check(ctx context.Context, h header) (restores []func(), err error) {
	if err := s.checkFormats(h.Formats); err != nil {
		return nil, err
	}
	if h.Version > ledger.Version {
		return nil, fmt.Errorf("it sums up commits of format %d, and this build reads up to %d", h.Version, ledger.Version)
	}
	for name, summary := range s.summaries {
		restore, err := summary.load(h.Summaries[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		restores = append(restores, restore)
	}
	return restores, s.ledger.Reaches(ctx, h.Sequence, h.Last)
}

func (s *Store) resume(ctx context.Context, from candidate, saved *state, restores []func()) (err error) {
	s.disk.Lock()
	defer s.disk.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if from.revision == 0 {
		s.saved, saved.Summaries = saved, nil
	} else {
		saved.close()
		err = s.adopt()
	}
	if err == nil {
		err = s.feed(restores)
	}
	if err != nil { // too late for another, as the views may have changed
		_ = os.Remove(s.path())
		return fmt.Errorf("the snapshot %s could not be loaded; start again: %w", from.name, err)
	}
	size := saved.size
	for _, f := range saved.Files {
		size -= int64(len(f.Tail)) // it comes and goes, and would hide what grows
	}
	level := slog.LevelDebug
	if from.revision != 0 {
		level = slog.LevelInfo
	}
	s.log.Log(ctx, level, "starting from a snapshot", "snapshot", from.name, "sequence", saved.Sequence, "commits", saved.Commits, "bytes", size)
	return nil
}

func (s *Store) feed(restores []func()) (err error) {
	for name, f := range s.files {
		saved := s.saved.Files[name]
		f.mu.Lock()
		f.savedFile = savedFile{slices.Clone(saved.Blocks), slices.Clone(saved.Tail), slices.Clone(saved.Patches)}
		f.mu.Unlock()
	}
	for _, restore := range restores {
		restore()
	}
	at := s.saved.first
	for range s.saved.Commits {
		data, err := s.saved.frame(at)
		if err != nil {
			return err
		}
		commit, err := decodeCommit(data)
		if err != nil {
			return err
		}
		s.ledger.Recall(commit, s.views...)
		s.journal.add(commit, at)
		at += frameBytes + int64(len(data))
	}
	if s.last, err = ledger.ParseBody(s.saved.Last); err != nil {
		return err
	}
	s.last.Sequence, s.erased, s.version, s.place = s.saved.Sequence, s.saved.Erased, s.saved.Version, s.saved.Shelf
	s.schedule(s.saved.Commits)
	s.ledger.SkipTo(s.last)
	return nil
}
