package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// tries bounds the reads of an object that a writer may be replacing or removing.
const tries = 3

func bySequence(m Message, sequence uint64) int { return cmp.Compare(m.Sequence, sequence) }

// Messages gives the commits after a sequence and through another, in order. All of that range must be stored.
func (a *Archive) Messages(ctx context.Context, after, through uint64) Messages {
	spans := 0
	if through > after {
		spans = int((through-1)/a.span - after/a.span + 1)
	}
	return readAhead(ctx, spans, func(ctx context.Context, i int, send func(Message) error) error {
		b := a.segmentOf(after + 1 + uint64(i)*a.span)
		b.Last = min(through, b.Last)
		return spoils(a.readSpan(ctx, max(after, b.First-1), b.Last, send), b)
	})
}

func (a *Archive) readSpan(ctx context.Context, after, through uint64, send func(Message) error) (err error) {
	onward := func(m Message) error {
		if m.Sequence <= after || m.Sequence > through {
			return nil
		}
		after = m.Sequence
		return send(m)
	}
	for range tries {
		if err = each(a.segment(ctx, a.segmentOf(through)), onward); !errors.Is(err, errUnsealed) {
			return err
		}
		var firsts []uint64
		if firsts, err = a.numbers(ctx, tailsPrefix); err != nil || after == through {
			return err
		}
		if err = each(a.tailMessages(ctx, firsts, after, through), onward); !errors.Is(err, errMissing) {
			break
		}
	}
	return err
}

// At gives the commit at a sequence that is stored, or ErrNoCommit.
func (a *Archive) At(ctx context.Context, sequence uint64) (Message, error) {
	return (&seeker{archive: a}).at(ctx, sequence)
}

// Last gives the last commit up to a sequence that is stored, or ErrNoCommit.
func (a *Archive) Last(ctx context.Context, through uint64) (last Message, err error) {
	for n := uint64(1); through > 0 && last.Sequence == 0 && err == nil; n = a.span {
		after := through - min(n, through)
		err = each(a.Messages(ctx, after, through), func(m Message) error {
			last = m
			return nil
		})
		through = after
	}
	if err == nil && last.Sequence == 0 {
		err = ErrNoCommit
	}
	return last, err
}

// seeker reads by sequence. It keeps its last frames, which often have the next message that is wanted.
type seeker struct {
	archive         *Archive
	commits, inline heldFrame
}

type heldFrame struct {
	table    *table
	index    int
	messages []Message
}

func (s *seeker) at(ctx context.Context, sequence uint64) (Message, error) {
	if sequence == 0 {
		return Message{}, ErrNoCommit
	}
	m, err := s.seek(ctx, &s.commits, commitsExt, sequence)
	if errors.Is(err, errMissing) {
		for m, err := range s.archive.Messages(ctx, sequence-1, sequence) {
			return m, err
		}
		return Message{}, ErrNoCommit
	} else if err != nil {
		return Message{}, err
	}
	var inline Message
	for range tries { // erasure may have rewritten it since its table was read
		inline, err = s.seek(ctx, &s.inline, inlineExt, sequence)
		if err = ignore(err, ErrNoCommit); err == nil {
			break
		}
	}
	m.Data = slices.Concat(m.Data, inline.Data)
	return m, err
}

func (s *seeker) seek(ctx context.Context, held *heldFrame, ext string, sequence uint64) (Message, error) {
	b := s.archive.segmentOf(sequence)
	key := b.key(ext)
	t, err := s.archive.cachedTable(ctx, key, func(t *table) error {
		if t.bounds != b {
			return misplaced(key, t)
		}
		return nil
	})
	if err != nil || len(t.frames) == 0 {
		return Message{}, cmp.Or(err, ErrNoCommit)
	}
	if i := t.find(sequence + 1); held.table != t || held.index != i {
		messages, err := s.archive.readFrame(ctx, key, t, i, everything)
		if err != nil {
			return Message{}, err
		}
		*held = heldFrame{t, i, messages}
	}
	if i, found := slices.BinarySearchFunc(held.messages, sequence, bySequence); found {
		return held.messages[i], nil
	}
	return Message{}, ErrNoCommit
}
