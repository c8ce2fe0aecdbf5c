package bidding

import (
	"context"
	"slices"
	"sync"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/services/bidding/internal/pool"
)

const (
	// unreadEndings is how many closed and lost events a feed may be behind by.
	unreadEndings = 2 * limit.Items
	// sweepFrom is the length below which a backlog is not worth sweeping.
	sweepFrom = 1024
)

var errBehind = fault.Unavailable("the feed was read too slowly; connect again")

// backlog holds a feed's notices, so that a slow reader never holds up the
// ledger's follower. It sheds what has closed unread, so its length is bounded
// by what is open, and by unreadEndings.
type backlog struct {
	overflow func()
	pushed   chan struct{}

	mu      sync.Mutex
	notices []pool.Notice
	endings int
	sweepAt int
}

func newBacklog(overflow func()) *backlog {
	return &backlog{overflow: overflow, pushed: make(chan struct{}, 1), sweepAt: sweepFrom}
}

func (b *backlog) push(notice pool.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if notice.Final() {
		if b.endings == unreadEndings {
			b.overflow()
			return
		}
		b.endings++
	}
	if len(b.notices) >= b.sweepAt {
		b.notices = slices.DeleteFunc(b.notices, pool.Notice.Stale)
		b.sweepAt = 2*len(b.notices) + sweepFrom
	}
	b.notices = append(b.notices, notice)
	signal(b.pushed)
}

// pop waits for a notice that is not stale, and gives up to most of them.
func (b *backlog) pop(ctx context.Context, most int) ([]pool.Notice, error) {
	for {
		if notices := b.take(most); len(notices) > 0 {
			return notices, nil
		}
		select {
		case <-b.pushed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (b *backlog) take(most int) (taken []pool.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.notices) > 0 && len(taken) < most {
		notice := b.notices[0]
		b.notices[0], b.notices = pool.Notice{}, b.notices[1:]
		if notice.Final() {
			b.endings--
		}
		if !notice.Stale() {
			taken = append(taken, notice)
		}
	}
	return taken
}
