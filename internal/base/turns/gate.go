package turns

import (
	"context"
	"slices"
	"sync"
)

// Gate bounds the turns that are held at once, for each key and in all. Keys that wait are served one after another.
type Gate struct {
	Each, All int

	mu      sync.Mutex
	held    map[string]int
	total   int
	waiting Line[*func()]
}

// Enter takes a turn if one is free, and reports that. Otherwise it has begin called, which must not block, once the turn is taken.
func (g *Gate) Enter(key string, begin func()) bool { return g.enter(key, &begin) }

func (g *Gate) enter(key string, begin *func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.open(key) {
		g.waiting.Push(key, begin)
		return false
	}
	g.hold(key)
	return true
}

// Wait returns with a turn.
func (g *Gate) Wait(key string) { _ = g.Await(context.Background(), key) }

// Await is Wait that gives up its place, and has no turn, when ctx ends.
func (g *Gate) Await(ctx context.Context, key string) error {
	begun := make(chan struct{})
	begin := func() { close(begun) }
	if g.enter(key, &begin) {
		return nil
	}
	select {
	case <-begun:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	waited := g.waiting.Remove(key, func(other *func()) bool { return other == &begin })
	g.mu.Unlock()
	if !waited { // it has just been given the turn
		g.Leave(key)
	}
	return context.Cause(ctx)
}

// Leave ends a turn, and hands it on.
func (g *Gate) Leave(key string) {
	begin := func() {}
	g.mu.Lock()
	g.total--
	if g.held[key]--; g.held[key] == 0 {
		delete(g.held, key)
	}
	if next := slices.IndexFunc(g.waiting.keys, g.open); next >= 0 {
		g.hold(g.waiting.keys[next])
		begin = *g.waiting.take(next, 0)
	}
	g.mu.Unlock()
	begin()
}

func (g *Gate) open(key string) bool { return g.total < g.All && g.held[key] < g.Each }

func (g *Gate) hold(key string) {
	if g.held == nil {
		g.held = map[string]int{}
	}
	g.held[key]++
	g.total++
}
