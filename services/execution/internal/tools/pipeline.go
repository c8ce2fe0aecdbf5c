package tools

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/upstream"
)

// mostTries bounds how often one call is evaluated, if the policy or its server is replaced under it each time.
const mostTries = 5

// Call is the one way to call a tool, for envelopes and API tokens alike. It gives the MCP result, even one marked isError.
// An empty namespace is the caller's own. Only this loop waits for a held call, so nothing is sent once its caller has gone.
func (b *Bridge) Call(
	ctx context.Context, caller *grant.Grant, namespace, name string, arguments []byte, options Options,
) (result []byte, err error) {
	ctx, span := telemetry.Start(ctx, "tool call")
	defer func() { telemetry.End(span, err) }()
	for began, tries := time.Now(), 0; tries < mostTries; {
		result, err = b.try(ctx, b.newCall(ctx, caller, namespace, name), arguments, &options)
		switch flow, unasked := errors.AsType[run.NeedsApproval](err); {
		case unasked:
			options.rules, tries = flow.Rules, tries+1
		case errors.Is(err, errStale), errors.Is(err, errUnapproved), errors.Is(err, errReloaded):
			tries++
		case fault.Reason(err) != fault.ReasonApprovalPending || options.Wait == 0:
			return result, err
		default:
			if err := b.await(ctx, caller, name, began, options, err); err != nil {
				return nil, err
			}
		}
	}
	return nil, fault.Unavailable("%s was not called: %v; try again", name, err)
}

// try takes a call through the steps once.
func (b *Bridge) try(ctx context.Context, c *call, arguments []byte, options *Options) ([]byte, error) {
	c.describe(ctx)
	free, err := b.roomForArguments(ctx, c, len(arguments))
	if err != nil {
		return nil, err
	}
	defer free()

	// Authorize. This step is pure, and nothing has been written yet.
	if refused, err := c.authorizeInTurn(ctx, arguments); err != nil {
		return nil, err
	} else if refused != nil {
		return nil, b.refuse(ctx, c, refused)
	}

	// Take a turn at the tool's server. A call that waits here has cost no commit, and is judged by the policy of the moment that it goes on.
	leave, err := b.takeTurn(ctx, c)
	if err != nil {
		return nil, err
	}
	defer leave()

	// The call is sent on the connection that it was authorized for, even if a reload replaces that.
	done, ok := c.entry.server.keep()
	if !ok {
		return nil, errReloaded
	}
	defer done()

	// Apply policy. This too writes nothing: the fold charges the budgets, at the call's commit.
	if refused, err := b.applyPolicy(ctx, c); err != nil {
		return nil, err
	} else if refused != nil {
		return nil, b.refuse(ctx, c, refused)
	}

	// Choose the account, if the server takes each person's own. Nobody is asked to approve a call that could not be made.
	if refused, err := b.chooseAccount(ctx, c); err != nil {
		return nil, err
	} else if refused != nil {
		return nil, b.refuse(ctx, c, refused)
	}

	// Hold for approval. A call that people have yet to decide stops here, and takes every step again once they have.
	if err := b.hold(ctx, c, options); err != nil {
		return nil, err
	}

	// Record. An envelope's run also checks its task's conditions here, and spends its budgets (run.Tx.RecordCall).
	// If the flow wants an approval that the call lacks, the run records nothing, and the call takes the steps again with the flow's rules.
	// From this commit on, the caller carries the tool's labels, which so cover its progress, its result and its errors.
	// A replica that is stopping waits for the call, and a crash leaves its outcome unknown.
	ctx, release, err := b.deps.Server.DelayStop(ctx, errStopped)
	if err != nil {
		return nil, err
	}
	defer release()
	sequence, err := b.record(ctx, c, c.Called())
	if err != nil {
		return nil, err
	}

	// Recheck, in ledger order. From here on, a revocation cancels the call, and so does a scope that no longer allows it.
	ctx, unbind := c.bind(ctx)
	defer unbind()
	if err := b.recheck(ctx, c, sequence); err != nil {
		return nil, b.settleUnsent(ctx, c, err)
	}

	// Take the fold's result, which every replica reaches alike. Only a call that it allowed is sent.
	if err := b.takeResult(ctx, c, sequence); err != nil {
		return nil, err
	}

	// Send.
	request := upstream.Request{ID: c.ID, Tool: c.entry.tool, Arguments: c.Arguments, Progress: options.Progress, Connection: c.Connection, Sequence: sequence}
	request.Reading = b.room.reading(ctx, c)
	reply := b.send(ctx, c, request)

	// Settle. The return records the values that the policy trusts in the result.
	return b.settle(ctx, c, reply)
}

// recheck asks about the grant again, once the view has the call's commit. So a call loses to
// any revocation or change of scope that the ledger put before it, on whichever replica.
func (b *Bridge) recheck(ctx context.Context, c *call, sequence uint64) error {
	behind := b.deps.Ledger.Await(ctx, sequence)
	return cmp.Or(context.Cause(ctx), behind, c.decide().Err())
}
