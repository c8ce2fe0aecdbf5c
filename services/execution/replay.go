package execution

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/replay"
)

// mostReplays bounds those that one replica runs at once, since each keeps a core busy. Others wait their turn.
const mostReplays = 2

func (s *server) replayPolicy(ctx context.Context, caller *grant.Grant, request *remitv1.ReplayPolicyRequest) (*remitv1.PolicyReplay, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	if request.Policy == nil {
		return nil, fault.Invalid("policy", "is required")
	}
	draft, err := policy.Compile(request.Policy)
	if err != nil {
		return nil, err
	}
	period, err := replayPeriod(request)
	if err != nil {
		return nil, err
	}
	end := s.Ledger.Sequence() // so that it ends, however fast calls come
	select {
	case s.replays <- struct{}{}:
		defer func() { <-s.replays }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	r := replay.New(draft, period, func(commit *ledger.Commit, ref *ledgerv1.Payload) ([]byte, error) {
		return s.Payloads.Load(ctx, ref, commit.Inline)
	})
	operator := s.Ledger.ReadTo(ctx, ledger.Root, ledger.AuthorityTopic, 0, end)
	for _, commits := range []ledgerstore.Commits{operator, s.Ledger.ReadTo(ctx, namespace, ledger.AnyTopic, 0, end)} {
		for commit, err := range commits {
			if err != nil {
				return nil, err
			}
			if r.Past(commit) {
				break
			}
			if err := r.Apply(commit); err != nil {
				return nil, err
			}
		}
	}
	result := r.Result()
	result.Warnings = s.flows.PolicyWarnings(caller, namespace, draft)
	return result, nil
}

func replayPeriod(request *remitv1.ReplayPolicyRequest) (replay.Period, error) {
	period := replay.Period{Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	if request.Since != nil {
		period.Since = request.Since.AsTime()
	}
	if request.Until != nil {
		period.Until = request.Until.AsTime()
	}
	if !period.Since.Before(period.Until) {
		return period, fault.Invalid("until", "must be after since")
	}
	return period, nil
}
