package codec

import (
	"strings"
	"testing"
)

func TestALargeTextIsCanonicalizedAsASmallOneIs(t *testing.T) {
	long := `["\" ` + strings.Repeat("x", largeBytes) + `\\",`
	for rest, want := range map[string]string{`1.0]`: `1.0]`, `1 ]`: `1]`, "1]\n": `1]`, `{"a":1,"a":2}]`: "", `"\ud800"]`: "", "\"\xff\"]": "", `1]1`: ""} {
		got, err := Canonical([]byte(long + rest))
		if (err != nil) != (want == "") || strings.TrimPrefix(string(got), long) != want {
			t.Errorf("%q: %q, %v", rest, strings.TrimPrefix(string(got), long), err)
		}
	}
}
