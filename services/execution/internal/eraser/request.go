package eraser

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// Register adds the method Erase.
func (e *Eraser) Register() {
	service.Handle(e.Deps, remitv1.AuditService_Erase_FullMethodName, mesh.NoDeadline, e.erase)
}

func (e *Eraser) erase(ctx context.Context, caller *grant.Grant, request *remitv1.EraseRequest) (*remitv1.EraseResponse, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	if caller.IsOperator() && request.Namespace == "" {
		namespace = ledger.AnyNamespace
	}
	switch id := request.Id; {
	case isRun(id):
		return e.eraseRun(ctx, caller, runner.Ref{Namespace: namespace, ID: id})
	case ids.Is("cal", id), ids.Is("apr", id):
		return e.eraseCall(ctx, caller, namespace, id)
	}
	if runID, _, _ := strings.Cut(request.Id, "."); isRun(runID) {
		return nil, fault.Invalid("id", "is a task's, and a task is erased with its run: give %s", runID)
	}
	return nil, fault.Invalid("id", "must be the id of a run (run_...), a call (cal_...) or a held call (apr_...)")
}

func (e *Eraser) eraseRun(ctx context.Context, caller *grant.Grant, ref runner.Ref) (*remitv1.EraseResponse, error) {
	allowed := service.Unchanged(ctx)
	var d erasure.Deletion
	var recorded bool
	_, err := e.runs.Do(ctx, ref, func(tx *run.Tx) (err error) {
		if err := cmp.Or(allowed(), access.Decide(caller, "Erase", tx.Facts()).Err()); err != nil {
			return err
		}
		tx.Guard()
		d = erasure.Deletion{Namespace: tx.Namespace, ID: tx.ID, Folder: tx.Folder()}
		recorded, err = tx.Delete(caller.Actor(), erasure.CauseRequested)
		return err
	})
	if err == nil {
		err = e.finishRun(ctx, d)
	}
	if err != nil {
		return nil, err
	}
	own := payloads{}
	for commit, err := range e.Ledger.Read(ctx, d.Namespace, ledger.RunTopic(d.ID), 0) {
		if err != nil {
			return nil, err
		}
		for _, event := range commit.Events {
			own.add(event)
		}
	}
	return own.count(&remitv1.EraseResponse{Id: d.ID, Repeated: !recorded}), nil
}

func (e *Eraser) eraseCall(ctx context.Context, caller *grant.Grant, namespace, id string) (*remitv1.EraseResponse, error) {
	allowed := service.Unchanged(ctx)
	c, err := e.findCall(ctx, namespace, id)
	if err != nil {
		return nil, err
	}
	if c.namespace == "" || !access.Allows(caller, "Erase", access.Tool(c.tool)) { // the same search for both, so that they take as long
		return nil, e.pointToRun(ctx, caller, namespace, id)
	}
	reply := &remitv1.EraseResponse{Id: id}
	var deletions []erasure.Deletion
	for _, part := range slices.Sorted(maps.Keys(c.parts)) {
		if e.waits(part) {
			return nil, fault.Conflict("CALL_HELD", "the call is held, as %s, and may yet be sent: reject it, or wait for its end, and then erase it", part)
		}
		for _, folder := range c.folders(part) {
			deletions = append(deletions, erasure.Deletion{Namespace: c.namespace, ID: part, Folder: folder})
		}
		c.parts[part].count(reply)
	}
	_, err = e.Ledger.WriteIf(ctx, c.namespace, callsTopic, allowed, func() (entry ledger.Entry, _ error) {
		for _, d := range deletions {
			if !e.Erasures.Requested(d.ID) {
				entry.Events = append(entry.Events, deleted(caller.Actor(), erasure.CauseRequested, d))
			}
		}
		reply.Repeated = len(entry.Events) == 0
		return entry, nil
	})
	if err != nil {
		return nil, err
	}
	stored := slices.DeleteFunc(slices.Clone(deletions), func(d erasure.Deletion) bool { return d.Folder == "" })
	return reply, e.finish(ctx, stored...)
}

// payloads are those of one run or call, by digest.
type payloads map[string]*ledgerv1.Payload

func (p payloads) add(event *ledgerv1.Event) {
	for _, ref := range ledger.OwnPayloads(event) {
		p[string(ref.Digest)] = ref
	}
}

// count adds them to a reply.
func (p payloads) count(reply *remitv1.EraseResponse) *remitv1.EraseResponse {
	for _, ref := range p {
		if payload.Inline(ref) {
			reply.Hidden++
		} else {
			reply.Erased++
		}
		if !payload.Salted(ref) {
			reply.Guessable++
		}
	}
	return reply
}
