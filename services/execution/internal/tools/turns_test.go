package tools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/pkg/remitv1"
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

func TestAToolsReplyIsKeptWhileOtherWorkHasTheTurn(t *testing.T) {
	up := serve(t, "json", newFixture(nil)).config()
	up.TimeoutSecs = 2
	w := started(t, servers{"up": up})
	for range turns.HalfOfCores() {
		_, _ = turns.Compute(w.deps.Mesh.Cores.For(t.Context(), "default"), turns.SmallBytes+1)
	}
	if got := w.output(w.admin, "text", `{"Bytes":100000}`); len(got) < 100_000 {
		t.Errorf("got %.100s", got)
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
	before = w.deps.Mesh.Cores.Taken()
	if listed, _ := w.list(w.caller("default", "narrow", &remitv1.ToolRule{Name: "report_7"})); len(listed) != 1 || w.deps.Mesh.Cores.Taken() != before {
		t.Errorf("a list of %d took a turn for tools that its caller cannot see", len(listed))
	}
}
