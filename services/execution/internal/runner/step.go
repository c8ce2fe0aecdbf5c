package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
	"github.com/remit/remit/services/execution/internal/run"
)

// proposeFor is how long a commit waits for standing bids. Bidding matches any that it misses.
const proposeFor = 500 * time.Millisecond

// fewConflicts cost a run less than passing its commands between replicas would.
const fewConflicts = 2

// step makes one commit, of as many commands as fit and all that follows from them.
func (a *actor) step(commands []*job) {
	namespace, parent := a.namespace, a.state.Traceparent
	if !a.state.Exists() {
		namespace, parent = commands[0].namespace, telemetry.Traceparent(commands[0].ctx)
	}
	traced := telemetry.Continue(a.ctx, parent)
	refusals, effects, err := a.commit(traced, namespace, commands)
	if errors.Is(err, ledgerstore.ErrConflict) {
		if a.conflicts++; a.conflicts > fewConflicts && a.Contended != nil {
			a.Contended(a.id)
		}
		if err = a.catchUp(traced, namespace); err == nil {
			a.again(commands)
			return
		}
	}
	if err != nil {
		a.failed(commands, err)
		return
	}
	a.endTurn(effects, a.start(traced, Ref{namespace, a.id}, a.head.Sequence, effects))
	for i, refusal := range refusals {
		commands[i].sequence = a.head.Sequence
		commands[i].finish(refusal)
	}
	if rest := commands[len(refusals):]; len(rest) > 0 || a.state.Busy() && !a.queued {
		a.again(rest)
	}
}

func (a *actor) again(commands []*job) {
	a.send(func(m *mail) { m.jobs, m.due = append(commands, m.jobs...), true })
}

func (a *actor) failed(commands []*job, err error) {
	if a.ctx.Err() != nil {
		err = errStopping
	}
	if fault.Reason(err) == fault.ReasonTooLarge && len(commands) == 0 {
		a.fatal = err
	}
	a.retryAt = time.Now().Add(retryAfter)
	for _, j := range commands {
		j.finish(err)
	}
}

// commit gives the answer to each command that it had room for. A crash before
// the append leaves nothing; one after it leaves effects that have deadlines.
// Each request to NATS has a timeout of its own.
func (a *actor) commit(ctx context.Context, namespace string, commands []*job) (refusals []error, effects []run.Effect, err error) {
	world, err := a.world(ctx)
	if err != nil {
		return nil, nil, err
	}
	world.Room = func(held, more run.Load) error { return a.take(namespace, held, more) }
	guard := a.deps.Ledger.Guard(namespace)
	tx := a.state.Begin(world)
	if a.fatal != nil {
		tx.Abort(a.fatal)
	}
	for _, j := range commands {
		if !tx.Full() {
			refusals = append(refusals, a.decide(j, tx))
		}
	}
	a.advance(namespace, tx)
	a.takeStandingBids(ctx, namespace, tx)
	decision, err := tx.Close()
	if err == nil && len(decision.Events) > 0 {
		draft := ledger.Draft{Namespace: namespace, Topic: ledger.RunTopic(a.id), After: a.head, Time: world.Now}
		if a.head.Number == 0 {
			draft.Unused = service.KeyUnused(commands[0].ctx)
		}
		if decision.Guarded {
			draft.Guard = guard
		}
		err = a.store(ctx, draft, decision)
	}
	if err != nil {
		tx.Abandon()
		return nil, nil, err
	}
	a.plan = cmp.Or(a.plan, tx.Plan)
	return refusals, decision.Effects, nil
}

func (a *actor) decide(j *job, tx *run.Tx) error {
	if j.opens != nil && !tx.Exists() {
		if err := a.admit(j.namespace, *j.opens); err != nil {
			return err
		}
	}
	return j.decide(tx)
}

func (a *actor) store(ctx context.Context, draft ledger.Draft, decision run.Decision) (err error) {
	ctx, span := telemetry.Start(ctx, "execution commit")
	defer func() { telemetry.End(span, err) }()
	if span.IsRecording() {
		span.SetAttributes(attribute.String("remit.run_id", a.id), attribute.StringSlice("remit.events", eventTypes(decision.Events)))
	}
	draft.Events = decision.Events
	if draft.Attachments, err = a.deps.Payloads.Save(a.sharing(ctx, draft.Namespace), decision.Blobs...); err != nil {
		return err
	}
	commit, err := a.deps.Ledger.Append(ctx, draft)
	if err == nil {
		a.apply(commit)
	}
	return err
}

func eventTypes(events []*ledgerv1.Event) (types []string) {
	for _, event := range events {
		if name := ledger.EventType(event); !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

// takeStandingBids lets assignments ride in the commit that posts their tasks.
func (a *actor) takeStandingBids(ctx context.Context, namespace string, tx *run.Tx) {
	openings, retiring := tx.Openings()
	if len(openings) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, proposeFor)
	defer cancel()
	request := &meshv1.ProposeRequest{Namespace: namespace, Openings: openings, Retiring: retiring}
	proposal, _ := mesh.Call[meshv1.ProposeResponse](ctx, a.deps.Mesh, request)
	takeAwards(tx, proposal)
	if replica := proposal.GetElsewhere(); replica != "" { // only the replica that has an agent's feed awards for it
		request.Openings, _ = tx.Openings()
		if a.deps.Mesh.Invoke(ctx, mesh.KeyedSubject(request, replica), nil, request, proposal) == nil {
			takeAwards(tx, proposal)
		}
	}
}

func takeAwards(tx *run.Tx, proposal *meshv1.ProposeResponse) {
	for _, award := range proposal.GetAwards() {
		_, name, _ := ids.Split(award.TaskId)
		_ = tx.Award(name, award) // if refused, the posting stays open
	}
}

// world fails only if the run's plan is out of reach for now.
func (a *actor) world(ctx context.Context) (run.World, error) {
	now := time.Now()
	switch spec := a.state.Started.GetSpec(); {
	case spec == nil:
	case a.state.Gone(spec, now):
		a.plan = nil
	case a.plan == nil && a.fatal == nil:
		var err error
		if a.plan, err = a.compile(ctx, a.namespace, spec, a.state.Inline); fault.IsUnavailable(err) || ctx.Err() != nil {
			return run.World{}, cmp.Or(err, ctx.Err())
		}
		a.fatal = err
	}
	a.mu.Lock()
	since := cmp.Or(a.since, now)
	a.mu.Unlock()
	return run.World{
		Now: now, Since: since, Plan: a.plan, NewID: ids.New, Payloads: loader{ctx, a.deps.Payloads},
		Source:   a.readSource,
		Salt:     func(ref *ledgerv1.Payload) ([]byte, error) { return a.deps.Payloads.Salt(ctx, ref) },
		Resolves: func(id string) bool { return a.deps.Grants.Resolve(id, now) != nil },
		Entity: func(name string) *ledgerv1.Actor {
			if g := a.deps.Grants.Entity(a.namespace, name, now); g != nil {
				return g.Actor()
			}
			return nil
		},
		AgentLabels: func(name string) label.Set { return a.deps.Labels.OfAgent(name, a.state.Namespace) },
		Clearable:   func(name string) bool { return a.deps.Labels.Clearable(name, a.state.Namespace) },
	}, nil
}

// loader reads payloads for one step or one look.
type loader struct {
	ctx   context.Context
	store *payloadstore.Store
}

func (l loader) Load(ref *ledgerv1.Payload) ([]byte, error) {
	data, err := l.store.Load(l.ctx, ref, nil)
	if err != nil && l.ctx.Err() != nil {
		return nil, fault.Unavailable("the payload store did not answer in time; try again")
	}
	return data, err
}
