package search

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/events"
)

// arguments are a call's, or else why they are missing.
type arguments struct {
	json    *remitv1.Json
	value   any
	missing string
}

// event adds an event to the page, unless the condition leaves it out.
func (s *scan) event(ctx context.Context, commit *ledger.Commit, i int) error {
	args, err := s.arguments(ctx, commit, commit.Events[i])
	if err != nil || !s.passes(args) {
		return err
	}
	if len(s.reply.Events) == s.size || s.replySize > 0 && s.replySize+len(args.json.GetText()) > replyBytes {
		return errPageEnds
	}
	if labels := events.Labels(commit, commit.Events[i]); len(labels) > 0 {
		if err := s.Label(ctx, commit.Namespace, labels); err != nil {
			return err
		}
	}
	public, err := s.project(ctx, commit, i)
	if err == nil && commit.Events[i].GetToolCalled() != nil && s.cursor == nil { // a stream gives the return when it comes
		public.Outcome, err = s.outcome(ctx, commit, public.CallId)
	}
	if err != nil {
		return err
	}
	public.Arguments, public.ArgumentsMissing = args.json, args.missing
	if s.cursor != nil {
		public.Cursor = s.cursor(at(commit.Sequence, i+1))
	}
	s.reply.Events, s.replySize = append(s.reply.Events, public), s.replySize+proto.Size(public)
	return nil
}

func (s *scan) arguments(ctx context.Context, commit *ledger.Commit, event *ledgerv1.Event) (arguments, error) {
	ref, has := ledger.Arguments(event)
	if !has {
		return arguments{}, nil
	}
	data, err := s.Load(ctx, ref, commit.Inline)
	switch s.bytes += len(data); {
	case errors.Is(err, fault.ErrNotFound):
		return arguments{missing: "erased"}, nil
	case err != nil:
		return arguments{}, err
	case len(data) == 0:
		return arguments{missing: "not_recorded"}, nil
	}
	if value, err := expr.Decode(data); err == nil {
		return arguments{json: &remitv1.Json{Text: string(data)}, value: value}, nil
	}
	return arguments{missing: "not_json"}, nil // those of a refused call may be anything
}

// passes counts the events of which the condition can say neither yes nor no.
func (s *scan) passes(args arguments) bool {
	if s.where == nil {
		return true
	}
	if args.missing != "" {
		s.reply.Unreadable++
		return false
	}
	passes, err := s.where.Bool(expr.Vars{"args": args.value})
	if err != nil {
		s.reply.Unevaluated++
	}
	return passes
}

func (s *scan) project(ctx context.Context, commit *ledger.Commit, i int) (*remitv1.Event, error) {
	event := commit.Events[i]
	run, err := s.run(commit)
	if err != nil {
		return nil, err
	}
	// Of users' text, an auditor reads only what belongs to a tool call.
	public, err := events.Project(run, commit, i, s.Reader, func(ref *ledgerv1.Payload) (string, error) {
		if ref != event.Note || ledger.Tool(event) == "" {
			return "", nil
		}
		note, err := s.Load(ctx, ref, commit.Inline)
		if errors.Is(err, fault.ErrNotFound) {
			return "", nil
		}
		return strings.ToValidUTF8(string(note), "\uFFFD"), err
	})
	if err != nil {
		return nil, err
	}
	if public.Namespace = commit.Namespace; run.ID == "" {
		public.Cursor = ""
	}
	public.Authority, err = s.chain(public.GrantId, commit.Sequence)
	public.Detail = audit.Detail(commit, event, func(id string) string {
		chain, failed := s.chain(id, commit.Sequence)
		err = cmp.Or(err, failed)
		return audit.Chain(chain)
	})
	return public, err
}
