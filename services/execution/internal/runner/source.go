package runner

import (
	"context"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/services/execution/internal/run"
)

// Source reads an ended run for a retry: its first so many commits or, with 0, all.
func (r *Runner) Source(ctx context.Context, ref Ref, commits uint64) (*run.Source, error) {
	source := run.NewSource(ref.ID, func(p *ledgerv1.Payload, inline func([]byte) []byte) (payload.Blob, error) {
		blob, err := r.deps.Payloads.LoadBlob(ctx, p, inline)
		if err != nil && ctx.Err() != nil {
			return blob, errStopping
		}
		return blob, err
	})
	for commit, err := range r.deps.Ledger.Read(ctx, ref.Namespace, ledger.RunTopic(ref.ID), 0) {
		if fault.Reason(err) == fault.ReasonDataLoss {
			return nil, err
		} else if err != nil {
			return nil, errUnread
		}
		if source.Apply(commit); source.Commits == commits {
			break
		}
	}
	if !source.Ended() || source.Commits < commits {
		return nil, errUnread
	}
	return source, nil
}

var errUnread = fault.Unavailable("the run to be retried cannot be read just now; try again")

func (a *actor) readSource(retry *ledgerv1.Retry) (_ *run.Source, err error) {
	// Until a retry's first commit is stored, another request for it may win.
	if a.source == nil || a.sourceOf != retry {
		a.source, err = a.Source(a.ctx, Ref{ledger.AnyNamespace, retry.Source}, retry.Commits)
		a.sourceOf = retry
	}
	return a.source, err
}

func (a *actor) dropSource() {
	if a.state.Ended() || a.state.StillCopying() == nil {
		a.source, a.sourceOf = nil, nil
	}
}
