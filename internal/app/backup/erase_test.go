package backup_test

import (
	"path/filepath"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/pkg/remitv1"
)

// readable counts the artifacts and the calls' arguments that the operator can read, and lists the ended runs and direct calls.
func (g gateway) readable() (n int, ids []string) {
	ctx, ended := g.t.Context(), map[string]bool{}
	for _, listed := range must(g.Operator.ListRuns(ctx, &remitv1.ListRunsRequest{})).Runs {
		if ended[listed.RunId] = listed.State != "running"; ended[listed.RunId] {
			ids = append(ids, listed.RunId)
			for _, task := range g.await(listed.RunId).Tasks {
				if artifact, _ := g.Operator.GetArtifact(ctx, &remitv1.GetArtifactRequest{Id: task.TaskId}); artifact.GetOutput().GetText() != "" {
					n++
				}
			}
		}
	}
	for _, call := range must(g.Operator.SearchAudit(ctx, &remitv1.SearchAuditRequest{Type: "TOOL_CALLED,TOOL_REFUSED"})).Events {
		if call.RunId == "" {
			ids = append(ids, call.CallId)
		}
		if call.Arguments != nil && (call.RunId == "" || ended[call.RunId]) {
			n++
		}
	}
	return n, ids
}

func TestWhatTheReleaseStoredCanBeErasedAndStaysSoInABackup(t *testing.T) {
	folder := fixtureFolder(released)
	g := start(t, func(cfg *config.Config) { restoreFixture(t, cfg, released) })
	before, ids := g.readable()
	var erased, hidden uint32
	for _, id := range ids {
		reply := must(g.Operator.Erase(t.Context(), &remitv1.EraseRequest{Id: id}))
		erased, hidden = erased+reply.Erased, hidden+reply.Hidden
	}

	path := g.save(false)
	refused(t, g.Stop(), "")
	remove(t, g.store())
	remove(t, filepath.Join(g.Config.Data, snapshot.Folder))
	must(g.restore(path, false))
	g.resume()
	if after, _ := g.readable(); before == 0 || after != 0 || erased == 0 || hidden == 0 {
		t.Errorf("%d were readable and %d still are; %d were erased and %d hidden", before, after, erased, hidden)
	}
	refused(t, g.verify("", must(audit.Newest(folder))), "")
	must(g.Operator.GetFlow(t.Context(), &remitv1.GetFlowRequest{Name: "brief", Version: 1}))
}

func TestARestoreHonoursATrimmedErasureThatTheArchiveMissed(t *testing.T) {
	t.Parallel()
	dir, earlier := t.TempDir(), t.TempDir()
	g := start(t, func(cfg *config.Config) {
		restoreFixture(t, cfg, released)
		cfg.Retention.Archive = "file://" + dir
	})
	refused(t, g.Stop(), "")
	payloads := filepath.Join(dir, "payloads")
	copyFolder(t, payloads, earlier)
	g.resume()
	_, ids := g.readable()
	var erased uint32
	for _, id := range ids {
		erased += must(g.Operator.Erase(t.Context(), &remitv1.EraseRequest{Id: id})).Erased
	}
	g.trimAll()
	refused(t, g.Stop(), "")
	remove(t, payloads)
	copyFolder(t, earlier, payloads)
	if restored := must(g.restore("", false)); erased == 0 || restored.Chunks > 0 {
		t.Errorf("%d payloads were erased, and %d came back", erased, restored.Chunks)
	}
}
