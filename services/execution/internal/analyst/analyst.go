// Package analyst has a model carry out a task, or split one. It holds no
// authority of its own: each tool call goes through the job's Call.
package analyst

import (
	"context"
	"fmt"
	"time"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/model"
	"github.com/remit/remit/pkg/remitv1"
)

const (
	// mostTurns bounds the model's replies in one attempt.
	mostTurns = 32
	// mostCalls bounds the calls of a task that has no budget.
	mostCalls = 256
)

// Tool is one that the task's envelope holds.
type Tool struct {
	Name, Description string
	InputSchema       []byte
}

// Job is one attempt at a task.
type Job struct {
	Prompt, Feedback                  string
	Input, Inputs, Item, OutputSchema []byte
	Tools                             []Tool
	// Named are the task's rules for tools, each a name or a pattern.
	Named        []*remitv1.ToolRule
	MaxToolCalls *uint32
	// Deadline is the attempt's, if it has one.
	Deadline time.Time
	// Call uses a tool, and gives its MCP result. The model is told of an error, unless ctx has ended.
	Call func(ctx context.Context, tool string, arguments []byte) (mcpResult []byte, err error)
	// Keep is told the size of each result that joins the conversation, and may wait for room. An error ends the attempt.
	Keep func(ctx context.Context, bytes int) error
	// MayAsk is called before each request to the model. An error ends the attempt.
	MayAsk func(ctx context.Context) error
	// Used is called after each of the model's replies, useless ones included. An error ends the attempt.
	Used func(ctx context.Context, usage *remitv1.Usage) error
}

// Analyst is safe for concurrent use.
type Analyst struct {
	model *model.Client
	// noModel says why model is nil.
	noModel error
}

// New makes an analyst. Without a model, each job fails and says what to configure.
func New(cfg config.Model) *Analyst {
	client, err := model.New(cfg)
	return &Analyst{model: client, noModel: err}
}

// Analyse gives the task's output, as JSON. The error's text is the reason that the attempt failed.
func (a *Analyst) Analyse(ctx context.Context, job Job) (output []byte, err error) {
	if err := job.checkTools(); err != nil {
		return nil, err
	}
	form := formOf(job.OutputSchema)
	messages, err := job.prompt(analysing+form.instructions(), nil)
	if err != nil {
		return nil, err
	}
	tools := newToolbox(job)
	request := model.Request{Messages: messages, Tools: tools.offered, Schema: form.schema}
	for turn := 1; ; turn++ {
		request.NoCalls = request.NoCalls || turn == mostTurns || tools.left == 0
		reply, err := a.ask(ctx, job, request)
		switch {
		case err != nil:
			return nil, err
		case len(reply.Calls) == 0 && !request.MayCall():
			return form.read(reply)
		case len(reply.Calls) == 0:
			problem := form.schemaError(ctx, reply)
			if problem == nil {
				return form.read(reply)
			}
			// It wrote without the format, which would have kept it from its tools. Another attempt would repeat its calls.
			request.Messages, request.NoCalls = append(request.Messages, reply.Message(), form.again(problem)), true
			continue
		case request.NoCalls:
			return nil, fmt.Errorf("the model was still calling tools at its limit, after %d turns and %d calls", turn, tools.made)
		}
		if err := job.mayAsk(ctx); err != nil { // no tool should act for a model that will never see the result
			return nil, err
		}
		request.Messages = append(request.Messages, reply.Message())
		for _, call := range reply.Calls {
			result := tools.call(ctx, call)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if job.Keep != nil {
				if err := job.Keep(ctx, len(result)); err != nil {
					return nil, err
				}
			}
			request.Messages = append(request.Messages, model.Result(call, result))
		}
	}
}

func (a *Analyst) ask(ctx context.Context, job Job, request model.Request) (model.Reply, error) {
	if a.noModel != nil {
		return model.Reply{}, a.noModel
	}
	if err := job.mayAsk(ctx); err != nil {
		return model.Reply{}, err
	}
	request.Deadline = job.Deadline
	reply, err := a.model.Complete(ctx, request)
	if reply.Usage != nil && job.Used != nil {
		if err := job.Used(ctx, reply.Usage); err != nil {
			return model.Reply{}, err
		}
	}
	return reply, err
}

func (j Job) mayAsk(ctx context.Context) error {
	if j.MayAsk == nil {
		return nil
	}
	return j.MayAsk(ctx)
}
