// Package hosted is the agents that the gateway runs itself: the tool branch and
// the analysis branch. Each works through its envelope, like any outside agent.
package hosted

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/internal/platform/model"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/analyst"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
	"github.com/remit/remit/services/execution/internal/tools"
)

// Deliver records an envelope's artifact.
type Deliver func(ctx context.Context, envelope *grant.Grant, output []byte, usage *remitv1.Usage) error

// Agents does the work of hosted agents' envelopes.
type Agents struct {
	Deps    *service.Deps
	Runs    *runner.Runner
	Tools   *tools.Bridge
	Deliver Deliver
	// They are apart, so that no tool task waits for a model, which may itself be waiting for a person.
	ToolRoom, ModelRoom Room
}

// attempt is one envelope's work.
type attempt struct {
	*Agents
	ref      runner.Ref
	envelope *grant.Grant
}

// Work makes one attempt. If it is cut short, its heartbeats stop, and the watchdog has it made again.
func (h *Agents) Work(ctx context.Context, ref runner.Ref, envelopeID string) {
	envelope := h.Deps.Grants.Resolve(envelopeID, time.Now())
	if envelope == nil {
		return
	}
	ctx, stop := envelope.Bind(ctx)
	defer stop()
	a := attempt{h, ref, envelope}
	go a.sendHeartbeats(ctx)
	if err := a.work(ctx); err != nil && ctx.Err() == nil {
		_ = a.record(ctx, func(tx *run.Tx) error { return a.end(tx, err) })
	}
}

// finalCauses has the refusals of a tool task's call that no further attempt may follow, by reason.
var finalCauses = map[string]string{
	fault.ReasonDenied: run.CauseDenied, fault.ReasonRejected: run.CauseCallRejected, fault.ReasonApprovalExpired: run.CauseApprovalExpired,
}

// end records why there is no artifact. A model is told of its calls' refusals, so those that come here are a tool task's.
func (a attempt) end(tx *run.Tx, why error) error {
	_, outOfTokens := errors.AsType[run.OutOfTokens](why)
	switch approval, _ := fault.PendingApproval(why); {
	case approval != "":
		return tx.Park(a.envelope.ID, approval)
	case finalCauses[fault.Reason(why)] != "":
		return tx.Refused(a.envelope.ID, finalCauses[fault.Reason(why)], why.Error())
	case outOfTokens, errors.Is(why, model.ErrTooManyTools):
		return tx.ExceedLimit(a.envelope.ID, why.Error())
	}
	return tx.GiveUp(a.envelope.ID, why.Error())
}

func (a attempt) sendHeartbeats(ctx context.Context) {
	for backoff.Sleep(ctx, run.HostedInterval/3) == nil {
		_ = a.Deps.Mesh.Broadcast(&meshv1.Heartbeat{EnvelopeId: a.envelope.ID}) // the next may get through
	}
}

func (a attempt) work(ctx context.Context) error {
	job, leave, err := a.load(ctx)
	if err != nil {
		return err
	}
	defer leave()
	var output []byte
	switch job.Spec.ExecutionModel {
	case plan.ModelTool:
		output, err = a.callTool(ctx, job)
	case plan.ModelAnalysis:
		output, err = a.analyse(ctx, job)
	default:
		return a.decompose(ctx, job)
	}
	if err == nil {
		output, err = codec.Canonical(output)
	}
	if err != nil {
		return err
	}
	return backoff.Persist(ctx, fault.IsUnavailable, func() error { return a.Deliver(ctx, a.envelope, output, nil) })
}

func (a attempt) analyse(ctx context.Context, job *run.Job) ([]byte, error) {
	kept := &results{Room: a.ModelRoom, holder: turns.Holder{Namespace: a.ref.Namespace, Member: "results"}}
	defer kept.leave()
	analystJob := a.analystJob(ctx, job)
	analystJob.Keep = kept.add
	return analyst.New(a.Deps.Current().Model).Analyse(schema.For(ctx, a.ref.Namespace), analystJob)
}

func (a attempt) decompose(ctx context.Context, job *run.Job) error {
	tasks, err := analyst.New(a.Deps.Current().Model).Decompose(ctx, a.analystJob(ctx, job), job.Capabilities)
	if err != nil {
		return err
	}
	return a.record(ctx, func(tx *run.Tx) error { return tx.Decompose(a.envelope.ID, tasks) })
}

// analystJob gives a model what an outside agent would be shown.
func (a attempt) analystJob(ctx context.Context, job *run.Job) analyst.Job {
	text := func(json *remitv1.Json) []byte { return []byte(json.GetText()) }
	shown := job.Assignment
	analystJob := analyst.Job{
		Prompt: shown.ContextPrompt, Feedback: shown.Feedback, MaxToolCalls: job.Spec.MaxToolCalls,
		Named: shown.Envelope.Tools, Deadline: a.envelope.Expires,
		Input: text(shown.Input), Inputs: text(shown.Inputs), Item: text(shown.Item), OutputSchema: text(shown.OutputSchema),
		Call: func(ctx context.Context, tool string, arguments []byte) ([]byte, error) {
			return a.call(ctx, tool, arguments, tools.Options{Wait: tools.UntilDecided})
		},
		MayAsk: func(ctx context.Context) error {
			return a.see(ctx, func(r *run.Reader) error { return r.MayAskModel(a.envelope.ID) })
		},
		Used: func(ctx context.Context, usage *remitv1.Usage) error {
			return a.record(ctx, func(tx *run.Tx) error { return tx.Used(a.envelope.ID, usage) })
		},
	}
	for _, tool := range a.Tools.List(ctx, a.envelope, a.ref.Namespace) {
		analystJob.Tools = append(analystJob.Tools, analyst.Tool{Name: tool.Name, Description: tool.Description, InputSchema: text(tool.InputSchema)})
	}
	return analystJob
}

func (a attempt) see(ctx context.Context, look func(*run.Reader) error) error {
	return backoff.Persist(ctx, fault.IsUnavailable, func() error {
		_, err := runner.See(ctx, a.Runs, a.ref, func(r *run.Reader) (any, error) { return nil, look(r) })
		return err
	})
}

// record outlasts an outage of the ledger, so that finished work is not thrown away.
func (a attempt) record(ctx context.Context, decide func(*run.Tx) error) error {
	return backoff.Persist(ctx, fault.IsUnavailable, func() error {
		_, err := a.Runs.Do(ctx, a.ref, decide)
		return err
	})
}
