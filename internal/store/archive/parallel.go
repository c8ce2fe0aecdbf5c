package archive

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A bucket answers slowly, so several requests go at once. Each part that is read ahead holds a few frames at most.
const atOnce, batchesAhead = 8, 8

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// readAhead gives the messages of n parts in order, while it reads the next few.
func readAhead(ctx context.Context, n int, read func(ctx context.Context, i int, send func(Message) error) error) Messages {
	type part struct {
		batches chan []Message
		err     error
	}
	return sequenceOf(func(send func(Message) error) error {
		if n == 1 {
			return read(ctx, 0, send)
		}
		var readers sync.WaitGroup
		defer readers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		fill := func(p *part, i int) {
			defer close(p.batches)
			var batch []Message
			size := 0
			flush := func() error {
				select {
				case p.batches <- batch:
					batch, size = nil, 0
					return nil
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			p.err = read(ctx, i, func(m Message) error {
				if batch, size = append(batch, m), size+len(m.Data); size < frameBytes {
					return nil
				}
				return flush()
			})
			if err := flush(); p.err == nil {
				p.err = err
			}
		}
		var parts []*part
		for done := range n {
			// It starts with one, since many readers want only the first few messages.
			for i := done + len(parts); i < n && len(parts) < min(atOnce, 2*done+1); i++ {
				p := &part{batches: make(chan []Message, batchesAhead)}
				parts = append(parts, p)
				readers.Go(func() { fill(p, i) })
			}
			for batch := range parts[0].batches {
				if err := each(listed(batch), send); err != nil {
					return err
				}
			}
			if parts[0].err != nil {
				return parts[0].err
			}
			parts = parts[1:]
		}
		return nil
	})
}
