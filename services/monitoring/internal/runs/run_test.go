package runs_test

import (
	"testing"

	"github.com/remit/remit/services/monitoring/internal/runs"
)

func FuzzPageToken(f *testing.F) {
	f.Add(runs.Token(7))
	f.Add(runs.Token(-1))
	f.Fuzz(func(t *testing.T, token string) {
		place, err := runs.ParseToken(token)
		if err != nil || token == "" {
			return
		}
		if again, err := runs.ParseToken(runs.Token(place)); place < 0 || again != place {
			t.Errorf("%q gives %d, and then %d, %v", token, place, again, err)
		}
	})
}
