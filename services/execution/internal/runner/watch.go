package runner

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/ledger"
)

func grantsMade(runID string, commit *ledger.Commit) (ids []string) {
	for _, event := range commit.Events {
		if issued := event.GetEnvelopeIssued(); issued != nil {
			ids = append(ids, issued.EnvelopeId)
		} else if event.GetRunStarted() != nil {
			ids = append(ids, runID)
		}
	}
	return ids
}

// watchAll has the grant tree tell the actor if a grant that it has seen stops resolving.
func (a *actor) watchAll(grants []string) {
	for _, id := range grants {
		if !a.reliesOn(id) || a.watches[id] != nil {
			continue
		}
		recheck := func() { a.send(func(m *mail) { m.unconfirmed = append(m.unconfirmed, id) }) }
		g := a.deps.Grants.Resolve(id, time.Now())
		if g == nil {
			recheck()
			continue
		}
		a.watches[id] = g.Watch(nil, recheck)
	}
}

func (a *actor) unwatch(commit *ledger.Commit) {
	for _, event := range commit.Events {
		if id := event.GetEnvelopeRetired().GetEnvelopeId(); a.watches[id] != nil {
			a.watches[id]()
			delete(a.watches, id)
		}
	}
	if a.state.Ended() {
		for _, stop := range a.watches {
			stop()
		}
		clear(a.watches)
	}
}

// reliesOn reports whether the state takes a grant to be live.
func (a *actor) reliesOn(id string) bool {
	return id == a.id && !a.state.Ended() || a.state.Envelope(id) != nil
}

// confirm tells the state of the grants that were taken from it, and reports whether there are any.
// Most of them are envelopes that the run itself has just retired.
func (a *actor) confirm(unconfirmed []string) bool {
	if !slices.ContainsFunc(unconfirmed, a.reliesOn) {
		return false
	}
	ctx, cancel := context.WithTimeout(a.ctx, mesh.Quick)
	defer cancel()
	_ = a.deps.Ledger.AwaitShown(ctx) // the grant tree sees a commit before the runner does
	if a.applyMailed(); !slices.ContainsFunc(unconfirmed, a.reliesOn) {
		return false
	}
	_, _ = a.deps.Ledger.Sync(ctx) // only spares a conflict
	a.applyMailed()
	for _, id := range unconfirmed {
		a.state.Recheck(id)
	}
	return true
}

func (a *actor) applyMailed() {
	a.mu.Lock()
	commits := a.mail.commits
	a.mail.commits = nil
	a.mu.Unlock()
	a.applyFollowed(commits)
}
