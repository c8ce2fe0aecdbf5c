package channels

import "testing"

// A cursor has one spelling, and belongs to one channel.
func FuzzCursor(f *testing.F) {
	at := address{namespace: "default", topic: "channel.alerts"}
	f.Add(cursor{3, 1}.encode(at), uint64(1), uint32(0))
	f.Fuzz(func(t *testing.T, text string, commit uint64, event uint32) {
		if c, err := parseCursor(at, text); err == nil && text != "" && c.encode(at) != text {
			t.Errorf("%q is taken for %v", text, c)
		}
		made := cursor{commit, event}
		if got, err := parseCursor(at, made.encode(at)); got != made {
			t.Errorf("%v comes back as %v, %v", made, got, err)
		}
		if _, err := parseCursor(address{namespace: "default", topic: "channel.alarms"}, made.encode(at)); err == nil {
			t.Errorf("%v fits another channel", made)
		}
	})
}
