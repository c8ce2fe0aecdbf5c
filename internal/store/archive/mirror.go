package archive

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// copyBytes bounds the payloads that are held in memory to be copied.
const copyBytes = 8 << 20

// ErrOvertaken means that another writer replaced a pack that was being compared, so the comparison is to be made again.
var ErrOvertaken = errors.New("another writer was first")

// Store is the payload store.
type Store interface {
	// Messages gives what it holds after a sequence and through another. Names does too, with no Data.
	Messages(ctx context.Context, after, through uint64) Messages
	Names(ctx context.Context, after, through uint64) Messages
	// Lost reports whether it lacks a subject, up to a sequence, although that has not been erased.
	Lost(ctx context.Context, subject string, through uint64) (bool, error)
}

// PayloadsEnd gives the last sequence of the payload store that any pack covers.
func (a *Archive) PayloadsEnd(ctx context.Context) (uint64, error) {
	packs, err := a.payloadPacks(ctx, payloadsPrefix)
	return lastOf(packs), err
}

func lastOf(packs []payloadPack) (last uint64) {
	for _, p := range packs {
		last = max(last, p.Last)
	}
	return last
}

// CopyPayloads copies what the store holds after a sequence and through another, and gives how far it got.
func (a *Archive) CopyPayloads(ctx context.Context, store Store, after, through uint64) (uint64, error) {
	var batch []Message
	size := 0
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		span := a.segmentOf(batch[0].Sequence)
		b := bounds{max(after+1, span.First), batch[len(batch)-1].Sequence}
		packs, err := a.payloadPacks(ctx, numbered(payloadsPrefix, span.First))
		rest := batch
		for _, p := range packs { // another writer may have copied the first of them
			if n, _ := slices.BinarySearchFunc(rest, p.Last+1, bySequence); p.First == b.First && p.Last <= b.Last && p.digest == contents(rest[:n]) {
				b.First, rest = p.Last+1, rest[n:]
			}
		}
		if err == nil && len(rest) > 0 {
			err = a.putPayloads(ctx, b, rest, listed(rest))
		}
		if err == nil {
			after, batch, size = b.Last, nil, 0
		}
		return err
	}
	err := each(store.Messages(ctx, after, through), func(m Message) (err error) {
		if len(batch) > 0 && (size >= copyBytes || m.Sequence > a.segmentOf(batch[0].Sequence).Last) {
			err = flush()
		}
		batch, size = append(batch, m), size+len(m.Data)
		return err
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return after, err
	}
	return through, nil
}

// Comparison says which of the store's sequences MirrorPayloads looks at.
type Comparison struct {
	// After may be 0, for all. Copied is how far CopyPayloads has got.
	After, Copied uint64
	// Last gives the store's last sequence.
	Last func(context.Context) (uint64, error)
	// Damaged, if set, has every pack read, and is told of each that fails its checks.
	Damaged func(error)
}

// MirrorPayloads rewrites each span whose packs differ from the store, and joins those of a span that is whole. So what has been
// erased in the store is erased here, however it got here. It keeps the messages that the store has lost, and counts them.
func (a *Archive) MirrorPayloads(ctx context.Context, store Store, c Comparison) (lost int, failure error) {
	// The packs come first, so that none is newer than what the store then shows.
	packs, err := a.payloadPacks(ctx, payloadsPrefix)
	if err != nil {
		return 0, err
	}
	last, err := c.Last(ctx)
	if err != nil {
		return 0, err
	}
	after, through := c.After/a.span*a.span, min(last, max(c.Copied, lastOf(packs)))
	packs = slices.DeleteFunc(packs, func(p payloadPack) bool { return p.Last <= after })
	next, stop := iter.Pull2(store.Names(ctx, after, through))
	defer stop()
	for name, err, more := next(); err != nil || more || len(packs) > 0; {
		s := payloadSpan{archive: a, store: store, through: through, damaged: c.Damaged}
		if more && (len(packs) == 0 || name.Sequence < packs[0].First) {
			s.bounds = a.segmentOf(name.Sequence)
		} else if err == nil {
			s.bounds = a.segmentOf(packs[0].First)
		}
		for ; more && err == nil && name.Sequence <= s.Last; name, err, more = next() {
			s.names = append(s.names, name)
		}
		if err != nil {
			return lost, err
		}
		for ; len(packs) > 0 && packs[0].First <= s.Last; packs = packs[1:] {
			s.packs = append(s.packs, packs[0])
		}
		n, err := s.mirror(ctx)
		if lost += n; errors.Is(err, errMissing) {
			failure = ErrOvertaken
		} else if err != nil {
			return lost, err
		}
	}
	return lost, failure
}
