package monitoring

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/approvals"
)

func (s *server) listApprovals(ctx context.Context, caller *grant.Grant, request *remitv1.ListApprovalsRequest) (*remitv1.ListApprovalsResponse, error) {
	listing, err := access.List(caller, request)
	if err == nil && !request.All {
		err = access.Decide(caller, "ListApprovals", access.Inbox{}).Err()
	}
	if err != nil {
		return nil, err
	}
	listing.All = request.Namespace == ""
	after, err := page.After(request)
	if err != nil {
		return nil, err
	}
	oversees := func(namespace string) bool {
		return request.All && access.Allows(caller, "ListApprovals", access.Waiting{Namespace: namespace})
	}
	validators := func(namespace string) []string {
		switch {
		case !listing.Has(namespace):
			return nil
		case oversees(namespace) || caller.Envelope != nil: // a review's envelope stands for another grant
			return []string{approvals.Anyone}
		}
		names := []string{caller.Holder().GetName()}
		for _, group := range caller.Holder().GetGroups() {
			names = append(names, grant.GroupPrefix+group)
		}
		return names
	}
	stages := s.approvals.After(after, page.Size(request)+1, validators, func(stage *approvals.Stage) bool {
		return oversees(stage.Namespace) || stage.WaitsFor(caller)
	})
	stages, next, err := page.Cut(request, stages, approvals.Stage.Key)
	if err != nil {
		return nil, err
	}
	if err := s.findPrompts(ctx, stages); err != nil {
		return nil, err
	}
	reply := &remitv1.ListApprovalsResponse{NextPageToken: next}
	for _, stage := range stages {
		if err := s.LabelReader(ctx, caller, stage.Namespace, stage.Labels); err != nil {
			return nil, err
		}
		approval := stage.Public(func(name string) *ledgerv1.Actor {
			if g := s.Grants.Entity(stage.Namespace, name, time.Now()); g != nil {
				return g.Actor()
			}
			return nil
		})
		approval.Clears = slices.DeleteFunc(slices.Clone(stage.Pending.Clears), func(name string) bool { return !s.Labels.Clearable(name, stage.Namespace) })
		if approval.CanJudge = stage.WaitsFor(caller); stage.Admits(caller) {
			if approval.VerificationPrompt, err = s.text(ctx, stage.Pending.Prompt, func([]byte) []byte { return stage.Prompt }); err != nil {
				return nil, err
			}
		}
		if stage.Admits(caller) && caller.Entity.GetKind() == grant.Human { // as for the task's input
			if approval.Title, err = s.title(ctx, caller, stage); err != nil {
				return nil, err
			}
		}
		reply.Approvals = append(reply.Approvals, approval)
	}
	return reply, nil
}

func (s *server) title(ctx context.Context, reader *grant.Grant, stage approvals.Stage) (string, error) {
	subject, err := s.text(ctx, stage.Subject.Ref, func([]byte) []byte { return stage.Subject.Inline })
	title := approvals.Title([]byte(subject))
	if title == "" {
		return "", err
	}
	return title, s.LabelReader(ctx, reader, stage.Namespace, stage.Subject.Labels)
}

// findPrompts fills in the prompts that were stored in an earlier commit than their stage's, reading each run once.
func (s *server) findPrompts(ctx context.Context, stages []approvals.Stage) error {
	lacking := map[string][]*approvals.Stage{}
	for i, stage := range stages {
		if ref := stage.Pending.Prompt; ref.GetSize() > 0 && payload.Inline(ref) && stage.Prompt == nil {
			lacking[stage.RunID] = append(lacking[stage.RunID], &stages[i])
		}
	}
	for run, stages := range lacking {
		for commit, err := range s.Ledger.Read(ctx, stages[0].Namespace, ledger.RunTopic(run), 0) {
			if err != nil {
				return err
			}
			stages = slices.DeleteFunc(stages, func(stage *approvals.Stage) bool {
				stage.Prompt = commit.Inline(stage.Pending.Prompt.Digest)
				return stage.Prompt != nil
			})
			if len(stages) == 0 {
				break
			}
		}
	}
	return nil
}
