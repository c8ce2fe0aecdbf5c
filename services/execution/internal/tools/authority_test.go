package tools_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
	"github.com/remit/remit/services/execution/internal/tools"
)

func TestAConditionAllowsSomeCalls(t *testing.T) {
	t.Parallel()
	f := offering("echo", "other")
	w := started(t, servers{"one": serve(t, "stateless", f).config()})
	agent := w.caller("default", "agent", &remitv1.ToolRule{Name: "echo", Where: "args.a == 1"})
	if listed, _ := w.list(agent); len(listed) != 1 || listed["echo"] == nil || listed["echo"].Server != "" {
		t.Errorf("listed: %v", listed)
	}
	w.output(agent, "echo", `{"a":1}`)
	want := []string{"TOOL_CALLED", "TOOL_RETURNED ok"}
	for _, c := range []struct{ arguments, cause string }{
		{`{"a":2}`, "not_admitted"}, {`{}`, "not_admitted"},
		{`{"a":2,"a":1}`, "ambiguous"}, {`{"a":1,"\u0061":2}`, "ambiguous"}, {`{"a":1,"A":2}`, "ambiguous"},
		{`{"a":1.00000000000000000001}`, "ambiguous"}, {`{"a":1,"PATH":"/etc"}`, "ambiguous"},
		{`{"a":1}{"a":2}`, "ambiguous"}, {`[1]`, "ambiguous"},
	} {
		w.refused(agent, "echo", c.arguments, fault.ErrNotFound)
		want = append(want, "TOOL_REFUSED "+c.cause)
	}
	if _, err := w.call(agent, "echo", strings.Repeat("[", 200)); fault.Reason(err) != fault.ReasonTooLarge {
		t.Errorf("deep nesting gave %v", err)
	}
	w.recorded("echo", append(want, "TOOL_REFUSED not_admitted")...)
	if f.calls.Load() != 1 {
		t.Errorf("%d calls were forwarded", f.calls.Load())
	}
}

func TestForbiddenIsMissing(t *testing.T) {
	t.Parallel()
	f, reds := offering("echo", "other"), serve(t, "stateless", offering("ledger")).config()
	reds.Namespaces = []string{"Red"}
	w := started(t, servers{"one": serve(t, "stateless", f).config(), "reds": reds})
	agent := w.caller("default", "agent", &remitv1.ToolRule{Name: "echo"})
	w.refused(agent, "other", "", fault.ErrNotFound)
	w.refused(w.Entity("default", "passer", grant.Agent, &remitv1.Scope{Tools: []*remitv1.ToolRule{{Name: "*"}}}), "other", "", fault.ErrNotFound)
	w.recorded("other", "TOOL_REFUSED not_admitted", "TOOL_REFUSED not_admitted")

	unknown := []string{"ledger", "nothing", "", "a.>", strings.Repeat("long", 1<<19)}
	for _, name := range unknown {
		w.refused(w.admin, name, "", fault.ErrNotFound)
	}
	w.recorded("remit_unknown", slices.Repeat([]string{"TOOL_REFUSED not_admitted"}, len(unknown))...)
	if listed, health := w.list(w.admin); listed["ledger"] != nil || health["reds"] != nil || f.calls.Load() > 0 {
		t.Errorf("another namespace's server shows, or %d calls were forwarded", f.calls.Load())
	}
	if _, err := w.bridge.Call(w.ctx, w.grants.Resolve(w.admin.ID, time.Now()), "red", "ledger", nil, tools.Options{}); !errors.Is(err, fault.ErrNotFound) {
		t.Errorf("naming another namespace gave %v", err)
	}
	w.output(w.caller("red", "agent", &remitv1.ToolRule{Name: "*"}), "ledger", "")
}

func TestRevocationCancelsARunningCall(t *testing.T) {
	t.Parallel()
	w := started(t, servers{"one": child("serve")})
	agent := w.caller("default", "agent", &remitv1.ToolRule{Name: "*"})

	stream := w.begin(agent, "hang")
	w.revokeRDID(agent, grant.ToolPermission("hang"))
	if err := stream.Recv(&remitv1.ToolCallEvent{}); !errors.Is(err, fault.ErrNotFound) {
		t.Errorf("closing its channel gave %v", err)
	}
	w.output(agent, "await_cancel", "") // its other tools go on working
	w.refused(agent, "hang", "", fault.ErrNotFound)
	if w.tool(agent, "hang") != nil {
		t.Error("a closed tool is listed")
	}

	other := w.caller("default", "other", &remitv1.ToolRule{Name: "*"})
	stream = w.begin(other, "hang")
	w.Revoke(other)
	if err := stream.Recv(&remitv1.ToolCallEvent{}); !errors.Is(err, fault.ErrUnauthenticated) {
		t.Errorf("revoking its grant gave %v", err)
	}
	w.output(w.admin, "await_cancel", "")
	w.recorded("hang", "TOOL_CALLED", "TOOL_RETURNED unknown", "TOOL_REFUSED revoked", "TOOL_CALLED", "TOOL_RETURNED unknown")
}

func TestACallThatLosesToARevocationRecordsItsArgumentsOnce(t *testing.T) {
	t.Parallel()
	w := started(t, servers{"one": serve(t, "stateless", offering("echo")).config()})
	agent := w.caller("default", "agent", &remitv1.ToolRule{Name: "*"})
	w.output(agent, "echo", "")
	lost, lose := context.WithCancelCause(w.ctx) // as a request's is, when its grant ends
	lose(fault.ErrUnauthenticated)
	if _, err := w.bridge.Call(lost, w.grants.Resolve(agent.ID, time.Now()), "", "echo", []byte(`{"a":1}`), tools.Options{}); !errors.Is(err, fault.ErrUnauthenticated) {
		t.Fatalf("it gave %v", err)
	}
	w.recorded("echo", "TOOL_CALLED", "TOOL_RETURNED ok", "TOOL_CALLED", "TOOL_RETURNED not_sent", "TOOL_REFUSED revoked")
	if refused := w.events("echo")[4]; refused.GetToolRefused().Arguments != nil || ledger.Format(refused) != 1 {
		t.Errorf("the refusal is %v", refused)
	}
}

// envelope issues a hosted agent's envelope for the tool echo, and gives it as the bridge sees it.
func (w *world) envelope() (envelope *grant.Grant) {
	id, run := ids.New("env"), ids.New("run")
	issued := &ledgerv1.EnvelopeIssued{EnvelopeId: id, ParentId: run, Hosted: true, Tools: []string{"echo"}}
	_, err := w.Ledger.Append(w.ctx, ledger.Draft{Namespace: "default", Topic: ledger.RunTopic(run), Time: time.Now(), Entry: ledger.Entry{Events: []*ledgerv1.Event{
		{Actor: w.admin.Actor(), Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{}}},
		{Actor: &ledgerv1.Actor{Name: "hosted"}, Body: &ledgerv1.Event_EnvelopeIssued{EnvelopeIssued: issued}},
	}}})
	w.must(err)
	w.until("the envelope", func() bool { envelope = w.grants.Resolve(id, time.Now()); return envelope != nil })
	return envelope
}

// failingRuns takes a number of commits, and then fails.
type failingRuns struct{ left int }

func (r *failingRuns) Do(context.Context, runner.Ref, func(*run.Tx) error) (uint64, error) {
	if r.left--; r.left < 0 {
		return 0, fault.Unavailable("the ledger is away")
	}
	return 0, nil
}

func TestACallThatCannotBeRecorded(t *testing.T) {
	t.Parallel()
	f, runs, w := offering("echo", "other"), &failingRuns{}, newWorld(t)
	w.runs = runs
	w.must(w.start(servers{"one": serve(t, "stateless", f).config()}))
	envelope := w.envelope()
	for commits, want := range []struct {
		reason string
		sent   int64
	}{{fault.ReasonUnavailable, 0}, {fault.ReasonOutcomeUnknown, 1}, {"", 1}} {
		runs.left = commits
		_, err := w.bridge.Call(w.ctx, envelope, "default", "echo", nil, tools.Options{})
		if sent := f.calls.Swap(0); fault.Reason(err) != want.reason || sent != want.sent {
			t.Errorf("with %d commits: %v, and %d sent", commits, err, sent)
		}
	}
	if listed := w.bridge.List(w.ctx, envelope, "default"); len(listed) != 1 || listed[0].Name != "echo" {
		t.Errorf("listed: %v", listed)
	}
}
