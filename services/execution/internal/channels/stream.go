package channels

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// reader is one stream's progress through a channel.
type reader struct {
	*Channels
	caller *grant.Grant
	at     address
	out    *mesh.Outbox
	from   page.Cursor
	// number and sequence are those of the last commit that it has read.
	number, sequence uint64
}

func (c *Channels) stream(ctx context.Context, caller *grant.Grant, request *remitv1.StreamChannelRequest, out *mesh.Outbox) error {
	at, err := c.locate(caller, "StreamChannel", request.Namespace, request.Name)
	if err != nil {
		return err
	}
	from, err := page.ParseCursor(at.String(), request.Cursor)
	if err != nil {
		return err
	}
	ctx, release := caller.Bind(ctx, grant.SubscribePermission(request.Name))
	defer release()
	defer context.AfterFunc(ctx, func() { out.Cancel(context.Cause(ctx)) })() // it may be waiting to send
	t, leave := c.join(at)
	defer leave()
	out.Open()

	r := &reader{Channels: c, caller: caller, at: at, out: out, from: from}
	r.number, r.sequence = c.markBefore(at, from)
	err = r.follow(ctx, t)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// markBefore gives the number and sequence of a commit shortly before a cursor, or zeros.
func (c *Channels) markBefore(at address, from page.Cursor) (number, sequence uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min((max(from.Commit, 1)-1)/markEvery, uint64(len(c.marks[at])))
	if n == 0 {
		return 0, 0
	}
	return n * markEvery, c.marks[at][n-1]
}

func (r *reader) follow(ctx context.Context, t *tail) error {
	err := r.catchUp(ctx)
	for err == nil && ctx.Err() == nil {
		commits, reaches, grown := r.since(t, r.number)
		if !reaches {
			err = r.catchUp(ctx)
			continue
		}
		for _, commit := range commits {
			if err := r.send(ctx, commit); err != nil {
				return err
			}
		}
		select {
		case <-grown:
		case <-ctx.Done():
		}
	}
	return err
}

func (r *reader) catchUp(ctx context.Context) error {
	for commit, err := range r.deps.Ledger.Read(ctx, r.at.Namespace, r.at.Topic, r.sequence) {
		if err == nil {
			// The views must see any revocation that came before the commit.
			err = r.deps.Ledger.Await(ctx, commit.Sequence)
		}
		if err == nil {
			err = r.send(ctx, commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) send(ctx context.Context, commit *ledger.Commit) error {
	for i, event := range commit.Events {
		cursor := page.Cursor{Commit: commit.Number, Event: uint32(i)}
		if event.GetMessagePublished() == nil || !cursor.After(r.from) {
			continue
		}
		if err := r.sendMessage(ctx, commit, event, cursor); err != nil {
			return err
		}
	}
	r.number, r.sequence = commit.Number, commit.Sequence
	return nil
}

// sendMessage waits for room for a large message, and then until it has been read.
func (r *reader) sendMessage(ctx context.Context, commit *ledger.Commit, event *ledgerv1.Event, cursor page.Cursor) error {
	published := event.GetMessagePublished()
	if err := mesh.Reserve(ctx, int(published.Payload.GetSize())); err != nil {
		return err
	}
	message, leave := r.share(published.MessageId)
	defer leave()
	defer r.out.Settle()
	item, err := message.get(func() (mesh.Item, error) {
		data, err := r.deps.Payloads.Load(ctx, published.Payload, commit.Inline)
		if err != nil {
			return nil, err
		}
		return mesh.Encode(&remitv1.ChannelMessage{
			Cursor: cursor.Encode(r.at.String()), MessageId: published.MessageId, Actor: event.Actor.GetName(), Time: commit.Time,
			Payload: &remitv1.Json{Text: string(data)}, Digest: payload.Digest(published.Payload.Digest), ExpiresAt: published.Payload.ExpiresAt,
		})
	})
	if err == nil {
		err = r.deps.LabelReader(ctx, r.caller, r.at.Namespace, event.Labels)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, fault.ErrNotFound), payload.Expired(published.Payload, time.Now()): // perhaps while it was loading
		return nil
	case err != nil:
		return err
	}
	return r.out.SendItem(item)
}

// String ties a cursor to its channel.
func (at address) String() string { return at.Namespace + "." + at.Topic }
