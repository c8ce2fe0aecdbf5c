package tools_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/base/turns"
)

func TestEachLargeStepOfACallTakesATurn(t *testing.T) {
	for _, kind := range []string{"session", "json"} {
		w := started(t, servers{"up": serve(t, kind, newFixture(nil)).config()})
		for _, c := range []struct{ arguments, steps string }{
			{`{"Bytes":100}`, ""},
			{`{"Bytes":100000}`, "decode read save"},
			{`{"Bytes":100,"Unused":"` + strings.Repeat("x", 600_000) + `"}`, "fetch authorize save send"},
		} {
			before := w.deps.Mesh.Cores.Taken()
			w.output(w.admin, "text", c.arguments)
			if got := w.deps.Mesh.Cores.Taken() - before; int(got) != len(strings.Fields(c.steps)) {
				t.Errorf("%s: %.20s took %d turns, want those of %q", kind, c.arguments, got, c.steps)
			}
		}
	}
}

func TestAListOfManyToolsTakesATurn(t *testing.T) {
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprint("report_", i))
	}
	w := started(t, servers{"many": serve(t, "json", offering(names...)).config()})
	before := w.deps.Mesh.Cores.Taken()
	if w.list(w.admin); w.deps.Mesh.Cores.Taken()-before != 3 {
		t.Errorf("three pages took %d turns", w.deps.Mesh.Cores.Taken()-before)
	}
}

func TestCallsArePacedByTheirToolsLastResult(t *testing.T) {
	up := serve(t, "json", newFixture(nil)).config()
	up.TimeoutSecs = 1
	w := started(t, servers{"up": up})
	quiet := w.caller("quiet", "quiet", everyTool)
	hold := func() time.Duration { _, hold := w.bridge.Pace("default", "text"); return hold }

	w.output(w.admin, "text", `{"Bytes":100}`)
	gate, _ := w.bridge.Pace("default", "text")
	for range turns.HalfOfCores() {
		gate.Wait("")
	}
	if w.output(w.admin, "text", `{"Bytes":100000}`); hold() < turns.TransferTime(100_000) {
		t.Errorf("after a large result, a call keeps its turn for %s", hold())
	}
	_, err := w.call(w.admin, "text", `{"Bytes":100}`)
	w.turnedAway(err, "large results")
	w.output(w.admin, "echo", "{}")
	w.output(quiet, "text", `{"Bytes":100}`)

	gate.Leave("")
	if w.output(w.admin, "text", `{"Bytes":100}`); hold() != 0 {
		t.Errorf("after a small result, a call keeps its turn for %s", hold())
	}
}

func TestAToolsFirstCallHoldsUpOthersOnlyForAWhile(t *testing.T) {
	w := started(t, servers{"up": serve(t, "session", newFixture(nil)).config()})
	if _, hold := w.bridge.Pace("default", "hang"); hold <= 0 {
		t.Error("the first call takes no turn")
	}
	for range turns.HalfOfCores() + 1 {
		w.begin(w.admin, "hang")
	}
	if _, hold := w.bridge.Pace("default", "hang"); hold > 0 {
		t.Error("calls of a slow tool still take turns")
	}
}
