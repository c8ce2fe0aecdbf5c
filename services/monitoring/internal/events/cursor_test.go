package events_test

import (
	"testing"

	"github.com/remit/remit/internal/fault"
	"github.com/remit/remit/services/monitoring/internal/events"
)

// A cursor has one spelling, and any other text is refused as the caller's mistake.
func FuzzCursor(f *testing.F) {
	f.Add("run_a", events.Cursor{Commit: 3, Event: 1}.Encode("run_a"), uint64(1), uint32(0))
	f.Add("run_b", events.Cursor{Commit: 3}.Encode("run_b")+"\n", ^uint64(0), ^uint32(0))
	f.Fuzz(func(t *testing.T, run, text string, commit uint64, event uint32) {
		switch c, err := events.ParseCursor(run, text); {
		case err != nil && fault.Reason(err) != fault.ReasonInvalid:
			t.Errorf("%q: %v", text, err)
		case err == nil && text != "" && c.Encode(run) != text:
			t.Errorf("%q is taken for %v", text, c)
		}
		made := events.Cursor{Commit: max(commit, 1), Event: event}
		if got, err := events.ParseCursor(run, made.Encode(run)); got != made {
			t.Errorf("%v comes back as %v, %v", made, got, err)
		}
	})
}
