package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A slot is left to the replica that is writing it for claimLasts, or for claimHolds if no other is free. Safety depends on neither.
const claimLasts, claimHolds = time.Minute, 5 * time.Second

// Share has the store exchange snapshots with the other replicas of its process. It comes before Restore.
func (s *Store) Share(with Sharing) error {
	js, err := jetstream.New(with.NATS)
	s.shelf = &shelf{Sharing: with, process: cmp.Or(with.BorrowsFrom, s.process), js: js}
	return err
}

// openShelf gives nil if the store does not share.
func (s *Store) openShelf(ctx context.Context) (jetstream.Stream, error) {
	if s.shelf == nil || s.shelf.BorrowsFrom != "" {
		return nil, nil
	}
	stream, err := s.shelf.open(ctx)
	if err == nil && s.place != s.shelf.place(stream) {
		s.place = s.shelf.place(stream)
		for _, f := range s.files {
			f.markUnshared()
		}
	}
	return stream, err
}

// share puts the snapshot on disk in a slot, unless one has its like. Then it empties any slot that may hold an erased payload.
func (s *Store) share(ctx context.Context, stream jetstream.Stream) error {
	all, err := readSlots(ctx, stream, s.shelf.process)
	if err != nil {
		return err
	}
	good := func(at slot) bool { return s.shelf.signed(at.head) && !s.refused[at.revision] }
	busy := func(at slot) bool { return at.claimed && time.Since(at.written) < claimLasts }
	last := digestOf(s.saved.Last)
	if !slices.ContainsFunc(all, func(at slot) bool { return good(at) && at.Formats == s.saved.Formats && bytes.Equal(at.Last, last) }) {
		// Age is by the order of writing, since a restore can take the ledger back.
		worth := func(at slot) uint64 {
			if good(at) {
				return at.revision
			}
			return 0
		}
		slices.SortStableFunc(all, func(a, b slot) int { return cmp.Compare(worth(a), worth(b)) })
		free := slices.IndexFunc(all[:slots-1], func(at slot) bool { return !busy(at) }) // never the newest
		if free < 0 {
			free = slices.IndexFunc(all[:slots-1], func(at slot) bool { return time.Since(at.written) > claimHolds })
		}
		if free < 0 {
			return nil
		}
		if err := s.shelf.upload(ctx, stream, all[free], s.saved); err != nil {
			return unlessOvertaken(err)
		}
		all = slices.Delete(all, free, free+1)
	}
	for _, at := range all {
		if at.Size > 0 && at.Sequence < s.saved.Erased || at.claimed && !busy(at) {
			if err := s.shelf.upload(ctx, stream, at, nil); err != nil {
				return unlessOvertaken(err)
			}
		}
	}
	return nil
}

// unlessOvertaken gives nil if another replica took the slot: it is sharing a snapshot as good.
func unlessOvertaken(err error) error {
	const wrongLastSequence, otherWriteInFlight = 10071, 10164
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && (api.ErrorCode == wrongLastSequence || api.ErrorCode == otherWriteInFlight) {
		return nil
	}
	return fmt.Errorf("write to the stream %s: %w", Stream, err)
}
