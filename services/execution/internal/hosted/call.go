package hosted

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/tools"
)

// Each try of a call that is not sent adds to the record, so the pause grows with the outage.
const (
	shortestPause = 500 * time.Millisecond
	longestPause  = 30 * time.Second
)

// callTool does not wait for a held call, since its task is then parked.
func (a attempt) callTool(ctx context.Context, job *run.Job) ([]byte, error) {
	schema := []byte(job.Spec.GetOutputSchema().GetText())
	if job.Returned != nil {
		return tools.Output(job.Returned, schema)
	}
	result, err := a.call(ctx, job.Spec.Tool, job.Arguments, tools.Options{ForTask: true, Approval: job.Approval})
	if err != nil {
		return nil, err
	}
	return tools.Output(result, schema)
}

// call waits out an outage for as long as the attempt lasts. Unavailable always means that the call was not sent.
func (a attempt) call(ctx context.Context, tool string, arguments []byte, options tools.Options) (result []byte, err error) {
	for start := time.Now(); ; {
		result, err = a.Tools.Call(ctx, a.envelope, a.ref.Namespace, tool, arguments, options)
		if !fault.IsUnavailable(err) || backoff.Sleep(ctx, min(max(time.Since(start)/2, shortestPause), longestPause)) != nil {
			break
		}
	}
	if ambiguous, ok := errors.AsType[tools.Ambiguous](err); ok {
		return nil, fmt.Errorf("the call to %s was refused: %s", tool, ambiguous.Reason)
	}
	if over, ok := errors.AsType[run.OverTotal](err); ok {
		return nil, fmt.Errorf("the call to %s was refused: %s", tool, over.Reason)
	}
	if reason := fault.Reason(err); reason == fault.ReasonDenied || reason == fault.ReasonBudgetSpent || reason == fault.ReasonConnectionRequired {
		return nil, fmt.Errorf("%s: %w", reason, err)
	}
	if errors.Is(err, fault.ErrNotFound) {
		return nil, fmt.Errorf("the call to %s was refused: there is no such tool, or the task's grant or budget does not allow the call", tool)
	}
	return result, err
}
