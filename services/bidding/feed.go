package bidding

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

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

// openAhead bounds the envelopes that one feed fetches, or holds in memory, ahead of its reader.
const openAhead = 16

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

// deliver sends a backlog in order, while the envelopes further down it are being opened.
func (s *server) deliver(ctx context.Context, caller *grant.Grant, waiting *backlog, out *mesh.Outbox) error {
	group, ctx := errgroup.WithContext(ctx)
	ahead := make(chan chan *remitv1.FeedEvent, openAhead)
	group.Go(func() error {
		defer close(ahead)
		for {
			notice, err := waiting.pop(ctx)
			if err != nil {
				return err
			}
			ready := make(chan *remitv1.FeedEvent, 1)
			select {
			case ahead <- ready:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if notice.Envelope == nil {
				ready <- notice.Event
				continue
			}
			s.workers.Go(func() { ready <- s.open(ctx, caller, notice) })
		}
	})
	group.Go(func() error {
		for ready := range ahead {
			if event := <-ready; event != nil {
				if err := out.Send(event); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

// open gives an envelope's event, or nil if it has closed. Only the grant that won it gets the token.
func (s *server) open(ctx context.Context, caller *grant.Grant, notice pool.Notice) (event *remitv1.FeedEvent) {
	e, minted := notice.Envelope, &meshv1.MintDctResponse{}
	ctx, span := telemetry.Join(telemetry.Continue(ctx, e.Traceparent), "bidding open envelope")
	defer span.End()
	fetch := func(call func() error) error {
		return backoff.Persist(ctx, fault.IsUnavailable, func() error {
			if notice.Stale() {
				return fault.ErrNotFound
			}
			return call()
		})
	}
	mint := make(chan error, 1)
	if e.Winner != caller.ID {
		mint <- nil
	} else {
		s.workers.Go(func() {
			mint <- fetch(func() (err error) {
				request := &meshv1.MintDctRequest{EnvelopeId: e.ID, GrantId: caller.ID, Sequence: e.Sequence}
				minted, err = mesh.Call[meshv1.MintDctResponse](ctx, s.Mesh, request)
				return err
			})
		})
	}
	err := fetch(func() (err error) {
		event, err = mesh.Call[remitv1.FeedEvent](ctx, s.Mesh, &meshv1.OpenEnvelopeRequest{TaskId: e.TaskID, EnvelopeId: e.ID, Sequence: e.Sequence})
		return err
	})
	if err = cmp.Or(err, <-mint); err != nil {
		// Ending the feed would only bring the agent back to the same envelope.
		if !overtaken(err) && ctx.Err() == nil {
			s.Log.WarnContext(ctx, "an envelope could not be opened", "envelope", e.ID, "error", err)
		}
		return nil
	}
	if assignment := event.GetAssignment(); assignment != nil {
		assignment.Token = minted.Token
	} else if review := event.GetVerification(); review != nil {
		review.Token = minted.Token
	}
	return event
}
