package access_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

var (
	names       = []string{"a", "ab", "b"}
	patterns    = map[string][]string{"*": {"*", "a", "ab", "b"}, "a*": {"a", "ab"}, "a": {"a"}, "b": {"b"}}
	permissions = []string{grant.Delegation, grant.Results, grant.Monitoring, grant.ToolAccess, "tool:a", "publish:a", "subscribe:a"}
)

func seed() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
}

// node is a grant as a naive design would keep it: all that it holds and has lost is written out, as "kind:name".
type node struct {
	*grant.Grant
	has, revoked map[string]bool
	// scopes has what each scope of its chain holds alone.
	scopes []map[string]bool
	// above has the ids of all that it depends on, and its own.
	above          []string
	parent, winner *node
	operator       bool
	// audits is "*" or a namespace, for an auditor and its tokens.
	audits string
}

// world is a random tree of grants in two namespaces.
type world struct {
	*rapid.T
	tree  *grant.Tree
	nodes []*node
}

func one[T any](w *world, from ...T) T { return rapid.SampledFrom(from).Draw(w.T, "one") }

func some[T any](w *world, most int, from ...T) []T {
	return rapid.SliceOfN(rapid.SampledFrom(from), 0, most).Draw(w.T, "some")
}

func newWorld(t *rapid.T) *world {
	w := &world{T: t, tree: grant.NewTree()}
	w.register(ledger.Root, scope.Everything())
	for range 4 {
		w.register(one(w, "default", "default", "other"), w.scope())
	}
	w.registerAuditor()
	for range 12 {
		one(w, w.derive, w.derive, w.issue, w.issue, w.close)()
	}
	return w
}

func (w *world) scope() *remitv1.Scope {
	listed := func() []string { return some(w, 2, slices.Sorted(maps.Keys(patterns))...) }
	s := &remitv1.Scope{Actions: some(w, 12, scope.Actions()...), Capabilities: listed(), Flows: listed(), Runs: listed()}
	for _, name := range listed() {
		s.Tools = append(s.Tools, &remitv1.ToolRule{Name: name, Where: one(w, "", "args.ok")})
	}
	for _, name := range listed() {
		s.Channels = append(s.Channels, &remitv1.ChannelRule{Name: name, Publish: one(w, true, false), Subscribe: one(w, true, false)})
	}
	return s
}

func expand(s *remitv1.Scope) map[string]bool {
	has := map[string]bool{}
	add := func(kind string, when bool, listed ...string) {
		for _, pattern := range listed {
			for _, name := range patterns[pattern] {
				has[kind+":"+name] = has[kind+":"+name] || when
			}
		}
	}
	for _, action := range s.Actions {
		has[action] = true
	}
	add("capability", true, s.Capabilities...)
	add("flow", true, s.Flows...)
	add("run", true, s.Runs...)
	for _, rule := range s.Tools {
		add("tool", true, rule.Name)
		add("any call", rule.Where == "", rule.Name)
	}
	for _, rule := range s.Channels {
		add("publish", rule.Publish, rule.Name)
		add("subscribe", rule.Subscribe, rule.Name)
	}
	maps.DeleteFunc(has, func(_ string, held bool) bool { return !held })
	return has
}

func (w *world) apply(namespace, topic string, event *ledgerv1.Event) {
	w.tree.Apply(&ledger.Commit{Commit: &ledgerv1.Commit{Namespace: namespace, Topic: topic, Time: timestamppb.Now(), Events: []*ledgerv1.Event{event}}})
}

func (w *world) nextID() string { return fmt.Sprint("g", len(w.nodes)) }

func (w *world) add(s *remitv1.Scope, parent, winner *node) *node {
	id := w.nextID()
	n := &node{
		Grant: w.tree.Resolve(id, time.Now()), has: expand(s), scopes: []map[string]bool{expand(s)}, revoked: map[string]bool{},
		above: []string{id}, parent: parent, winner: winner,
	}
	if parent != nil {
		maps.DeleteFunc(n.has, func(held string, _ bool) bool { return !parent.has[held] })
		n.scopes, n.above, n.revoked = append(n.scopes, parent.scopes...), append(n.above, parent.above...), maps.Clone(parent.revoked)
	}
	if winner != nil {
		n.above = append(n.above, winner.above...)
	}
	w.nodes = append(w.nodes, n)
	return n
}

// pick gives a grant of one of the kinds.
func (w *world) pick(kinds ...string) *node {
	return one(w, slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return !slices.Contains(kinds, n.Kind) })...)
}

func (w *world) apiToken() *node { return w.pick(grant.KindEntity, grant.KindToken) }

func (w *world) caller() *node { return w.pick(grant.KindEntity, grant.KindToken, grant.KindEnvelope) }

func (w *world) register(namespace string, s *remitv1.Scope) {
	entity := &ledgerv1.Entity{Id: "e" + w.nextID(), Name: "n" + w.nextID(), Kind: one(w, grant.Human, grant.Agent), Groups: some(w, 1, "finance")}
	w.apply(namespace, ledger.AuthorityTopic, &ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{
		EntityRegistered: &ledgerv1.EntityRegistered{Entity: entity, GrantId: w.nextID(), Scope: s},
	}})
	w.add(s, nil, nil).operator = namespace == ledger.Root
}

// registerAuditor stores any scope at all, of which only audit may count. One token is below it, and one below that.
func (w *world) registerAuditor() {
	s, yes := w.scope(), true
	w.apply(ledger.Root, ledger.AuthorityTopic, &ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{EntityRegistered: &ledgerv1.EntityRegistered{
		Entity: &ledgerv1.Entity{Id: "e" + w.nextID(), Name: "auditor:a", Kind: grant.Human}, GrantId: w.nextID(), Scope: s, Auditor: &yes,
	}}})
	n := w.add(s, nil, nil)
	n.audits = "*"
	maps.DeleteFunc(n.has, func(held string, _ bool) bool { return held != scope.Audit && slices.Contains(scope.Actions(), held) })
	for range 2 {
		w.deriveFrom(w.nodes[len(w.nodes)-1], s)
	}
}

func (w *world) derive() { w.deriveFrom(w.apiToken(), w.scope()) }

func (w *world) deriveFrom(parent *node, s *remitv1.Scope) {
	confined, audits := one(w, "", "default", "other"), parent.audits
	if audits == "*" && confined != "" {
		audits = confined
	}
	w.apply(parent.Namespace, ledger.AuthorityTopic, &ledgerv1.Event{Body: &ledgerv1.Event_TokenDerived{
		TokenDerived: &ledgerv1.TokenDerived{GrantId: w.nextID(), ParentId: parent.ID, Scope: s, Audits: &confined},
	}})
	w.add(s, parent, nil).audits = audits
}

// issue starts a run, and issues an envelope in it.
func (w *world) issue() {
	submitter, winner, topic := w.apiToken(), w.apiToken(), ledger.RunTopic(w.nextID())
	if submitter.audits != "" || winner.audits != "" { // which can neither run nor bid
		return
	}
	w.apply(submitter.Namespace, topic, &ledgerv1.Event{Actor: submitter.Actor(), Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{}}})
	run := w.add(&remitv1.Scope{Tools: []*remitv1.ToolRule{{Name: "*"}}}, submitter, nil)
	tool := one(w, "*", "a*", "b")
	w.apply(run.Namespace, topic, &ledgerv1.Event{Actor: winner.Actor(), Task: "t", Body: &ledgerv1.Event_EnvelopeIssued{
		EnvelopeIssued: &ledgerv1.EnvelopeIssued{EnvelopeId: w.nextID(), ParentId: run.ID, Tools: []string{tool}, Review: one(w, true, false)},
	}})
	w.add(&remitv1.Scope{Tools: []*remitv1.ToolRule{{Name: tool}}}, run, winner)
}

func (w *world) close() {
	n, permission := w.caller(), one(w, permissions...)
	w.apply(n.Namespace, ledger.AuthorityTopic, &ledgerv1.Event{Body: &ledgerv1.Event_RdidRevoked{RdidRevoked: &ledgerv1.RdidRevoked{GrantId: n.ID, Channel: permission}}})
	for _, below := range w.nodes {
		for link := below; link != nil; link = link.parent {
			if link == n {
				below.revoked[permission] = true
			}
		}
	}
}

// resources draws one of each kind.
func (w *world) resources() []access.Resource {
	namespace, name := one(w, "default", "default", "other"), one(w, names...)
	run := access.Run{ID: one(w, names...), Namespace: namespace, Flow: name, Owners: w.apiToken().Lineage()}
	stage := func() *ledgerv1.VerificationPending {
		return &ledgerv1.VerificationPending{
			Producers: []string{w.apiToken().Entity.Id},
			Submitter: one(w, "", w.apiToken().Entity.Id),
			Gate:      &remitv1.VerificationStage{Policy: one(w, "human", "agent"), Validators: []string{w.apiToken().Entity.Name, one(w, "group:finance", "finance")}},
		}
	}
	task := access.Task{Run: run, Stages: some(w, 2, stage(), stage())}
	id := "elsewhere.t"
	for _, n := range w.nodes {
		if n.Envelope == nil {
			continue
		}
		switch one(w, "holds", "holds", "delegated", "neither") {
		case "holds":
			task.Envelopes, id = append(task.Envelopes, n.ID), n.Envelope.TaskID
		case "delegated":
			task.Delegator = n.ID
		}
	}
	return []access.Resource{
		access.Any{}, access.Flow(one(w, name, "*")), access.Tool(name), access.Channel(name), access.Spec{}, access.Agents{},
		access.Gateway{}, access.NamespaceName(namespace), access.Inbox{}, access.Waiting{Namespace: namespace},
		access.Call{Tool: name, Args: map[string]any{"ok": one(w, true, false)}},
		access.Grant{Grant: one(w, w.nodes...).Grant}, access.Grant{Grant: w.pick(grant.KindEntity).Grant},
		access.Posting{Namespace: namespace, Capabilities: some(w, 2, names...), Names: some(w, 1, w.apiToken().Entity.Name)},
		run, access.Attempts(run), access.TaskID(id), task, access.Unverified(task), access.History(task), access.Verdict{Namespace: namespace, Stage: stage()},
		access.Connection{Namespace: namespace, Person: w.apiToken().Entity.Id},
		access.PastCall{Namespace: namespace, Owner: w.apiToken().Entity.Id, Rules: []*ledgerv1.ApprovalRule{{
			Approvers: []string{w.apiToken().Entity.Name, one(w, "group:finance", "finance", "owner")},
		}}},
		access.HeldCall{Namespace: namespace, Grant: one(w, w.nodes...).Grant, Rule: &ledgerv1.ApprovalRule{
			Approvers: []string{w.apiToken().Entity.Name, one(w, "group:finance", "finance", "owner")}, Independent: one(w, true, false),
		}},
	}
}

func (w *world) node(g *grant.Grant) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.Grant == g })]
}

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
