package tools

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/config"
)

const (
	// backlogFactor is how many calls to a server may be in progress, for each that the server may have at once.
	backlogFactor = 4
	// argumentBytes bounds the large arguments that are in use for one server, as each is then copied many times.
	argumentBytes = 20 << 20
	// peerWait is how long a call waits for a server whose timeout only another replica knows.
	peerWait = time.Minute
)

// resultSteps bound how many of a server's results are taken in at once, past each size. Nothing says beforehand how large one will be.
var resultSteps = [...]struct{ bytes, atOnce int }{{256 << 10, 10}, {4 << 20, 2}}

// room bounds this replica's calls in progress, in all and for each server. Namespaces share both.
type room struct {
	all         *turns.Pool
	serverCalls int

	mu sync.Mutex
	// servers is by name, so that calls made before a reload still count after it.
	servers map[string]*serverRoom
}

type serverRoom struct {
	accepted, turns, arguments *turns.Pool
	results                    [len(resultSteps)]*turns.Pool
}

func newRoom(limits config.Limits) *room {
	return &room{all: turns.NewPool(limits.ToolCalls), serverCalls: limits.ServerCalls, servers: map[string]*serverRoom{}}
}

func (r *room) of(server string) *serverRoom {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.servers[server]
	if s == nil {
		s = &serverRoom{accepted: turns.NewPool(backlogFactor * r.serverCalls), turns: turns.NewPool(r.serverCalls)}
		s.arguments = turns.NewPool(argumentBytes)
		for i, step := range resultSteps {
			s.results[i] = turns.NewPool(step.atOnce)
		}
		r.servers[server] = s
	}
	return s
}

// takeTurn accepts a call or refuses it at once, and then waits until its server may have it.
func (b *Bridge) takeTurn(ctx context.Context, c *call) (leave func(), err error) {
	all, server := b.room.all, b.room.of(c.entry.server.Name)
	team := turns.Holder{Namespace: c.namespace, Member: c.entry.server.Name}
	if !all.Take(team, 1) {
		return nil, fault.Unavailable("%s was not called: the namespace's calls in progress hold its share of limits.tool_calls; try again", c.Tool)
	}
	if !server.accepted.Take(team, 1) {
		all.Release(team, 1)
		return nil, c.errServerBusy()
	}
	giveUp := func() { all.Release(team, 1); server.accepted.Release(team, 1) }
	if !server.turns.Take(team, 1) {
		if err := b.awaitTurn(ctx, c, server.turns, team, 1, c.errServerBusy()); err != nil {
			giveUp()
			return nil, err
		}
		c.began = time.Now()
	}
	return func() { server.turns.Release(team, 1); giveUp() }, nil
}

// roomForArguments waits until large arguments may be read. A caller that lacks the tool never waits, which would show that it exists.
func (b *Bridge) roomForArguments(ctx context.Context, c *call, bytes int) (leave func(), err error) {
	if bytes <= turns.SmallBytes || c.entry == nil || !c.grant.HoldsTool(c.Tool) || !c.grant.Retains(c.grant.ToolPermissions(c.Tool)...) {
		return func() {}, nil
	}
	pool, team := b.room.of(c.entry.server.Name).arguments, turns.Holder{Namespace: c.namespace}
	late := fault.Unavailable("%s was not called: its server is overloaded with large calls, past the limit of %d MiB; try again", c.Tool, argumentBytes>>20)
	if err := b.awaitTurn(ctx, c, pool, team, bytes, late); err != nil {
		return nil, err
	}
	return func() { pool.Release(team, bytes) }, nil
}

// awaitTurn waits for as long as the call itself might take, unless its caller loses the tool or the replica stops.
func (b *Bridge) awaitTurn(ctx context.Context, c *call, pool *turns.Pool, team turns.Holder, amount int, late error) error {
	patience := peerWait
	if l := c.entry.server.link(); l != nil {
		patience = l.Timeout()
	}
	ctx, unbind := c.bind(ctx)
	defer unbind()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, late)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(b.stopping, func() { stop(errRestarting) })()
	return pool.Wait(ctx, team, amount)
}

var errRestarting = fault.Unavailable("the tool was not called: the service is restarting; try again")

func (c *call) errServerBusy() error {
	return fault.Unavailable("%s was not called: its server has the namespace's share of limits.server_calls; try again", c.Tool)
}

// reading gives a call's upstream.Request.Reading. The turns that it takes last until ctx ends.
func (r *room) reading(ctx context.Context, c *call) func(context.Context, int) error {
	var mu sync.Mutex // a resumed reply is read by another goroutine
	passed, team := 0, turns.Holder{Namespace: c.namespace}
	return func(reading context.Context, bytes int) error {
		mu.Lock()
		defer mu.Unlock()
		for ; passed < len(resultSteps) && bytes > resultSteps[passed].bytes; passed++ {
			pool := r.of(c.entry.server.Name).results[passed]
			if err := pool.Wait(reading, team, 1); err != nil {
				return err
			}
			context.AfterFunc(ctx, func() { pool.Release(team, 1) })
		}
		return nil
	}
}
