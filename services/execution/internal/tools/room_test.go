package tools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/pkg/remitv1"
)

var everyTool = &remitv1.ToolRule{Name: "*"}

// crowded has two servers, of which one has a tool that hangs.
func crowded(t *testing.T, toolCalls, serverCalls int) (w *world, flood, quiet *grant.Grant) {
	w = newWorld(t)
	w.Config.Limits.ToolCalls, w.Config.Limits.ServerCalls = toolCalls, serverCalls
	w.must(w.start(servers{"slow": serve(t, "session", newFixture(nil)).config(), "other": serve(t, "session", offering("lookup")).config()}))
	return w, w.caller("default", "flood", everyTool), w.caller("quiet", "quiet", everyTool)
}

func (w *world) turnedAway(err error, setting string) {
	w.t.Helper()
	if !fault.IsUnavailable(err) || !strings.Contains(err.Error(), setting) {
		w.t.Fatalf("got %v, want a refusal that names %s", err, setting)
	}
}

func TestAHungServerHoldsUpOnlyItsOwnCallers(t *testing.T) {
	w, flood, quiet := crowded(t, 100, 5)
	for range 4 {
		w.begin(flood, "hang")
	}
	const mayWait = 12
	ended := make(chan error)
	for range mayWait + 1 {
		go func() {
			_, err := w.call(flood, "echo", "{}")
			ended <- err
		}()
	}
	w.turnedAway(<-ended, "limits.server_calls")
	w.output(flood, "lookup", "{}")
	w.output(quiet, "echo", "{}")
	w.recorded("echo") // those that wait have cost no commit

	w.revokeRDID(flood, grant.ToolPermission("hang"))
	for range mayWait {
		w.must(<-ended)
	}
}

func TestARevocationEndsAWaitForAServer(t *testing.T) {
	w, flood, _ := crowded(t, 100, 1)
	w.begin(flood, "hang")
	ended := make(chan error)
	for range 4 {
		go func() {
			_, err := w.call(flood, "echo", "{}")
			ended <- err
		}()
	}
	w.turnedAway(<-ended, "limits.server_calls")
	w.revokeRDID(flood, grant.ToolPermission("echo"))
	for range 3 {
		if err := <-ended; fault.Reason(err) != fault.Reason(fault.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	}
}

func TestNamespacesShareTheCallsInProgress(t *testing.T) {
	w, flood, quiet := crowded(t, 5, 100)
	for range 4 {
		w.begin(flood, "hang")
	}
	_, err := w.call(flood, "echo", "{}")
	w.turnedAway(err, "limits.tool_calls")
	w.output(quiet, "echo", "{}")
}

func TestLargeResultsGiveTheirTurnsBack(t *testing.T) {
	for _, kind := range []string{"session", "json"} {
		w := started(t, servers{"up": serve(t, kind, newFixture(nil)).config()})
		const calls, size = 12, 300 << 10
		ended := make(chan error)
		for range calls {
			go func() {
				result, err := w.call(w.admin, "text", fmt.Sprintf(`{"Bytes":%d}`, size))
				if err == nil && len(result) < size {
					err = fmt.Errorf("the result has %d bytes", len(result))
				}
				ended <- err
			}()
		}
		for range calls {
			w.must(<-ended)
		}
	}
}

func TestOnlyLargeArgumentsWaitForRoomAtTheirServer(t *testing.T) {
	full := serve(t, "session", offering("echo")).config()
	full.TimeoutSecs = 1
	w := started(t, servers{"full": full, "other": serve(t, "session", offering("lookup")).config()})
	large, others := `{"path":"`+strings.Repeat("x", 70<<10)+`"}`, turns.Holder{Namespace: "others"}
	w.bridge.ArgumentsRoom("full").Charge(others, 20<<20)
	_, err := w.call(w.admin, "echo", large)
	w.turnedAway(err, "overloaded with large calls")
	w.recorded("echo")
	w.output(w.admin, "echo", "{}")
	if w.output(w.admin, "lookup", large); !w.bridge.ArgumentsRoom("other").Take(others, 20<<20) {
		t.Error("a call that has returned still has its room")
	}
}
