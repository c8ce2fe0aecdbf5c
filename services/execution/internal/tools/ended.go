package tools

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/enforce"
)

// showEnded gives a held call that no longer waits for the caller, so that one whose decision got no reply can find out what became of it.
func (b *Bridge) showEnded(ctx context.Context, caller *grant.Grant, request *remitv1.ListHeldCallsRequest) (_ []*remitv1.HeldCall, err error) {
	h, now := b.fold.Holds().Get(request.Id), time.Now()
	live := h != nil && b.grantOf(h, now) != nil
	if h == nil || !caller.Sees(h.Namespace) {
		if h, err = b.readHold(ctx, caller, request.RunId, request.Id); h == nil {
			return nil, err
		}
	}
	if !access.Allows(caller, "ListHeldCalls", access.PastCall{Namespace: h.Namespace, Owner: h.Owner.GetEntityId(), Rules: h.Rules}) {
		return nil, nil
	}
	shown := show(h)
	switch {
	case live || h.State() != enforce.Pending:
	case h.Expired(now):
		shown.State = "expired"
	default:
		shown.State = "withdrawn"
	}
	return []*remitv1.HeldCall{shown}, b.deps.LabelReader(ctx, caller, h.Namespace, h.Labels.Via(h.Caller.GetGrantId()))
}

// readHold finds in a run's commits a hold that the fold has forgotten, or gives nil.
func (b *Bridge) readHold(ctx context.Context, caller *grant.Grant, run, id string) (h *enforce.Hold, _ error) {
	if _, task, ok := ids.Split(run); !ok || task != "" {
		return nil, nil
	}
	namespace := caller.Namespace
	if caller.IsOperator() {
		namespace = ledger.AnyNamespace
	}
	for commit, err := range b.deps.Ledger.Read(ctx, namespace, ledger.RunTopic(run), 0) {
		if err != nil {
			return nil, err
		}
		for _, event := range commit.Events {
			if event.GetCallHeld().GetApprovalId() == id {
				h = enforce.NewHold(commit, event)
			} else if h != nil && event.GetCallDecided().GetApprovalId() == id {
				h = h.Decided(event, commit.Sequence)
			}
		}
	}
	return h, nil
}
