package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

func revokeCommand(flags *flag.FlagSet) func(*bench) error {
	few, many := flags.Int("few", 10, "descendants"), flags.Int("many", 10_000, "descendants")
	rounds := flags.Int("rounds", 50, "revocations of each kind")
	streams := flags.Int("streams", 20, "streams open under each revoked token")
	return func(b *bench) error {
		p, err := b.plant()
		if err != nil {
			return err
		}
		times, err := interleave(*rounds, p.fell(*many, *few), p.fell(*few, *many))
		if err != nil {
			return err
		}
		compare(fmt.Sprintf("revoking a grant with %d descendants, against %d", *many, *few), "ms", times[0], times[1], atMost(2))

		if _, err := p.operator().CreateChannel(b.ctx, &remitv1.CreateChannelRequest{Name: "news"}); err != nil {
			return err
		}
		var closings []float64
		for range *rounds {
			times, err := p.closeStreams(*streams)
			if err != nil {
				return err
			}
			closings = append(closings, times...)
		}
		report("from sending a revocation to a stream's end, at p99", "ms", load.Percentile(closings, 99), atMost(50))
		return nil
	}
}

func (g *gateway) revoke(ctx context.Context, c *remitv1.Credential) error {
	_, err := g.operator().Revoke(ctx, &remitv1.RevokeRequest{Id: c.GrantId})
	return err
}

// fell times one revocation. It plants the other size of tree too, so both trials follow the same work.
func (p *planter) fell(descendants, others int) trial {
	return func() (float64, error) {
		top, topErr := p.tree(descendants)
		other, otherErr := p.tree(others)
		if err := errors.Join(topErr, otherErr); err != nil {
			return 0, err
		}
		took, err := timed(func() error { return p.revoke(p.ctx, top) })()
		return took, errors.Join(err, p.revoke(p.ctx, other))
	}
}

func (g *gateway) closeStreams(n int) ([]float64, error) {
	reader, err := g.derive(&remitv1.Scope{Channels: []*remitv1.ChannelRule{{Name: "news", Subscribe: true}}})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(g.ctx, time.Minute)
	defer cancel()
	var readers errgroup.Group
	ended := make([]time.Time, n)
	for i := range n {
		stream, err := g.operator().WithToken(reader.Token).StreamChannel(ctx, &remitv1.StreamChannelRequest{Name: "news"})
		if err != nil {
			return nil, err
		}
		if header, _ := stream.Header(); header == nil {
			_, err := stream.Recv()
			return nil, fmt.Errorf("open a stream: %w", err)
		}
		readers.Go(func() error {
			_, err := stream.Recv()
			if ended[i] = time.Now(); status.Code(err) != codes.Unauthenticated {
				return fmt.Errorf("a stream did not end as revoked: %w", err)
			}
			return nil
		})
	}
	sent := time.Now()
	if err := g.revoke(g.ctx, reader); err != nil {
		return nil, err
	}
	err = readers.Wait()
	var times []float64
	for _, at := range ended {
		times = append(times, load.Milliseconds(at.Sub(sent)))
	}
	return times, err
}
