// Package execution runs flows. It owns the flow registry, the run state machine,
// the tool bridge, the hosted agents and the messages of named channels.
package execution

import (
	"context"
	"log/slog"
	"sync"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/channels"
	"github.com/remit/remit/services/execution/internal/eraser"
	"github.com/remit/remit/services/execution/internal/flows"
	"github.com/remit/remit/services/execution/internal/hosted"
	"github.com/remit/remit/services/execution/internal/runner"
	"github.com/remit/remit/services/execution/internal/tools"
)

type server struct {
	*service.Deps
	flows      *flows.Registry
	runs       *runner.Runner
	tools      *tools.Bridge
	hosted     *hosted.Agents
	screenings screenings
	// erasing holds the ids of the runs whose payloads this replica is erasing.
	erasing sync.Map
	// replays has an entry for each one in progress.
	replays chan struct{}
	// asking has a turn for each verdict that this replica may be asking of the model.
	asking *turns.Pool
}

// Run serves until ctx ends.
func Run(ctx context.Context, deps *service.Deps) (err error) {
	for _, warning := range deps.Config.Warnings {
		deps.Log.WarnContext(ctx, "check a setting", "problem", warning)
	}
	s := &server{Deps: deps, flows: flows.New(deps), replays: make(chan struct{}, mostReplays)}
	s.asking = turns.NewPool(deps.Config.Limits.HostedTasks)
	s.screenings.turns = &turns.Gate{Each: checksAtOnce, All: allChecksAtOnce}
	s.runs = runner.New(deps, s.flows.Compile, s.perform)
	if s.tools, err = tools.New(deps, s.runs); err != nil {
		return err
	}
	s.tools.PolicyWarnings = s.flows.PolicyWarnings
	s.hosted = &hosted.Agents{Deps: deps, Runs: s.runs, Tools: s.tools, Deliver: s.deliver, ToolRoom: hosted.NewRoom(), ModelRoom: hosted.NewRoom()}
	messages := channels.New(deps)
	erasures := eraser.New(deps, s.runs, s.tools.MayBeSent)

	if err := deps.Follow(ctx, s.flows.Apply, s.tools.Apply, s.runs.Apply); err != nil {
		return err
	}
	s.runs.CaughtUp()
	if err := s.tools.Start(ctx); err != nil {
		return err
	}
	s.flows.Register(s.tools)
	s.tools.Register()
	messages.Register()
	erasures.Register()
	s.register()
	s.gatherCommands()
	s.watchViews()
	defer context.AfterFunc(ctx, s.runs.Drain)()
	return deps.Serve(ctx, s.work, s.sweepMarks, messages.Run, erasures.Run)
}

// work keeps the upstreams connected until the hosted agents have drained.
func (s *server) work(ctx context.Context) error {
	connected, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer stop()
		s.runs.Run(ctx)
	}()
	return s.tools.Run(connected)
}

// Trial is what came of connecting to one tool server.
type Trial = tools.Trial

// TryToolServers connects to each configured server as Run would, and then stops it.
func TryToolServers(ctx context.Context, cfg *config.Config, log *slog.Logger) ([]Trial, error) {
	return tools.Try(ctx, cfg, log)
}

func (s *server) register() {
	service.Handle(s.Deps, remitv1.TaskService_RunFlow_FullMethodName, mesh.NoDeadline, s.runFlow)
	service.Handle(s.Deps, remitv1.TaskService_RunFlowAndWait_FullMethodName, mesh.NoDeadline, waiting(s.runFlow))
	service.Handle(s.Deps, remitv1.TaskService_RunTask_FullMethodName, mesh.NoDeadline, s.runTask)
	service.Handle(s.Deps, remitv1.TaskService_RunTaskAndWait_FullMethodName, mesh.NoDeadline, waiting(s.runTask))
	service.Handle(s.Deps, remitv1.TaskService_GetRun_FullMethodName, mesh.NoDeadline, s.getRun)
	service.Handle(s.Deps, remitv1.TaskService_CancelRun_FullMethodName, mesh.Quick, s.cancelRun)
	service.Handle(s.Deps, remitv1.TaskService_RetryRun_FullMethodName, mesh.NoDeadline, s.retryRun)
	service.Handle(s.Deps, remitv1.TaskService_GetTask_FullMethodName, mesh.NoDeadline, s.getTask)
	service.Handle(s.Deps, remitv1.TaskService_GetArtifact_FullMethodName, mesh.Quick, s.getArtifact)
	service.Handle(s.Deps, remitv1.TaskService_Verify_FullMethodName, mesh.Quick, s.verify)
	service.Handle(s.Deps, remitv1.PolicyService_ReplayPolicy_FullMethodName, mesh.NoDeadline, s.replayPolicy)

	service.Handle(s.Deps, remitv1.AgentService_GetAssignment_FullMethodName, mesh.Quick, s.getAssignment)
	service.Handle(s.Deps, remitv1.AgentService_ReportProgress_FullMethodName, mesh.Quick, s.reportProgress)
	service.Handle(s.Deps, remitv1.AgentService_SubmitResult_FullMethodName, mesh.Quick, s.submitResult)
	service.Handle(s.Deps, remitv1.AgentService_FailTask_FullMethodName, mesh.Quick, s.failTask)
	service.Handle(s.Deps, remitv1.AgentService_Delegate_FullMethodName, mesh.Quick, s.delegate)

	mesh.Handle(s.Server, mesh.Quick, s.recordBid)
	mesh.Handle(s.Server, mesh.Quick, s.awardTask)
	mesh.Handle(s.Server, mesh.Quick, s.closeWindow)
	mesh.Handle(s.Server, mesh.Quick, s.reportSilence)
	mesh.HandleSeveral(s.Server, s.openEnvelope)
}
