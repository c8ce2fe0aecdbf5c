package authority_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/remit/remit/tests/internal/rig"
)

// exhaust calls until it is turned away, and gives the wait that it is asked for.
func exhaust(t *testing.T, holders ...rig.Caller) time.Duration {
	t.Helper()
	for i := range 2000 {
		if reply := holders[i%len(holders)].Do("GET /whoami", ""); reply.Status != 200 {
			want(t, "the reason", reply.Want(429).Get("details.0.reason").Str, "RATE_LIMITED")
			seconds, err := strconv.Atoi(reply.Header.Get("Retry-After"))
			if err != nil || seconds < 1 {
				t.Fatalf("Retry-After is %q", reply.Header.Get("Retry-After"))
			}
			return time.Duration(seconds) * time.Second
		}
	}
	t.Fatal("it was never limited")
	return 0
}

func TestAFloodIsToldWhenToComeBackAndSlowsNobodyElse(t *testing.T) {
	r := start(t, func(r *rig.Rig) { r.Config.Limits.TokenRate = 3 })
	noisy, quiet := r.Register("noisy", "agent", "{}"), r.Register("quiet", "agent", "{}")
	wait := exhaust(t, noisy)
	quiet.Get("/whoami")
	time.Sleep(wait)
	noisy.Get("/whoami")
}

func TestAnEntityCannotMultiplyItsRateButCanStillRevoke(t *testing.T) {
	r := start(t, func(r *rig.Rig) { r.Config.Limits.EntityRate = 3 })
	noisy := r.Register("noisy", "agent", "{}")
	first, second := noisy.Derive("{}"), noisy.Derive("{}")
	exhaust(t, first, second)
	noisy.Revoke(first.ID)
	noisy.Revoke(second.ID)
	r.Operator.Get("/whoami")
}
