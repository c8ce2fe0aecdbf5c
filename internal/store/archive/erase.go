package archive

import (
	"context"
	"errors"
	"slices"
)

// An erasure on request is noted as owed before its commit is archived, so that no crash forgets it. Each span that it
// touches is marked for good, since a writer that was paused may store the bytes again at any later time.
const owedPrefix, marksPrefix = "erasures/owed/", "erasures/spans/"

// Hide gives a commit's message without the inline payloads that have been erased.
type Hide func(Message) (Message, error)

// Owe notes that the commit at a sequence records an erasure.
func (a *Archive) Owe(ctx context.Context, sequence uint64) error {
	return a.putBytes(ctx, numbered(owedPrefix, sequence), nil)
}

// Owed lists the notes that have not been settled.
func (a *Archive) Owed(ctx context.Context) ([]uint64, error) { return a.numbers(ctx, owedPrefix) }

// Settle removes a note.
func (a *Archive) Settle(ctx context.Context, sequence uint64) error {
	return a.remove(ctx, numbered(owedPrefix, sequence))
}

// Erase removes what hide does from the spans that have these sequences, whether or not they are stored yet.
func (a *Archive) Erase(ctx context.Context, sequences []uint64, hide Hide) error {
	var firsts []uint64
	for _, sequence := range sequences {
		firsts = append(firsts, a.segmentOf(sequence).First)
	}
	slices.Sort(firsts)
	firsts = slices.Compact(firsts)
	if err := inParallel(firsts, func(first uint64) error { return a.putBytes(ctx, numbered(marksPrefix, first), nil) }); err != nil {
		return err
	}
	return a.scrub(ctx, firsts, hide)
}

// EraseAgain is Erase for every span that it was ever given. It rewrites only what has come back.
func (a *Archive) EraseAgain(ctx context.Context, hide Hide) error {
	firsts, err := a.numbers(ctx, marksPrefix)
	if err != nil {
		return err
	}
	return a.scrub(ctx, firsts, hide)
}

// scrub goes on past damage, which must not keep other bytes from being erased.
func (a *Archive) scrub(ctx context.Context, spans []uint64, hide Hide) error {
	_, failure := a.join(ctx) // a writer may have stopped between a segment's two packs
	tails, err := a.numbers(ctx, tailsPrefix)
	for i := 0; i < len(spans) && err == nil; i++ {
		b := a.segmentOf(spans[i])
		from, _ := slices.BinarySearch(tails, b.First)
		to, _ := slices.BinarySearch(tails, b.Last+1)
		err = inParallel(tails[from:to], func(first uint64) error { return ignore(a.scrubTail(ctx, first, hide), errMissing) })
		if err = errors.Join(err, ignore(a.scrubSegment(ctx, b, hide), errUnsealed)); errors.Is(err, ErrDamaged) {
			failure, err = err, nil
		}
	}
	return errors.Join(err, failure)
}

func (a *Archive) scrubSegment(ctx context.Context, b bounds, hide Hide) error {
	if found, err := hidesAny(a.segment(ctx, b), hide); !found {
		return err
	}
	return a.putPack(ctx, b.key(inlineExt), replace, b, inlineOf(hidden(a.segment(ctx, b), hide)))
}

func (a *Archive) scrubTail(ctx context.Context, first uint64, hide Hide) error {
	key := numbered(tailsPrefix, first)
	t, err := a.readTable(ctx, key)
	if err != nil {
		return err
	}
	if found, err := hidesAny(a.pack(ctx, key, t.bounds), hide); !found {
		return err
	}
	return a.putPack(ctx, key, replace, t.bounds, hidden(a.pack(ctx, key, t.bounds), hide))
}

func hidesAny(messages Messages, hide Hide) (found bool, _ error) {
	for m, err := range messages {
		if _, inline := split(m.Data); err == nil && len(inline) == 0 {
			continue
		}
		shown := m
		if err == nil {
			shown, err = hide(m)
		}
		if err != nil || len(shown.Data) < len(m.Data) {
			return err == nil, err
		}
	}
	return false, nil
}

func hidden(messages Messages, hide Hide) Messages {
	return sequenceOf(func(send func(Message) error) error {
		return each(messages, func(m Message) error {
			m, err := hide(m)
			if err != nil {
				return err
			}
			return send(m)
		})
	})
}
