// Package monitoring shows what the ledger holds: event streams, the lists of
// runs and approvals, and the audit record. It sends webhooks, and its watchdog reports
// agents that have gone silent. All that it writes to the ledger is the record of each trim.
package monitoring

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/approvals"
	"github.com/remit/remit/services/monitoring/internal/archiver"
	"github.com/remit/remit/services/monitoring/internal/events"
	"github.com/remit/remit/services/monitoring/internal/record"
	"github.com/remit/remit/services/monitoring/internal/runs"
	"github.com/remit/remit/services/monitoring/internal/search"
	"github.com/remit/remit/services/monitoring/internal/watchdog"
)

type server struct {
	*service.Deps
	key       *audit.Key
	record    *record.Tree
	hub       *events.Hub
	runs      *runs.Index
	tokens    runs.Tokens
	search    *search.Index
	approvals *approvals.Board
	watchdog  *watchdog.Watchdog
}

// Run serves until ctx ends.
func Run(ctx context.Context, deps *service.Deps) error {
	key, err := audit.LoadKey(deps.Config.Data)
	if err != nil {
		return err
	}
	deps.SignCheckpoints(key)
	tree, treeErr := record.NewTree(deps.Snapshot)
	index, indexErr := runs.NewIndex(deps.Snapshot)
	searchIndex, searchErr := search.NewIndex(deps.Snapshot)
	if err := cmp.Or(treeErr, indexErr, searchErr); err != nil {
		return err
	}
	s := &server{
		Deps: deps, key: key, record: tree, hub: events.NewHub(), runs: index, tokens: runs.NewTokens(key.Derive("page tokens")),
		approvals: approvals.NewBoard(), watchdog: watchdog.New(), search: searchIndex,
	}

	watch := func(commit *ledger.Commit) { s.watchdog.Apply(commit, time.Now()) }
	traceEnd := func(commit *ledger.Commit) { s.traceEnd(ctx, commit) }
	if err := deps.Follow(ctx, s.approvals.Apply, watch, s.hub.Apply, traceEnd); err != nil {
		return err
	}
	stop, err := mesh.Listen(deps.Mesh, func(beat *meshv1.Heartbeat) { s.watchdog.Hear(beat.EnvelopeId, time.Now()) })
	if err != nil {
		return err
	}
	defer stop()
	stopWebhooks, err := s.startWebhooks(ctx)
	if err != nil {
		return err
	}
	defer stopWebhooks()

	s.register()
	deps.Metrics.WatchApprovals("verdict", s.approvals.AwaitingPeople)
	return deps.Serve(ctx, s.reportSilences, archiver.New(deps).Run, s.trim)
}

func (s *server) register() {
	service.Stream(s.Deps, remitv1.TaskService_StreamEvents_FullMethodName, s.streamEvents)
	service.Handle(s.Deps, remitv1.TaskService_ListRuns_FullMethodName, mesh.Quick, s.listRuns)
	service.Handle(s.Deps, remitv1.TaskService_ListApprovals_FullMethodName, mesh.Quick, s.listApprovals)
	service.Handle(s.Deps, remitv1.AuditService_GetCheckpoint_FullMethodName, mesh.Quick, s.getCheckpoint)
	service.Stream(s.Deps, remitv1.AuditService_ExportAudit_FullMethodName, s.exportAudit)
	service.Handle(s.Deps, remitv1.AuditService_SearchAudit_FullMethodName, mesh.Quick, s.searchAudit)
	service.Stream(s.Deps, remitv1.AuditService_StreamAudit_FullMethodName, s.streamAudit)
}

// traceEnd closes a run's trace with the time that its end took to reach those who watch it.
func (s *server) traceEnd(ctx context.Context, commit *ledger.Commit) {
	if commit.Traceparent != "" && s.Replayed() && slices.ContainsFunc(commit.Events, ledger.EndsRun) {
		_, span := telemetry.Join(telemetry.Continue(ctx, commit.Traceparent), "monitoring run ended", trace.WithTimestamp(commit.Time.AsTime()))
		span.End()
	}
}
