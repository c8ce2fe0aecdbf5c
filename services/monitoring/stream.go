package monitoring

import (
	"context"
	"errors"
	"strings"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/monitoring/internal/events"
	"github.com/remit/remit/services/monitoring/internal/runs"
)

// observer is one caller's stream.
type observer struct {
	*server
	caller *grant.Grant
	out    *mesh.Outbox
	filter *events.Filter
	run    access.Run
	// sequence is that of the last commit it has dealt with.
	sequence uint64
}

func (s *server) streamEvents(ctx context.Context, caller *grant.Grant, request *remitv1.StreamEventsRequest, out *mesh.Outbox) error {
	id, task, ok := ids.Split(request.Id)
	if !ok {
		return fault.ErrNotFound
	}
	after, err := page.ParseCursor(id, request.Cursor)
	if err != nil {
		return err
	}
	run := access.Run{ID: id, Namespace: namespaceToSearch(caller)}
	o := &observer{server: s, caller: caller, out: out, filter: events.NewFilter(task, after), run: run}

	// Subscribing first means that whatever the replay misses is in the queue.
	live := s.hub.Subscribe(id)
	defer live.Close()
	if err := o.replay(ctx); err != nil {
		return err
	}
	if err := o.filter.Check(); err != nil {
		return err
	}
	out.Open()
	for err == nil && !o.filter.Ended() {
		err = o.follow(ctx, live)
	}
	return err
}

func namespaceToSearch(caller *grant.Grant) string {
	if caller.IsOperator() {
		return ledger.AnyNamespace
	}
	return caller.Namespace
}

// replay sends what the ledger holds beyond the observer's sequence.
func (o *observer) replay(ctx context.Context) error {
	for commit, err := range o.Ledger.Read(ctx, o.run.Namespace, ledger.RunTopic(o.run.ID), o.sequence) {
		if err != nil {
			return err
		}
		if o.sequence == 0 {
			run, ok := runs.Started(commit)
			if !ok {
				return fault.ErrNotFound
			}
			if err := access.Decide(o.caller, "StreamEvents", run.Run).Err(); err != nil {
				return err
			}
			o.run = run.Run
		}
		if err := o.send(ctx, commit); err != nil || o.filter.Ended() {
			return err
		}
	}
	return nil
}

func (o *observer) follow(ctx context.Context, live *events.Queue) error {
	select {
	case <-live.Ready():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	commits, overflowed := live.Take()
	if overflowed {
		return o.replay(ctx)
	}
	for _, commit := range commits {
		if err := o.send(ctx, o.Erasures.Hide(commit)); err != nil { // a slow reader's queue may outlast an erasure
			return err
		}
	}
	return nil
}

func (o *observer) send(ctx context.Context, commit *ledger.Commit) error {
	if commit.Sequence <= o.sequence || commit.Namespace != o.run.Namespace {
		return nil
	}
	// Once the views have got here, any earlier revocation of the caller has ended ctx.
	if err := o.Ledger.Await(ctx, commit.Sequence); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	o.sequence = commit.Sequence
	for _, i := range o.filter.Select(commit) {
		if err := o.LabelReader(ctx, o.caller, commit.Namespace, events.Labels(commit, commit.Events[i])); err != nil {
			return err
		}
		var overseer *ledgerv1.Actor
		if commit.Events[i].GetToolRefused() != nil && access.Allows(o.caller, "StreamEvents", access.Attempts(o.run)) {
			overseer = o.caller.Actor()
		}
		text := func(ref *ledgerv1.Payload) (string, error) { return o.text(ctx, ref, commit.Inline) }
		event, err := events.Project(o.run, commit, i, overseer, text)
		if err == nil {
			err = events.AddArguments(event, commit.Events[i], text)
		}
		if err != nil {
			return err
		}
		if err := o.out.Send(event); err != nil {
			return err
		}
	}
	return nil
}

// text gives a payload, or "" once it has expired.
func (s *server) text(ctx context.Context, ref *ledgerv1.Payload, inline func(digest []byte) []byte) (string, error) {
	data, err := s.Payloads.Load(ctx, ref, inline)
	if errors.Is(err, fault.ErrNotFound) {
		return "", nil
	}
	return strings.ToValidUTF8(string(data), "\uFFFD"), err
}
