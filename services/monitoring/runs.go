package monitoring

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/events"
	"github.com/remit/remit/services/monitoring/internal/runs"
)

func (s *server) listRuns(ctx context.Context, caller *grant.Grant, request *remitv1.ListRunsRequest) (*remitv1.ListRunsResponse, error) {
	listing, err := access.List(caller, request)
	if err != nil {
		return nil, err
	}
	state := strings.ToLower(request.State)
	if state != "" && !slices.Contains(runs.States(), state) {
		return nil, fault.Invalid("state", "must be one of %s", strings.Join(runs.States(), ", "))
	}
	period, err := page.NewPeriod(request.Since, request.Until)
	if err != nil {
		return nil, err
	}
	before, err := s.tokens.Parse(request.PageToken)
	if err != nil {
		return nil, err
	}

	filter := runs.Filter{Namespace: listing.Namespace, Flow: request.Flow, State: state, Period: period}
	if listing.All && caller.Spans() {
		filter.Namespace = ""
	}
	if !access.Observes(caller) {
		filter.Owner = caller.ID
	}
	reply := &remitv1.ListRunsResponse{}
	for run, err := range s.runs.Before(before, filter) {
		if err != nil {
			s.Log.ErrorContext(ctx, "cannot read the index of runs", "error", err)
			return nil, fault.Unavailable("the list of runs is unavailable; the gateway's disk may be full")
		}
		wanted := listing.Has(run.Namespace) && cmp.Or(request.Flow, run.Flow) == run.Flow && cmp.Or(state, run.State) == run.State
		if !wanted || !period.Has(run.StartedAt()) || !access.Allows(caller, "ListRuns", run.Run) {
			continue
		}
		if len(reply.Runs) == page.Size(request) {
			reply.NextPageToken = s.tokens.Encode(before)
			break
		}
		listed := run.Public()
		listed.Methods = access.RunMethods(caller, run.Run, listed.State, listed.Version)
		if listed.Reason, err = s.reason(ctx, caller, run); err != nil {
			return nil, err
		}
		reply.Runs, before = append(reply.Runs, listed), run.Position
	}
	return reply, nil
}

// reason reads why a run ended from the ledger, as the index holds nothing that expires. It labels the reader.
func (s *server) reason(ctx context.Context, reader *grant.Grant, run *runs.Run) (string, error) {
	if run.ExplainedAt == 0 {
		return "", nil
	}
	for commit, err := range s.Ledger.Read(ctx, run.Namespace, ledger.RunTopic(run.ID), run.ExplainedAt-1) {
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(commit.Events, ledger.EndsRun); i >= 0 {
			if err := s.LabelReader(ctx, reader, run.Namespace, events.Labels(commit, commit.Events[i])); err != nil {
				return "", err
			}
			return s.text(ctx, commit.Events[i].Note, commit.Inline)
		}
	}
	return "", nil
}
