package tools_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/tools"
)

func TestSchemasArgumentsAndResultsPassExactly(t *testing.T) {
	overEach(t, func(t *testing.T, kind string) {
		w := started(t, servers{"one": upstreamOf(t, kind)})
		if tool := w.tool(w.admin, "rich"); tool.InputSchema.Text != richSchema || tool.Rdid != w.admin.ID+" tool:rich" {
			t.Errorf("listed as %v", tool)
		}
		const exact = `{"z":123456789012345678901234567890,"a":"<\u00e9é&>","n":[1.50,-0,9007199254740993]}`
		result, err := w.call(w.admin, "rich", " "+strings.ReplaceAll(exact, ",", ",\r\n"))
		w.must(err)
		var echoed struct {
			Content           []struct{ Text string }
			StructuredContent json.RawMessage
		}
		w.must(json.Unmarshal([]byte(result), &echoed))
		var returned bytes.Buffer
		json.HTMLEscape(&returned, []byte(exact)) // as the SDK's server writes it
		if echoed.Content[0].Text != exact || string(echoed.StructuredContent) != returned.String() {
			t.Errorf("got %s", result)
		}
		w.recorded("rich", "TOOL_CALLED", "TOOL_RETURNED ok")
		if called := w.events("rich")[0]; called.Actor.GrantId != w.admin.ID || !called.GetToolCalled().Repeatable || int(called.GetToolCalled().Arguments.Size) != len(exact) {
			t.Errorf("recorded as %v", called)
		}
		if got := w.output(w.admin, "text", `{"bytes":2000000}`); len(got) != 2000000+len(`{"text":""}`) {
			t.Errorf("a large result came to %d bytes", len(got))
		}
	})
}

func TestAToolsFailureReachesItsCallerWithoutCredentials(t *testing.T) {
	overEach(t, func(t *testing.T, kind string) {
		w := started(t, servers{"one": upstreamOf(t, kind)})
		result, err := w.call(w.admin, "fail", "")
		w.must(err)
		if _, err := tools.Output([]byte(result), nil); err == nil || err.Error() != "no such account" {
			t.Errorf("the output of %s: %v", result, err)
		}
		w.recorded("fail", "TOOL_CALLED", "TOOL_RETURNED error")

		if _, err := w.call(w.admin, "protest", ""); fault.Reason(err) != tools.ReasonToolError || err.Error() != "protest failed: the key [secret] may not do that" {
			t.Errorf("a protocol error gave %v", err)
		}
		w.recorded("protest", "TOOL_CALLED", "TOOL_RETURNED error")
	})
}

func TestProgressComesBeforeTheResult(t *testing.T) {
	overEach(t, func(t *testing.T, kind string) {
		if kind == "json" {
			t.Skip("its progress travels on another connection, in no order with the result")
		}
		w := started(t, servers{"one": upstreamOf(t, kind)})
		stream, event := w.begin(w.admin, "steps"), &remitv1.ToolCallEvent{}
		for _, step := range []float64{2, 3} {
			w.must(stream.Recv(event))
			if report := event.GetProgress(); report.GetProgress() != step || report.Total != 3 || report.Message != "working" {
				t.Fatalf("step %v is %v", step, event)
			}
		}
		if w.must(stream.Recv(event)); event.GetResult() == nil {
			t.Errorf("the last event is %v", event)
		}
	})
}

func TestCancellationReachesTheRightUpstream(t *testing.T) {
	overEach(t, func(t *testing.T, kind string) {
		bystander := newFixture(nil)
		w := started(t, servers{"one": upstreamOf(t, kind), "two": prefixed("two_", serve(t, "session", bystander).config())})
		w.begin(w.admin, "two_hang")
		witness := w.begin(w.admin, "await_cancel") // it also shows that a call beside the cancelled one lives on
		w.begin(w.admin, "hang").Close()
		w.must(witness.Recv(&remitv1.ToolCallEvent{}))
		w.recorded("hang", "TOOL_CALLED", "TOOL_RETURNED unknown")
		if len(bystander.cancelled) > 0 {
			t.Error("the other upstream's call was cancelled")
		}
	})
}

func TestConcurrentCallsGetTheirOwnResults(t *testing.T) {
	overEach(t, func(t *testing.T, kind string) {
		w := started(t, servers{"one": upstreamOf(t, kind)})
		const count = 50
		var callers sync.WaitGroup
		for i := range count {
			callers.Go(func() {
				arguments := fmt.Sprintf(`{"n":%d}`, i)
				if result, err := w.call(w.admin, "echo", arguments); !strings.Contains(result, arguments) {
					t.Errorf("%s gave %s, %v", arguments, result, err)
				}
			})
		}
		callers.Wait()
		if events := w.events("echo"); len(events) != 2*count {
			t.Errorf("%d events are recorded", len(events))
		}
	})
}

func TestAllPagesAreListed(t *testing.T) {
	t.Parallel()
	f := offering()
	for i := range 101 {
		f.offer(fmt.Sprintf("tool_%03d", i), strings.Repeat("Wordy. ", 2000+10*i)) // more than one commit holds, and some too large for any
	}
	s := serve(t, "stateless", f)
	w := started(t, servers{"many": s.config()})
	reader := w.caller("default", "reader", &remitv1.ToolRule{Name: "*"})
	if listed, _ := w.list(reader); len(listed) != 101 {
		t.Errorf("%d tools are listed", len(listed))
	}
	w.output(reader, "tool_100", "")

	s.stop()
	w.must(w.start(servers{"many": s.config()}))
	if listed, _ := w.list(reader); len(listed) != 101 {
		t.Errorf("%d tools are listed while their server is down", len(listed))
	}
}

func TestAChildGetsItsOwnEnvironmentAndTheCallsIdentity(t *testing.T) {
	t.Parallel()
	w := started(t, servers{"one": child("serve")})
	a := w.about()
	if !slices.Contains(a.Env, "FIXTURE=serve") || a.Roots {
		t.Errorf("it has %d variables, and roots: %v", len(a.Env), a.Roots)
	}
	if id := w.events("about")[0].GetToolCalled().CallId; a.Meta["remit/call_id"] != id {
		t.Errorf("call %s has the _meta %v", id, a.Meta)
	}

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	traced := telemetry.Continue(w.ctx, "00-"+trace+"-00f067aa0ba902b7-01")
	result, err := w.bridge.Call(traced, w.grants.Resolve(w.admin.ID, time.Now()), "", "about", nil, tools.Options{})
	if err != nil || !strings.Contains(string(result), `"traceparent":"00-`+trace) {
		t.Errorf("got %s, %v", result, err)
	}
}
