package monitoring

import (
	"context"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/events"
	"github.com/remit/remit/services/monitoring/internal/record"
	"github.com/remit/remit/services/monitoring/internal/runs"
)

func (s *server) getCheckpoint(_ context.Context, caller *grant.Grant, _ *remitv1.GetCheckpointRequest) (*remitv1.Checkpoint, error) {
	checkpoint, _ := s.record.Head()
	signed, err := checkpoint.Sign(s.key)
	reply := &remitv1.Checkpoint{Checkpoint: signed, Key: s.key.Public, Exports: "namespace"}
	if !access.Allows(caller, "ExportAudit", access.Flow("*")) {
		reply.Exports = "runs"
	} else if caller.Spans() {
		reply.Exports = "record"
	}
	return reply, err
}

func (s *server) exportAudit(ctx context.Context, caller *grant.Grant, request *remitv1.ExportAuditRequest, out *mesh.Outbox) error {
	checkpoint, last := s.record.Head()
	read := func(namespace, topic string) record.Commits {
		return func(yield func(*ledger.Commit, error) bool) {
			for commit, err := range s.Ledger.Read(ctx, namespace, topic, 0) {
				if err == nil && commit.Sequence > last || !yield(commit, err) {
					return
				}
			}
		}
	}
	extent, err := s.allowedExtent(ctx, caller, "ExportAudit", request)
	if err != nil {
		return err
	}
	if request.Since > uint64(checkpoint.Size) {
		return fault.Conflict("BEHIND_CHECKPOINT",
			"the record has %d commits and the held checkpoint %d: the newest were lost, or it is another gateway's", checkpoint.Size, request.Since)
	}
	exported := &ledgerv1.AuditExported{Namespace: extent.Namespace, Run: extent.Run, Arguments: request.Arguments, Size: uint64(checkpoint.Size)}
	if err := s.recordExport(ctx, caller, exported); err != nil {
		return err
	}
	out.Open()
	commits, err := record.Select(extent, read)
	if err != nil {
		return err
	}
	commits = s.labelling(ctx, caller, commits)
	export := audit.Export{Extent: extent, Checkpoint: checkpoint, Since: int64(request.Since), Commits: commits, Index: s.record.Index, Hashes: s.record}
	if request.Arguments {
		export.Arguments = func(commit *ledger.Commit, ref *ledgerv1.Payload) (payload.Blob, error) {
			return s.Payloads.LoadBlob(ctx, ref, commit.Inline)
		}
	}
	return export.Write(s.key, func(line []byte) error { return out.Send(&remitv1.Json{Text: string(line)}) })
}

// recordExport has execution record an export. If it fails, nothing may be sent.
func (s *server) recordExport(ctx context.Context, caller *grant.Grant, export *ledgerv1.AuditExported) error {
	ctx, cancel := context.WithTimeout(ctx, mesh.Quick)
	defer cancel()
	_, err := mesh.Call[meshv1.Committed](ctx, s.Mesh, &meshv1.RecordExportRequest{GrantId: caller.ID, Export: export, Sequence: s.Ledger.Sequence()})
	return err
}

// labelling gives a reader the labels of each commit before passing it on.
func (s *server) labelling(ctx context.Context, reader *grant.Grant, commits record.Commits) record.Commits {
	return func(yield func(*ledger.Commit, error) bool) {
		for commit, err := range commits {
			if err == nil {
				var labels label.Set
				for _, event := range commit.Events {
					labels = labels.Union(events.Labels(commit, event))
				}
				err = s.LabelReader(ctx, reader, commit.Namespace, labels)
			}
			if !yield(commit, err) {
				return
			}
		}
	}
}

type extentRequest interface {
	GetNamespace() string
	GetRun() string
}

// allowedExtent gives what a request asks for, if the caller may audit all of it.
func (s *server) allowedExtent(ctx context.Context, caller *grant.Grant, method string, request extentRequest) (audit.Extent, error) {
	namespace, err := access.Namespace(caller, request.GetNamespace())
	if err != nil {
		return audit.Extent{}, err
	}
	everywhere := caller.Spans() && request.GetNamespace() == ""
	if request.GetRun() == "" {
		if everywhere {
			namespace = ""
		}
		return audit.Extent{Namespace: namespace}, access.Decide(caller, method, access.Flow("*")).Err()
	}

	if everywhere {
		namespace = ledger.AnyNamespace
	}
	if _, task, ok := ids.Split(request.GetRun()); ok && task == "" {
		for commit, err := range s.Ledger.Read(ctx, namespace, ledger.RunTopic(request.GetRun()), 0) {
			if err != nil {
				return audit.Extent{}, err
			}
			if run, ok := runs.Started(commit); ok {
				return audit.Extent{Namespace: run.Namespace, Run: run.ID}, access.Decide(caller, method, run.Run).Err()
			}
			break
		}
	}
	return audit.Extent{}, fault.ErrNotFound
}
