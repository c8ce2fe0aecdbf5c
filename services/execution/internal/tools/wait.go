package tools

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/enforce"
)

const (
	// UntilDecided is a wait that only a decision, the hold's expiry or the caller's end can cut short.
	UntilDecided time.Duration = math.MaxInt64
)

// Options are what a caller may choose about a call.
type Options struct {
	// Progress gets the tool's reports, and the gateway's while the call is held. It may be nil.
	Progress func(*remitv1.ToolProgress)
	// Wait is how long a held call waits before it gives APPROVAL_PENDING, which fault.PendingApproval reads.
	Wait time.Duration
	// Approval resumes a held call. If that has been spent or has expired, the call fails, and is not held afresh.
	Approval string
	// ForTask binds an envelope's hold to its task. The hold outlasts the envelope, and a later one of that task may spend it.
	// Its decisions are CALL_DECIDED events of the task, and the one whose state is not pending is the last.
	ForTask bool

	// rules are a flow's own approval rules that match the call, once its run has named them.
	rules []*remitv1.PolicyRule
}

// await gives nil once a hold is pending no more, or the caller's scope is narrowed. It gives pending when the wait is over, or the replica stops.
func (b *Bridge) await(ctx context.Context, caller *grant.Grant, tool string, began time.Time, options Options, pending error) error {
	ctx, unbind := caller.Bind(ctx, caller.ToolPermissions(tool)...)
	defer unbind()
	narrowed, narrowings := make(chan struct{}), caller.Narrowings()
	defer caller.Watch(func() bool { return caller.Narrowings() == narrowings }, func() { close(narrowed) })()
	changed, leave := b.waiters.join(options.Approval)
	defer leave()
	_, expires := fault.PendingApproval(pending)
	expired, over := time.After(time.Until(expires)), time.After(options.Wait-time.Since(began))
	stopping := b.stopping.Done()
	if options.Wait == UntilDecided { // a hosted agent has nobody to answer, and its runner ends it
		stopping = nil
	}
	for {
		h := b.fold.Holds().Get(options.Approval)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !caller.Live(time.Now()):
			return fault.ErrUnauthenticated
		case h == nil || h.State() != enforce.Pending || h.Expired(time.Now()) || caller.Narrowings() != narrowings:
			return nil
		case options.Progress != nil: // the edge asks for short waits, so these come often
			options.Progress(&remitv1.ToolProgress{Progress: time.Since(h.HeldAt).Seconds(), Message: errPending(h).Error(), ApprovalId: h.ApprovalId})
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-narrowed:
		case <-expired:
		case <-over:
			return errPending(h)
		case <-stopping:
			return errPending(h)
		}
	}
}

// waiters wakes the callers that wait on this replica.
type waiters struct {
	mu         sync.Mutex
	byApproval map[string]map[chan struct{}]bool
}

func (w *waiters) join(approvalID string) (changed <-chan struct{}, leave func()) {
	signal := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byApproval == nil {
		w.byApproval = map[string]map[chan struct{}]bool{}
	}
	if w.byApproval[approvalID] == nil {
		w.byApproval[approvalID] = map[chan struct{}]bool{}
	}
	w.byApproval[approvalID][signal] = true
	return signal, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byApproval[approvalID], signal); len(w.byApproval[approvalID]) == 0 {
			delete(w.byApproval, approvalID)
		}
	}
}

// apply comes after the fold's, so a caller that wakes finds the change there.
func (w *waiters) apply(commit *ledger.Commit) {
	for _, event := range commit.Events {
		if id := event.GetCallDecided().GetApprovalId() + event.GetCallHeld().GetReplaces(); id != "" {
			w.wake(id)
		}
	}
}

func (w *waiters) wake(approvalID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for signal := range w.byApproval[approvalID] {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
