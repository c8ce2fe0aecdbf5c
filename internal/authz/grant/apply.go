package grant

import (
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// runScope lets a run pass its submitter's tools into envelopes, and do nothing else.
var runScope = &remitv1.Scope{Tools: []*remitv1.ToolRule{{Name: "*"}}}

// Apply is the tree's ledger view.
func (t *Tree) Apply(commit *ledger.Commit) {
	var affected []*watcher
	t.mu.Lock()
	for _, event := range commit.Events {
		for _, changed := range t.apply(commit, event) {
			for w := range changed.watchers {
				affected = append(affected, w)
			}
		}
	}
	if len(t.grants) > t.sweepAt {
		t.sweep(commit.Time.AsTime())
	}
	t.mu.Unlock()
	for _, w := range affected {
		w.check()
	}
}

// apply gives the grants that may have lost something. An event about a grant that is
// gone, or that would be derived from one, changes nothing. Nor can a run's events,
// which are execution's, replace or retire an entity or a token.
func (t *Tree) apply(commit *ledger.Commit, event *ledgerv1.Event) []*Grant {
	run, _ := commit.Run()
	switch body := event.Body.(type) {
	case *ledgerv1.Event_EntityRegistered:
		return t.register(commit, event)
	case *ledgerv1.Event_ScopeChanged:
		return t.changeScope(event)
	case *ledgerv1.Event_GroupStored, *ledgerv1.Event_GroupDeleted:
		t.applyGroup(commit, event)
	case *ledgerv1.Event_TaskPosted:
		t.grants[run].notePosting(event.Task, body.TaskPosted)
	case *ledgerv1.Event_GroupsMapped:
		t.mapping.Store(body.GroupsMapped)
	case *ledgerv1.Event_PersonBlocked:
		return t.block(commit, event)
	case *ledgerv1.Event_PersonUnblocked:
		delete(t.blocks, named{commit.Namespace, body.PersonUnblocked.Person.GetId()})
	case *ledgerv1.Event_TokenDerived:
		e := body.TokenDerived
		if parent := t.grants[e.ParentId]; parent != nil {
			t.add(&Grant{
				ID: e.GrantId, Kind: KindToken, Namespace: commit.Namespace, Entity: parent.Entity, holder: parent.holder, Parent: parent,
				Continues: e.Continues, MadeWith: cameThrough(parent.ID, event.Labels), MadeAt: commit.Time.AsTime(),
				audits: parent.auditsBelow(e.GetAudits()),
			}, e.Scope, e.ExpiresAt)
			t.grants[e.GrantId].noteKey(e.KeyId)
		}
	case *ledgerv1.Event_RunStarted:
		if parent := t.grants[event.Actor.GetGrantId()]; parent != nil && t.grants[run] == nil {
			t.add(&Grant{
				ID: run, Kind: KindRun, MadeAt: commit.Time.AsTime(), Namespace: commit.Namespace, Entity: parent.Entity, holder: parent.holder,
				Parent: parent, Flow: body.RunStarted.GetFlow(), inline: body.RunStarted.GetVersion() == 0, envelopes: map[string]*Grant{},
				EarlierSubmitters: body.RunStarted.GetRetry().GetSubmitters(),
			}, runScope, nil)
			if t.grants[run].excess() { // it lost a race with a narrowing
				return t.retire(run)
			}
		}
	case *ledgerv1.Event_EnvelopeIssued:
		t.issue(commit, run, event)
	case *ledgerv1.Event_RdidIssued:
		if g := t.grants[body.RdidIssued.GrantId]; g != nil {
			t.addRDID(g, body.RdidIssued.Channel, body.RdidIssued.Rdid)
		}
	case *ledgerv1.Event_ChannelCreated:
		t.channels[named{commit.Namespace, body.ChannelCreated.Name}] = true

	case *ledgerv1.Event_TokenRotated:
		if g := t.grants[body.TokenRotated.GrantId]; g != nil {
			g.rotate(body.TokenRotated, commit.Time.AsTime())
			return []*Grant{g}
		}
	case *ledgerv1.Event_RdidRevoked:
		if g := t.grants[body.RdidRevoked.GrantId]; g != nil {
			if g.revoked == nil {
				g.revoked = map[string]bool{}
			}
			g.revoked[body.RdidRevoked.Channel] = true
			return []*Grant{g}
		}
	case *ledgerv1.Event_GrantRevoked:
		t.notePersonRevoked(body.GrantRevoked, event.Cause, commit.Time.AsTime())
		return t.retire(body.GrantRevoked.GrantId)
	case *ledgerv1.Event_EnvelopeRetired:
		if g := t.grants[body.EnvelopeRetired.EnvelopeId]; g != nil && g.Kind == KindEnvelope {
			return t.retire(g.ID)
		}
	case *ledgerv1.Event_RunCompleted, *ledgerv1.Event_RunFailed, *ledgerv1.Event_RunCancelled:
		if g := t.grants[run]; g != nil && g.Kind == KindRun {
			for _, envelope := range g.envelopes {
				t.forget(envelope)
			}
			return t.retire(run)
		}
	case *ledgerv1.Event_EpochStarted:
		if body.EpochStarted.Epoch > 1 {
			t.restored = commit.Time.AsTime()
		}
		return t.retireEnvelopes()
	}
	return nil
}

// cameThrough keeps the labels whose last step was a grant. A new token's others are those of the token that it continues.
func cameThrough(id string, labels label.Set) label.Set {
	return slices.DeleteFunc(slices.Clone(labels), func(l *remitv1.Label) bool { return len(l.Path) == 0 || l.Path[len(l.Path)-1] != id })
}

func (t *Tree) register(commit *ledger.Commit, event *ledgerv1.Event) (replaced []*Grant) {
	e, namespace := event.GetEntityRegistered(), commit.Namespace
	g := &Grant{ID: e.GrantId, Kind: KindEntity, Namespace: namespace, Entity: e.Entity, MadeWith: event.Labels}
	g.MadeAt, g.MadeBy = commit.Time.AsTime(), event.Actor.GetName()
	g.noteKey(e.KeyId)
	granted := e.Scope
	if namespace == ledger.Root && e.GetAuditor() {
		g.audits = EveryNamespace
	} else if namespace == ledger.Root {
		// The stored scope lacks the actions that later releases added.
		g.Namespace, g.operator, granted = DefaultNamespace, true, scope.Everything()
	}
	if e.Entity.GetIssuer() != "" {
		if t.blocked(e.Entity.Id, namespace) { // a block in the root is not ordered with this namespace's commits
			return nil
		}
		replaced = t.registerPerson(g, e.GetBeside(), event.Cause)
	}
	t.entities[named{namespace, e.Entity.GetName()}] = g
	t.add(g, granted, e.ExpiresAt)
	return replaced
}

func (t *Tree) changeScope(event *ledgerv1.Event) []*Grant {
	e := event.GetScopeChanged()
	g := t.grants[e.GrantId]
	if g == nil || g.operator || g.Kind != KindEntity && g.Kind != KindToken {
		return nil
	}
	narrowed := g.setScope(e.Scope, event.Labels)
	if g.Kind == KindEntity && e.Entity.GetId() == g.Entity.GetId() && e.Entity != nil {
		t.forgetName(g)
		g.holder.Store(e.Entity)
		t.entities[named{g.Namespace, e.Entity.Name}] = g
	}
	if narrowed {
		return append(t.retireExcess(g), g)
	}
	return []*Grant{g}
}

func (t *Tree) issue(commit *ledger.Commit, run string, event *ledgerv1.Event) {
	e := event.GetEnvelopeIssued()
	g := &Grant{
		ID: e.EnvelopeId, Kind: KindEnvelope, Namespace: commit.Namespace, MadeAt: commit.Time.AsTime(), Parent: t.grants[e.ParentId],
		Envelope: &Envelope{RunID: run, TaskID: ids.Task(run, event.Task), Attempt: event.Attempt, Review: e.Review},
	}
	if e.Hosted {
		g.Entity = &ledgerv1.Entity{Id: event.Actor.GetEntityId(), Name: event.Actor.GetName(), Kind: Agent}
	} else if winner := t.grants[event.Actor.GetGrantId()]; winner != nil {
		g.Entity, g.holder, g.Envelope.Winner, g.Expires = winner.Entity, winner.holder, winner, winner.Expires
	}
	if g.Parent == nil || g.Entity == nil || t.grants[run] == nil || t.grants[run].Kind != KindRun || t.grants[g.ID] != nil {
		return
	}
	if g.Envelope.required = t.grants[run].required[event.Task]; g.excess() { // it lost a race with a narrowing
		return
	}
	granted := &remitv1.Scope{}
	for _, tool := range e.Tools {
		granted.Tools = append(granted.Tools, &remitv1.ToolRule{Name: tool})
	}
	for permission, rdid := range e.Rdids {
		t.addRDID(g, permission, rdid)
	}
	t.grants[run].envelopes[g.ID] = g
	t.add(g, granted, e.ExpiresAt)
}

func (t *Tree) add(g *Grant, granted *remitv1.Scope, expires *timestamppb.Timestamp) {
	g.scope.Store(granted)
	if g.holder == nil {
		g.holder = new(atomic.Pointer[ledgerv1.Entity])
		g.holder.Store(g.Entity)
	}
	if expires != nil {
		g.Expires = Earliest(g.Expires, expires.AsTime())
	}
	if g.Parent != nil {
		g.Expires = Earliest(g.Expires, g.Parent.Expires)
	}
	g.tree, t.grants[g.ID] = t, g
}

func (t *Tree) addRDID(g *Grant, permission, rdid string) {
	if g.rdids == nil {
		g.rdids = map[string]string{}
	}
	g.rdids[permission], t.rdids[rdid] = rdid, rdidTarget{g, permission}
}

func (t *Tree) retire(id string) []*Grant {
	g := t.grants[id]
	if g == nil {
		return nil
	}
	g.dead.Store(true)
	t.forget(g)
	return []*Grant{g}
}

// retireEnvelopes fails every attempt in flight, since a lost commit may have ended it.
func (t *Tree) retireEnvelopes() (retired []*Grant) {
	for id, g := range t.grants {
		if g.Envelope != nil {
			retired = append(retired, t.retire(id)...)
		}
	}
	return retired
}

func (t *Tree) forget(g *Grant) {
	delete(t.grants, g.ID)
	for _, rdid := range g.rdids {
		delete(t.rdids, rdid)
	}
	t.forgetName(g)
	if g.Envelope != nil {
		if run := t.grants[g.Envelope.RunID]; run != nil {
			delete(run.envelopes, g.ID)
		}
	}
}

func (t *Tree) forgetName(g *Grant) {
	if key := (named{g.Namespace, g.Holder().GetName()}); t.entities[key] == g {
		delete(t.entities, key)
	}
}

// sweep frees what expiry and revocation left behind. It runs each time the
// tree has doubled, so its cost for each grant is constant.
func (t *Tree) sweep(now time.Time) {
	const clockSkew = time.Minute // commits carry their authors' clocks
	for _, g := range t.grants {
		if !g.Live(now.Add(-clockSkew)) {
			g.dead.Store(true)
			t.forget(g)
		}
	}
	t.sweepAt = 2*len(t.grants) + 1024
}

// Earliest gives the first of some times, where the zero time is never.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
