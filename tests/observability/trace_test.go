// Package observability_test watches a gateway as its operator does.
package observability_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/tests/internal/rig"
)

var receiver *rig.Receiver

func TestMain(m *testing.M) {
	receiver = rig.Receive()
	defer receiver.Close()
	m.Run()
}

func TestOneTraceFollowsARun(t *testing.T) {
	t.Parallel()
	const traceID, callerSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	r := rig.Start(t)
	submitter := r.Operator
	submitter.Traceparent = "00-" + traceID + "-" + callerSpan + "-01"
	run := submitter.Run(`"spec": {"name": "traced", "tasks": [
		{"id": "outside", "required_capabilities": ["work"], "tools": [{"name": "read"}], "checks": ["output.ok"]},
		{"id": "hosted", "depends_on": ["outside"], "execution_model": "tool", "tool": "echo"}]}`)

	// Only the ledger can carry the trace over a restart, and the agent comes with none of its own.
	r.Restart()
	worker := r.Register("worker", "agent", `{"actions": ["bid"], "capabilities": ["work"]}`)
	envelope := rig.Agent{Caller: worker, Feed: worker.Open("/agent/feed?standing_bid=1")}.Assigned()
	envelope.Call("read", "{}").Want(200)
	envelope.Submit(`{"ok": true}`)
	if state := r.Operator.Outcome(run); state != "completed" {
		t.Fatalf("the run is %s", state)
	}

	wanted := []string{
		"edge/RunFlow", "authority/CheckAndResolve", "execution/RunFlow", "execution commit", "bidding order", "bidding open envelope",
		"edge/CallTool", "tool call", "edge/SubmitResult", "verification/Screen", "monitoring run ended",
	}
	names, lacking := map[string]string{}, []string{}
	defer func() { t.Log("the trace lacks:", lacking) }()
	r.Until("the trace is whole and connected", func() bool {
		var parents []string
		lacking = slices.Clone(wanted)
		for _, span := range receiver.Spans() {
			if hex.EncodeToString(span.TraceId) == traceID {
				names[hex.EncodeToString(span.SpanId)], parents = span.Name, append(parents, hex.EncodeToString(span.ParentSpanId))
				lacking = slices.DeleteFunc(lacking, func(name string) bool { return name == span.Name })
			}
		}
		for _, call := range append(r.Upstream.Calls("read"), r.Upstream.Calls("echo")...) {
			if parts := strings.Split(call.Traceparent, "-"); len(parts) != 4 || names[parts[2]] != "tool call" {
				lacking = append(lacking, "the parent of the upstream's "+call.Tool)
			}
		}
		lacking = append(lacking, slices.DeleteFunc(parents, func(id string) bool { return id == callerSpan || names[id] != "" })...)
		return len(lacking) == 0
	})
	if logs := r.Logs.String(); !strings.Contains(logs, fmt.Sprintf(`"trace_id":%q`, traceID)) {
		t.Errorf("no log line has the trace's id:\n%s", logs)
	}
}
