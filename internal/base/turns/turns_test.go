package turns_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/turns"
)

func TestALineServesOneKeyAfterAnother(t *testing.T) {
	var line turns.Line[string]
	for item := range strings.FieldsSeq("a1 a2 a3 a4 b1 c1 c2") {
		line.Push(item[:1], item)
	}
	if is := func(item string) bool { return item == "c2" }; !line.Remove("c", is) || line.Remove("c", is) {
		t.Error("c2 must be removed once")
	}
	var served []string
	for line.Len() > 0 {
		served = append(served, line.Pop())
	}
	if got := strings.Join(served, " "); got != "a1 b1 c1 a2 a3 a4" {
		t.Errorf("it served %s", got)
	}
}

func TestAGateBoundsEachKeyAndAll(t *testing.T) {
	gate, begun := turns.Gate{Each: 1, All: 2}, ""
	for name := range strings.FieldsSeq("a1 a2 a3 b1 c1") {
		if begin := func() { begun += name + " " }; gate.Enter(name[:1], begin) {
			begin()
		}
	}
	for _, key := range []string{"a", "a", "b"} {
		begun += "| "
		gate.Leave(key)
	}
	if want := "a1 b1 | a2 | c1 | a3 "; begun != want {
		t.Errorf("turns began as %q, want %q", begun, want)
	}
}
