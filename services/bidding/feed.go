package bidding

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/bidding/internal/pool"
)

// openAhead bounds the notices that a feed takes at once, whose envelopes are opened together.
const openAhead = 32

func (s *server) streamFeed(ctx context.Context, caller *grant.Grant, request *remitv1.StreamFeedRequest, out *mesh.Outbox) error {
	if err := access.Decide(caller, "PlaceBid", access.Any{}).Err(); err != nil && request.StandingBid > 0 {
		return err
	}
	if request.StandingBid > limit.Items {
		return fault.Invalid("standing_bid", "must be at most %d", limit.Items)
	}
	bid := &remitv1.Bid{Cost: request.Cost, DurationSecs: request.DurationSecs, Confidence: request.Confidence}
	if err := checkBid(bid); err != nil {
		return err
	}

	waiting := newBacklog(func() { out.Cancel(errBehind) })
	feed := &pool.Feed{Grant: caller, Limit: int(request.StandingBid), Bid: bid, Push: waiting.push}
	s.update(func(now time.Time) { s.pool.Connect(feed, now) })
	s.announce(caller.ID)
	defer func() {
		s.update(func(now time.Time) { s.pool.Disconnect(feed, now) })
		s.announce(caller.ID)
	}()
	out.Open()
	return s.deliver(ctx, caller, waiting, out)
}

// deliver sends a backlog in order.
func (s *server) deliver(ctx context.Context, caller *grant.Grant, waiting *backlog, out *mesh.Outbox) error {
	var notices []pool.Notice
	var opened []*remitv1.FeedEvent // for the next envelopes among them
	for {
		if len(notices) == 0 {
			var err error
			if notices, err = waiting.pop(ctx, openAhead); err != nil {
				return err
			}
		}
		event := notices[0].Event
		if notices[0].Envelope != nil {
			if len(opened) == 0 {
				opened = s.open(ctx, caller, notices)
			}
			event, opened[0], opened = opened[0], nil, opened[1:]
		}
		if notices = notices[1:]; event == nil {
			continue
		}
		if err := out.Send(event); err != nil {
			return err
		}
	}
}

// open gives the events of the first few envelopes among notices, which begin with one. If that one has closed, its event is nil.
// Only the grant that won an envelope gets its token.
func (s *server) open(ctx context.Context, caller *grant.Grant, notices []pool.Notice) (events []*remitv1.FeedEvent) {
	first, began := notices[0].Envelope, time.Now()
	var traces []string
	var opens []*meshv1.OpenEnvelopeRequest
	var mints []*meshv1.MintDctRequest
	for _, notice := range notices {
		e := notice.Envelope
		if e == nil {
			continue
		}
		if e.Winner != first.Winner {
			break
		}
		traces = append(traces, e.Traceparent)
		opens = append(opens, &meshv1.OpenEnvelopeRequest{TaskId: e.TaskID, EnvelopeId: e.ID, Sequence: e.Sequence})
		mints = append(mints, &meshv1.MintDctRequest{EnvelopeId: e.ID, GrantId: caller.ID, Sequence: e.Sequence})
	}
	join := func(traceparent string) (context.Context, trace.Span) {
		return telemetry.Join(telemetry.Continue(ctx, traceparent), "bidding open envelope", trace.WithTimestamp(began))
	}
	traced, span := join(first.Traceparent)
	defer span.End()
	minted, mint := make([]*meshv1.MintDctResponse, len(mints)), make(chan error, 1)
	if first.Winner != caller.ID {
		mint <- nil
	} else {
		s.workers.Go(func() { mint <- fetch(traced, s.Mesh, notices[0], mints, &minted) })
	}
	if err := cmp.Or(fetch(traced, s.Mesh, notices[0], opens, &events), <-mint); err != nil {
		// Ending the feed would only bring the agent back to the same envelope.
		if !overtaken(err) && ctx.Err() == nil {
			s.Log.WarnContext(ctx, "an envelope could not be opened", "envelope", first.ID, "error", err)
		}
		return []*remitv1.FeedEvent{nil}
	}
	events = events[:min(len(events), len(minted))]
	for _, traceparent := range traces[1:len(events)] { // the calls are in the first one's trace
		_, span := join(traceparent)
		span.End()
	}
	for i, event := range events {
		if assignment := event.GetAssignment(); assignment != nil {
			assignment.Token = minted[i].GetToken()
		} else if review := event.GetVerification(); review != nil {
			review.Token = minted[i].GetToken()
		}
	}
	return events
}

// fetch asks until the service answers, or the first request's notice is stale.
func fetch[T any, Reply mesh.Message[T], Req proto.Message](ctx context.Context, c *mesh.Conn, first pool.Notice, requests []Req, replies *[]Reply) error {
	return backoff.Persist(ctx, fault.IsUnavailable, func() (err error) {
		if first.Stale() {
			return fault.ErrNotFound
		}
		*replies, err = mesh.CallSeveral[T, Reply](ctx, c, requests)
		return err
	})
}
