package runs_test

import (
	"testing"

	"github.com/remit/remit/services/monitoring/internal/runs"
)

func FuzzPageToken(f *testing.F) {
	tokens := runs.NewTokens([32]byte{})
	f.Add(tokens.Encode(7))
	f.Add(tokens.Encode(-1))
	f.Fuzz(func(t *testing.T, token string) {
		place, err := tokens.Parse(token)
		if err != nil || token == "" {
			return
		}
		if again, err := tokens.Parse(tokens.Encode(place)); place < 0 || again != place {
			t.Errorf("%q gives %d, and then %d, %v", token, place, again, err)
		}
	})
}
