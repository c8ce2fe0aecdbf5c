package replay

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
)

const tenAnHour = `budgets: [{id: b, tools: [pay], sum: args.amount, limit: 10, window_secs: 3600}]`

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// record feeds a replay. A payload's digest is its text.
type record struct {
	*Replay
	t     *testing.T
	now   time.Time
	topic string
}

func compile(t *testing.T, yaml string) *policy.Policy {
	written, err := flow.ParsePolicy("draft", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	p, _ := policy.Compile(written)
	return p
}

func newRecord(t *testing.T, draft string) *record {
	load := func(_ *ledger.Commit, ref *ledgerv1.Payload) ([]byte, error) {
		switch string(ref.GetDigest()) {
		case `{"amount":erased}`, "erased":
			return nil, fault.ErrNotFound
		case `{"amount":offline}`:
			return nil, fault.Unavailable("no store")
		}
		return ref.GetDigest(), nil
	}
	r := &record{New(compile(t, draft), Period{start, start.Add(24 * time.Hour)}, load), t, start, ""}
	registered := &ledgerv1.EntityRegistered{GrantId: "g", Entity: &ledgerv1.Entity{Id: "e", Name: "ada"}, ExpiresAt: timestamppb.New(start.Add(48 * time.Hour))}
	r.commit(&ledgerv1.Event{Body: &ledgerv1.Event_EntityRegistered{EntityRegistered: registered}})
	return r
}

func (r *record) try(events ...*ledgerv1.Event) error {
	for _, event := range events {
		event.Actor = cmp.Or(event.Actor, &ledgerv1.Actor{Name: "ada", GrantId: "g"})
	}
	return r.Apply(&ledger.Commit{Commit: &ledgerv1.Commit{Namespace: "default", Topic: r.topic, Time: timestamppb.New(r.now), Events: events}})
}

func (r *record) commit(events ...*ledgerv1.Event) {
	if err := r.try(events...); err != nil {
		r.t.Fatal(err)
	}
}

func amount(n any) *ledgerv1.Payload {
	return &ledgerv1.Payload{Digest: fmt.Appendf(nil, `{"amount":%v}`, n)}
}

func called(id string, n any) *ledgerv1.Event {
	return &ledgerv1.Event{Body: &ledgerv1.Event_ToolCalled{ToolCalled: &ledgerv1.ToolCalled{CallId: id, Tool: "pay", Arguments: amount(n)}}}
}

func returned(id, outcome string) *ledgerv1.Event {
	return &ledgerv1.Event{Body: &ledgerv1.Event_ToolReturned{ToolReturned: &ledgerv1.ToolReturned{CallId: id, Outcome: outcome}}}
}

func refused(id, cause, rule string, n int) *ledgerv1.Event {
	body := &ledgerv1.ToolRefused{CallId: id, Tool: "pay", Arguments: amount(n), Rule: rule, PolicyVersion: 1}
	return &ledgerv1.Event{Cause: cause, Body: &ledgerv1.Event_ToolRefused{ToolRefused: body}}
}

func (r *record) sent(id string, n any) { r.commit(called(id, n), returned(id, "ok")) }

func (r *record) expect(want string) {
	r.t.Helper()
	x := r.Result()
	parts := []string{fmt.Sprintf("calls %d denied %d held %d over %d unreadable %d reported %d", x.Calls, x.Denied, x.Held, x.OverBudget, x.Unreadable, x.Reported)}
	for _, c := range x.Changed {
		parts = append(parts, fmt.Sprintf("%s %s>%s", c.CallId, c.Was, c.Effect))
	}
	if got := strings.Join(parts, "; "); got != want {
		r.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBudgetsSlideByTheRecordsTime(t *testing.T) {
	r := newRecord(t, tenAnHour)
	r.now = start.Add(-time.Second)
	r.sent("before", 10)
	r.now = start
	r.sent("a", 9.9)
	r.sent("b", 0.2)
	r.sent("c", 0.1)
	r.now = start.Add(time.Hour)
	r.commit(called("never-returns", 10))
	r.sent("d", 1)
	r.now = r.period.Until
	r.sent("after", 11)
	r.expect("calls 5 denied 0 held 0 over 2 unreadable 0 reported 0; b allow>over_budget; d allow>over_budget")
}

func TestADirectCallHasNoRun(t *testing.T) {
	r := newRecord(t, tenAnHour)
	r.topic = ledger.Topic(ledger.ToolKind, "pay")
	r.sent("a", 11)
	if run := r.Result().Changed[0].RunId; run != "" {
		t.Errorf("its run is %q", run)
	}
}

func TestACallThatWasNotSentIsCountedOnce(t *testing.T) {
	r := newRecord(t, tenAnHour)
	r.commit(called("stale", 6), returned("stale", outcomeNotSent))
	r.sent("again", 6)
	r.commit(called("lost", 4), returned("lost", outcomeNotSent), refused("lost", "budget_spent", "old", 4))
	r.commit(refused("", "not_admitted", "", 1), refused("", "denied", "old", 1))
	r.expect("calls 3 denied 0 held 0 over 1 unreadable 0 reported 0; lost over_budget>allow;  deny>over_budget")
}

func TestHeldCalls(t *testing.T) {
	const rules = "rules: [{id: big, tools: [pay], when: args.amount > 5, effect: approve, approvers: [owner]}]\n"
	r := newRecord(t, rules+tenAnHour)
	r.commit(&ledgerv1.Event{Body: &ledgerv1.Event_PolicyStored{PolicyStored: &ledgerv1.PolicyStored{Version: 1, Policy: compile(t, rules).Spec}}})
	r.commit(refused("", "rejected", "big", 9), refused("", "rejected", "a-flows-own", 5))
	approved := called("approved", 10)
	approved.GetToolCalled().ApprovalId = "apr_1"
	r.commit(approved, returned("approved", "ok"))
	r.expect("calls 2 denied 0 held 2 over 0 unreadable 0 reported 0")
}

func TestLostArgumentsAreCountedAndNotGuessed(t *testing.T) {
	r := newRecord(t, `budgets: [{id: b, tools: [pay], limit: 1, window_secs: 60, mode: report}]`)
	r.sent("gone", "erased")
	r.sent("a", 1)
	r.sent("b", 1)
	if err := r.try(called("c", "offline")); !fault.IsUnavailable(err) {
		t.Errorf("a store that does not answer: %v", err)
	}
	r.expect("calls 3 denied 0 held 0 over 0 unreadable 1 reported 1")
}

func TestTheCallerIsAsItWas(t *testing.T) {
	r := newRecord(t, `rules: [{id: r, tools: [pay], when: '"interns" in owner.groups', effect: deny}]`)
	r.sent("a", 1)
	changed := &ledgerv1.ScopeChanged{GrantId: "g", Scope: &remitv1.Scope{}, Entity: &ledgerv1.Entity{Id: "e", Name: "ada", Groups: []string{"interns"}}}
	r.commit(&ledgerv1.Event{Body: &ledgerv1.Event_ScopeChanged{ScopeChanged: changed}})
	r.commit(called("b", 1), &ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: "g"}}})
	r.commit(called("too-late", 1), returned("too-late", outcomeNotSent))
	r.expect("calls 2 denied 1 held 0 over 0 unreadable 0 reported 0; b allow>deny")
}

func TestOnlyTheFirstChangesAreKept(t *testing.T) {
	r := newRecord(t, tenAnHour)
	r.commit(called("slow", 11))
	for i := range 2 * MostChanged {
		r.sent(fmt.Sprint(i), 11)
	}
	if len(r.open) != 1 {
		t.Errorf("%d calls are remembered", len(r.open))
	}
	result := r.Result()
	if n := len(result.Changed); n != MostChanged || result.ChangedCount != 2*MostChanged+1 ||
		result.Changed[0].CallId != "slow" || result.Changed[n-1].CallId != fmt.Sprint(n-2) {
		t.Errorf("%d of %d, from %v to %v", n, result.ChangedCount, result.Changed[0], result.Changed[n-1])
	}
}
