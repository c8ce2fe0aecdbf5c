package bidding

import (
	"testing"

	"github.com/remit/remit/services/bidding/internal/pool"
)

func TestAFeedThatIsTooFarBehindIsEndedAndNeverWaitedFor(t *testing.T) {
	overflowed := false
	b := newBacklog(func() { overflowed = true })
	for range unreadEndings {
		b.push(pool.Notice{})
	}
	if _, err := b.pop(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	if b.push(pool.Notice{}); overflowed {
		t.Fatal("reading made no room")
	}
	if b.push(pool.Notice{}); !overflowed || len(b.notices) != unreadEndings {
		t.Fatalf("overflowed is %t with %d notices", overflowed, len(b.notices))
	}
}
