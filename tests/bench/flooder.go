package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

// A flooded gateway should stay under targetMiB. It is killed past killMiB, to spare the machine.
const targetMiB, killMiB = 1024, 3072

// flooder is the team that floods. Its client has a connection of its own, and a token that may do anything in floodNamespace.
type flooder struct {
	*gateway
	client            *client.Client
	token             string
	percent           int
	accepted, refused atomic.Int64
}

func (g *gateway) flooder(percent int) (*flooder, error) {
	team, err := g.operator().CreateEntity(g.ctx, &remitv1.CreateEntityRequest{Namespace: floodNamespace, Name: "flooder", Kind: "service", Scope: scope.Everything()})
	if err != nil {
		return nil, err
	}
	c, err := g.connect(0)
	if err != nil {
		return nil, err
	}
	return &flooder{gateway: g, client: c.WithToken(team.Token), token: team.Token, percent: percent}, nil
}

// scaled applies -percent to a size.
func (f *flooder) scaled(n int) int { return max(1, n*f.percent/100) }

// repeat makes n requests, so many at once, and counts those accepted and refused. Any other error ends it, as ctx does.
func (f *flooder) repeat(ctx context.Context, n, atOnce int, request func(context.Context) error) error {
	requests, going := errgroup.WithContext(ctx)
	requests.SetLimit(atOnce)
	for i := 0; i < n && going.Err() == nil; i++ {
		requests.Go(func() error {
			switch err := request(going); {
			case err == nil:
				f.accepted.Add(1)
			case refused(err):
				f.refused.Add(1)
			case !over(ctx):
				return err
			}
			return nil
		})
	}
	return requests.Wait()
}

// over goes by the clock too, as the gateway may answer a deadline before ctx notices it.
func over(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || set && !time.Now().Before(deadline)
}

// watched starts the gateway, does something, stops it, and reports the most memory that it held.
func (g *gateway) watched(measure string, do func() error) error {
	return g.scoped(func() error {
		ctx, stop := context.WithCancel(g.ctx)
		defer stop()
		var peak float64
		var killed error
		done := make(chan struct{})
		g.spawned = func(c *child) {
			go func() {
				defer close(done)
				for more := true; more; more = backoff.Sleep(ctx, 20*time.Millisecond) == nil {
					now, _ := usageOf(c) // if it has ended, its requests and its stop say so
					if peak = max(peak, now.mib); peak > killMiB {
						killed = errors.Join(fmt.Errorf("the gateway passed %d MiB, and was killed", killMiB), c.cmd.Process.Kill())
						return
					}
				}
			}()
		}
		err := g.boot()
		if err == nil {
			err = do()
		}
		if stop(); len(g.services) == 0 {
			return err
		}
		<-done
		report(measure, "MiB", peak, atMost(targetMiB))
		return errors.Join(killed, err)
	})
}
