package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/enforce"
	"github.com/remit/remit/services/execution/internal/run"
)

// pageArgumentBytes ends a page early, since arguments are never cut short.
const pageArgumentBytes = 4 << 20

func (b *Bridge) listHeldCalls(ctx context.Context, caller *grant.Grant, request *remitv1.ListHeldCallsRequest) (*remitv1.ListHeldCallsResponse, error) {
	listing, err := access.List(caller, request)
	if err != nil {
		return nil, err
	}
	if request.GetEnded() && request.Id == "" {
		return nil, fault.Invalid("id", "is required with ended")
	}
	listing.All = request.Namespace == ""
	now := time.Now()
	waiting := slices.DeleteFunc(b.fold.Holds().All(), func(h *enforce.Hold) bool {
		unsent := request.All && h.State() == enforce.Approved && h.SpentBy == ""
		if !listing.Has(h.Namespace) || request.Id != "" && request.Id != h.ApprovalId || h.State() != enforce.Pending && !unsent {
			return true
		}
		g := b.grantOf(h, now)
		// With no rule to name anyone, only an admin is allowed.
		return g == nil || len(undecided(caller, h, g)) == 0 && !access.Allows(caller, "ListHeldCalls", access.HeldCall{Namespace: h.Namespace, Grant: g})
	})
	size := 0
	waiting, next, err := page.CutWhile(request, waiting,
		func(h *enforce.Hold) string { return fmt.Sprintf("%016x", h.Sequence) },
		func(h *enforce.Hold) bool { size += int(h.Arguments.GetSize()); return size <= pageArgumentBytes })
	reply := &remitv1.ListHeldCallsResponse{NextPageToken: next}
	for _, h := range waiting {
		arguments, err := b.load(ctx, h.Arguments, h.Sequence)
		if errors.Is(err, fault.ErrNotFound) { // they have just expired
			continue
		} else if err != nil {
			return nil, err
		}
		if narrowedOut(b.grantOf(h, now), h, arguments) {
			continue
		}
		if err := b.deps.LabelReader(ctx, caller, h.Namespace, h.Labels.Via(h.Caller.GetGrantId())); err != nil {
			return nil, err
		}
		shown, g := show(h), b.grantOf(h, now)
		shown.Arguments, shown.CanDecide = asJSON(arguments), g != nil && len(undecided(caller, h, g)) > 0
		reply.Calls = append(reply.Calls, shown)
	}
	if err == nil && len(reply.Calls) == 0 && request.GetEnded() {
		reply.Calls, err = b.showEnded(ctx, caller, request)
	}
	return reply, err
}

// narrowedOut reports whether a narrowing has put a held call beyond its grant. It would be refused even if it were approved.
func narrowedOut(g *grant.Grant, h *enforce.Hold, arguments []byte) bool {
	if g == nil || g.Narrowings() == 0 {
		return false
	}
	args, _ := expr.Decode(arguments) // they were read before they were held
	if h.ForTask {                    // g is above the envelope that would make the call
		return g.Lacking(func(s *remitv1.Scope) bool { return scope.AllowsCall(s.Tools, h.Tool, args) }) != nil
	}
	return !access.Allows(g, "CallTool", access.Call{Tool: h.Tool, Args: args})
}

// undecided gives the ids of the rules that name a person, and still want their decision. g is the hold's grant.
func undecided(person *grant.Grant, h *enforce.Hold, g *grant.Grant) (rules []string) {
	for _, rule := range h.Rules {
		if !h.Meets(rule) && !h.HasApproved(rule.Id, person.Actor()) && mayDecide(person, h, g, rule).Allowed() {
			rules = append(rules, rule.Id)
		}
	}
	return rules
}

func mayDecide(person *grant.Grant, h *enforce.Hold, g *grant.Grant, rule *ledgerv1.ApprovalRule) access.Decision {
	return access.Decide(person, "DecideCall", access.HeldCall{Namespace: h.Namespace, Grant: g, Rule: rule})
}

func (b *Bridge) decideCall(ctx context.Context, caller *grant.Grant, request *remitv1.DecideCallRequest) (*remitv1.HeldCall, error) {
	switch {
	case request.Approved == nil:
		return nil, fault.Invalid("approved", "is required")
	case request.Digest == "":
		return nil, fault.Invalid("digest", "is required: give the digest of the arguments that were shown")
	}
	h, _, err := b.checkDecision(caller, request) // so that a stranger never reaches the hold's subject
	if err != nil {
		return nil, err
	}
	err = b.recordHold(ctx, holdSubject{h.Namespace, h.Run, h.Task, h.CallHeld}, service.Unchanged(ctx), func(_ *run.Tx, seal run.Seal) (*ledgerv1.Event, error) {
		current, rules, err := b.checkDecision(caller, request)
		if err != nil {
			return nil, err
		}
		decided := &ledgerv1.CallDecided{
			ApprovalId: current.ApprovalId, Tool: current.Tool, Approved: *request.Approved, Digest: current.Arguments.GetDigest(), Rules: rules,
		}
		event := &ledgerv1.Event{Actor: caller.Actor(), Note: seal([]byte(limit.Note(request.Reason))), Body: &ledgerv1.Event_CallDecided{CallDecided: decided}}
		if request.Reason != "" {
			event.Labels = b.deps.Labels.Of(caller, current.Namespace)
		}
		h = current.Decided(event, 0)
		decided.State = h.State()
		return event, nil
	})
	if err != nil {
		return nil, err
	}
	return show(h), nil
}

// checkDecision gives the hold, and the rules that the decision counts for. Only a person whom it names learns that it exists.
func (b *Bridge) checkDecision(caller *grant.Grant, request *remitv1.DecideCallRequest) (h *enforce.Hold, rules []string, err error) {
	var g *grant.Grant
	if h = b.fold.Holds().Get(request.Id); h != nil {
		g = b.grantOf(h, time.Now())
	}
	if g == nil {
		return nil, nil, fault.ErrNotFound
	}
	var decision access.Decision
	for _, rule := range h.Rules {
		if !decision.Allowed() {
			decision = mayDecide(caller, h, g, rule)
		}
	}
	switch rules = undecided(caller, h, g); {
	case !decision.Allowed():
		return nil, nil, decision.Err()
	case !strings.EqualFold(request.Digest, payload.Digest(h.Arguments.GetDigest())):
		return nil, nil, fault.Conflict(fault.Reason(run.ErrStaleDigest), "the digest is not that of the held call's arguments")
	case h.State() != enforce.Pending:
		return nil, nil, fault.Conflict(reasonAlreadyDecided, "the call has already been %s", h.State())
	case len(rules) == 0:
		return nil, nil, fault.Conflict(reasonAlreadyDecided, "the call now waits for other people, under the rule %s", h.Unmet().Id)
	}
	return h, rules, nil
}

const reasonAlreadyDecided = "ALREADY_DECIDED"

func show(h *enforce.Hold) *remitv1.HeldCall {
	shown := &remitv1.HeldCall{
		Id: h.ApprovalId, Tool: h.Tool, Digest: payload.Digest(h.Arguments.GetDigest()), Caller: h.Caller.GetName(), Owner: h.Owner.GetName(),
		RunId: h.Run, Rule: h.Unmet().GetId(), Reason: h.Unmet().GetReason(), ExpiresAt: h.ExpiresAt, HeldAt: timestamppb.New(h.HeldAt),
		GrantId: h.GrantId, State: h.State(), Labels: h.Labels.Names(), LabelOrigins: h.Labels, Namespace: h.Namespace,
	}
	if h.Rejection != nil {
		shown.RejectedBy = h.Rejection.By.GetName()
	}
	if h.Run != "" {
		shown.TaskId = ids.Task(h.Run, h.Task)
	}
	for _, rule := range h.Rules {
		shown.Rules = append(shown.Rules, &remitv1.HeldCallRule{
			Id: rule.Id, Reason: rule.Reason, Approvers: rule.Approvers, Quorum: rule.Quorum, Independent: rule.Independent, ApprovedBy: h.ApprovedBy(rule.Id),
		})
	}
	return shown
}
