package archive

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
)

// These are for a restore, so no writer may be running. What they take out of use is moved under the prefix aside.
// Each may be repeated after a crash.

// Extent is End, but if the newest tail is damaged, it gives that tail's first sequence and false.
func (a *Archive) Extent(ctx context.Context) (end uint64, whole bool, err error) {
	if end, err = a.End(ctx); !errors.Is(err, ErrDamaged) {
		return end, true, err
	}
	firsts, failure := a.numbers(ctx, tailsPrefix)
	if len(firsts) == 0 {
		return 0, false, errors.Join(failure, err)
	}
	return firsts[len(firsts)-1], false, nil
}

// Rewind makes the archive end at a sequence, so that it can follow a ledger that has lost what came after.
// If damage comes first in that sequence's span, it ends there, but never before trim, the ledger's last.
func (a *Archive) Rewind(ctx context.Context, end uint64, trim Trim, aside string) error {
	kept, messages, err := a.spanUpTo(ctx, end, trim.GetThrough())
	if err != nil {
		return err
	}
	var dropped []string
	for _, prefix := range []string{tailsPrefix, segmentsPrefix, indexPrefix} {
		objects, err := a.list(ctx, prefix)
		if err != nil {
			return err
		}
		from := map[string]uint64{tailsPrefix: kept.First, segmentsPrefix: a.segmentOf(kept.Last + 1).First, indexPrefix: trim.GetThrough() + 1}[prefix]
		for _, object := range objects {
			if path.Base(object.Key) >= numbered("", from) {
				dropped = append(dropped, object.Key)
			}
		}
	}
	if err := a.copyAside(ctx, dropped, aside); err != nil {
		return err
	}
	if kept.Last > 0 {
		tail := numbered(tailsPrefix, kept.First)
		if err := a.putPack(ctx, tail, replace, kept, listed(messages)); err != nil {
			return err
		}
		dropped = slices.DeleteFunc(dropped, func(key string) bool { return key == tail })
	}
	// Tails go last, and the newest of them last of all: while that is there, the archive shows that it ends too late.
	slices.Sort(dropped)
	return a.removeAll(ctx, dropped)
}

// spanUpTo reads the span that has a sequence, up to there or to any damage after floor.
func (a *Archive) spanUpTo(ctx context.Context, end, floor uint64) (kept bounds, messages []Message, err error) {
	if end == 0 {
		return bounds{}, nil, nil
	}
	kept = bounds{a.segmentOf(end).First, end}
	read := kept.First - 1
	err = each(a.Messages(ctx, read, end), func(m Message) error {
		messages, read = append(messages, m), m.Sequence
		return nil
	})
	if errors.Is(err, ErrDamaged) && floor <= read && read < end {
		return a.spanUpTo(ctx, read, floor)
	}
	return kept, messages, err
}

// Reindex is Index from nothing, in place of every index that is stored.
func (a *Archive) Reindex(ctx context.Context, through uint64, aside string) (Trim, error) {
	objects, err := a.list(ctx, indexPrefix)
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	if err := a.copyAside(ctx, keys, aside); err != nil {
		return nil, err
	}
	if err := a.removeAll(ctx, keys); err != nil {
		return nil, err
	}
	return a.Index(ctx, nil, through)
}

func (a *Archive) copyAside(ctx context.Context, keys []string, aside string) error {
	return inParallel(keys, func(key string) error {
		object, err := a.bucket.NewReader(ctx, key, nil)
		if err != nil {
			return failed(key, err)
		}
		defer object.Close()
		return a.put(ctx, path.Join(aside, key), replace, func(w io.Writer) error {
			_, err := io.Copy(w, object)
			return failed(key, err)
		})
	})
}

func (a *Archive) removeAll(ctx context.Context, keys []string) error {
	defer a.tables.Purge()
	defer a.manifests.Purge()
	for _, key := range keys {
		if err := a.remove(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
