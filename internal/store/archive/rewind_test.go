package archive

import (
	"context"
	"errors"
	"slices"
	"testing"

	"gocloud.dev/blob/driver"
)

// dying is a store that removes only so many objects.
type dying struct {
	driver.Bucket
	left int
}

func (d *dying) Delete(ctx context.Context, key string, options *driver.DeleteOptions) error {
	if d.left--; d.left < 0 {
		return errors.New("crashed")
	}
	return d.Bucket.Delete(ctx, key, options)
}

func TestARewoundArchiveFollowsAnotherHistoryWhereverItCrashed(t *testing.T) {
	ctx, span := t.Context(), small("").span
	last := 3*span + 2
	old, next := history("old", last), history("new", last)
	for _, end := range []uint64{0, span, span + 3, last - 1} {
		for crashed, step := true, 0; crashed; step++ {
			dir := t.TempDir()
			a, first := small(dir), Over(&dying{Folder(dir), step})
			check(t, a.Append(ctx, 1, last-1, within(old, 0, last-1)))
			check(t, a.Append(ctx, last, last, within(old, last-1, last)))
			first.span = span
			if crashed = first.Rewind(ctx, end, nil, "aside") != nil; crashed {
				if must(a.End(ctx)) <= end {
					t.Fatalf("at step %d to %d, it looks as if it were done", step, end)
				}
				expect(t, a.Messages(ctx, 0, end), within(old, 0, end))
				check(t, a.Rewind(ctx, end, nil, "again"))
			}
			check(t, a.Append(ctx, end+1, last, within(next, end, last)))
			expect(t, a.Messages(ctx, 0, last), slices.Concat(within(old, 0, end), within(next, end, last)))
			expect(t, small(dir+"/aside").Messages(ctx, end, last), within(old, end, last))
		}
	}
}
