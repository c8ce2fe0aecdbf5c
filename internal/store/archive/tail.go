package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A tail is a pack of the ledger's newest messages, within one span. It is named by its first sequence, and only one
// writer can create it, so tails form one chain. The newest is never removed: it says where the archive ends.
const tailsPrefix = "tail/"

// End gives the sequence up to which all of the ledger is stored.
func (a *Archive) End(ctx context.Context) (end uint64, err error) {
	for range tries {
		if _, end, err = a.tails(ctx); !errors.Is(err, ErrDamaged) {
			break
		}
	}
	return end, err
}

// tails gives the first sequence of each, and the archive's end.
func (a *Archive) tails(ctx context.Context) (firsts []uint64, end uint64, err error) {
	if firsts, err = a.numbers(ctx, tailsPrefix); err != nil {
		return nil, 0, err
	}
	if len(firsts) == 0 {
		end, err = a.endOfSegments(ctx)
		return nil, end, err
	}
	newest := firsts[len(firsts)-1]
	t, err := a.readTable(ctx, numbered(tailsPrefix, newest))
	if err != nil {
		return nil, 0, err
	}
	if t.First != newest {
		return nil, 0, misplaced(numbered(tailsPrefix, newest), t)
	}
	return firsts, t.Last, nil
}

// endOfSegments is for an archive that is new, or has lost its tails.
func (a *Archive) endOfSegments(ctx context.Context) (uint64, error) {
	objects, err := a.list(ctx, segmentsPrefix)
	for _, object := range slices.Backward(objects) {
		var first uint64
		if _, err := fmt.Sscanf(path.Base(object.Key), "%d", &first); err == nil && strings.HasSuffix(object.Key, commitsExt) {
			return a.segmentOf(first).Last, nil
		}
	}
	return 0, err
}

// Append stores the ledger from first to last, of which messages are the commits. It may repeat what is stored, by this
// writer or another, but may leave no gap. If what is stored differs, it gives ErrForked and writes nothing.
func (a *Archive) Append(ctx context.Context, first, last uint64, messages []Message) error {
	for i, m := range messages {
		if m.Sequence < first || m.Sequence > last || i > 0 && m.Sequence <= messages[i-1].Sequence {
			return fmt.Errorf("message %d is out of order, or not within %d to %d", m.Sequence, first, last)
		}
	}
	end, err := a.End(ctx)
	for err == nil && first <= last {
		if first == 0 || first > end+1 {
			return fmt.Errorf("the archive ends at message %d, so %d cannot follow", end, first)
		}
		piece := bounds{first, min(last, a.segmentOf(first).Last)}
		if first <= end {
			piece.Last = min(last, end)
		}
		n, _ := slices.BinarySearchFunc(messages, piece.Last+1, bySequence)
		if first <= end {
			err = a.compare(ctx, piece, messages[:n])
		} else if err = a.putPack(ctx, numbered(tailsPrefix, first), create, piece, listed(messages[:n])); err == nil {
			end = piece.Last
			if end%a.span == 0 || first%a.span == 1 {
				end, err = a.join(ctx)
			}
		} else if errors.Is(err, errExists) {
			if now, failure := a.End(ctx); failure == nil && now > end {
				end, err = now, nil
				continue
			}
		}
		first, messages = piece.Last+1, messages[n:]
	}
	return err
}

// Agrees gives ErrForked unless the ledger has the same last commit up to a sequence that is stored. A commit has a random id,
// and only a writer that agrees adds to the archive, so all before it is the same too.
func (a *Archive) Agrees(ctx context.Context, through uint64, ledger Ledger) error {
	last, err := a.Last(ctx, through)
	if err != nil {
		return err
	}
	var ours []Message
	for m, err := range ledger(last.Sequence-1, through) {
		if err != nil {
			return err
		}
		if ours = append(ours, m); len(ours) > 1 { // which is one too many
			break
		}
	}
	return a.compare(ctx, bounds{last.Sequence, through}, ours)
}

// compare ignores inline payloads, since either side may have erased some.
func (a *Archive) compare(ctx context.Context, b bounds, messages []Message) error {
	err := each(bodiesOf(a.Messages(ctx, b.First-1, b.Last)), func(stored Message) error {
		if len(messages) > 0 && messages[0].Sequence == stored.Sequence {
			if body, _ := split(messages[0].Data); bytes.Equal(body, stored.Data) {
				messages = messages[1:]
				return nil
			}
		}
		return fmt.Errorf("message %d differs: %w", stored.Sequence, ErrForked)
	})
	if err == nil && len(messages) > 0 {
		return fmt.Errorf("message %d differs: %w", messages[0].Sequence, ErrForked)
	}
	return err
}

// join seals each span that is whole, and removes its tails, with any that a late writer has added. It gives the archive's end.
func (a *Archive) join(ctx context.Context) (uint64, error) {
	firsts, end, err := a.tails(ctx)
	for len(firsts) > 0 && err == nil {
		b := a.segmentOf(firsts[0])
		if b.Last > end {
			break
		}
		n, _ := slices.BinarySearch(firsts, b.Last+1)
		if err = spoils(a.seal(ctx, b, firsts[:n]), b); err == nil {
			err = inParallel(firsts[:min(n, len(firsts)-1)], func(first uint64) error { return a.remove(ctx, numbered(tailsPrefix, first)) })
		}
		firsts = firsts[n:]
	}
	return end, err
}

// tailMessages gives what these tails have after a sequence and through another, of one span. They must leave no gap.
func (a *Archive) tailMessages(ctx context.Context, firsts []uint64, after, through uint64) Messages {
	from, _ := slices.BinarySearch(firsts, after+2)
	to, _ := slices.BinarySearch(firsts, through+1)
	if from == 0 || a.segmentOf(firsts[from-1]) != a.segmentOf(through) {
		return sequenceOf(func(func(Message) error) error {
			return damaged(a.segmentOf(through).key(commitsExt), "%w", errMissing)
		})
	}
	return readAhead(ctx, to-from+1, func(ctx context.Context, i int, send func(Message) error) error {
		i += from - 1
		key, needed := numbered(tailsPrefix, firsts[i]), through
		if i+1 < to {
			needed = firsts[i+1] - 1
		}
		t, err := a.readPack(ctx, key, func(m Message) error {
			if m.Sequence <= max(after, firsts[i]-1) || m.Sequence > needed {
				return nil
			}
			return send(m)
		})
		switch {
		case err != nil:
			return err
		case t.First != firsts[i]:
			return misplaced(key, t)
		case t.Last < needed:
			return damaged(numbered(tailsPrefix, t.Last+1), "%w", errMissing)
		}
		return nil
	})
}
