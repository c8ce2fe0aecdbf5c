package monitoring

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/runs"
	"github.com/remit/remit/services/monitoring/internal/search"
)

func (s *server) searchAudit(ctx context.Context, caller *grant.Grant, request *remitv1.SearchAuditRequest) (*remitv1.SearchAuditResponse, error) {
	query, err := search.Parse(request)
	if err != nil {
		return nil, err
	}
	tokens, from := runs.NewTokens(s.key.Derive("search tokens")), int64(0)
	if request.PageToken != "" {
		if from, err = tokens.Parse(request.PageToken); err != nil {
			return nil, err
		}
	}
	if query, err = s.within(ctx, caller, "SearchAudit", request, query); err != nil {
		return nil, err
	}
	reply, next, err := s.search.Search(ctx, s.source(caller), query, search.Position(from))
	if next != 0 {
		reply.NextPageToken = tokens.Encode(int64(next))
	}
	return reply, s.searchError(ctx, err)
}

// within limits a query to what the request asks for and the caller may audit.
func (s *server) within(
	ctx context.Context, caller *grant.Grant, method string, request *remitv1.SearchAuditRequest, query search.Query,
) (_ search.Query, err error) {
	if request.Run == "" && !access.Allows(caller, method, access.Flow("*")) {
		if !caller.Spans() || request.Namespace != "" {
			query.Namespace, err = access.Namespace(caller, request.Namespace)
		}
		query.Audits = func(run access.Run) bool { return access.Allows(caller, method, run) }
	} else {
		query.Extent, err = s.allowedExtent(ctx, caller, method, request)
	}
	return query, err
}

func (s *server) source(reader *grant.Grant) search.Source {
	trimmed := func() uint64 { return s.Ledger.Trimmed().Trim().GetThrough() }
	return search.Source{
		Read: s.Ledger.Read, Trimmed: trimmed, ReadTo: s.Ledger.ReadTo, Load: s.Payloads.Load, Reader: reader.Actor(),
		Label: func(ctx context.Context, namespace string, labels label.Set) error {
			return s.LabelReader(ctx, reader, namespace, labels)
		},
	}
}

func (s *server) searchError(ctx context.Context, err error) error {
	if errors.Is(err, search.ErrIndex) {
		s.Log.ErrorContext(ctx, "cannot search the record", "error", err)
		return fault.Unavailable("search is unavailable; the gateway's disk may be full")
	}
	return err
}
