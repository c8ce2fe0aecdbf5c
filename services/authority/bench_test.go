package authority_test

import (
	"slices"
	"testing"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/grant"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// grow hangs a tree of n grants under a token, ten to a parent.
func (g *gateway) grow(top *credential, n int) {
	tree, events := []string{top.GrantId}, []*ledgerv1.Event{}
	for i := range n {
		derived := &ledgerv1.TokenDerived{GrantId: ids.New("grt"), ParentId: tree[i/10], Scope: &remitv1.Scope{}}
		tree, events = append(tree, derived.GrantId), append(events, &ledgerv1.Event{Body: &ledgerv1.Event_TokenDerived{TokenDerived: derived}})
	}
	for batch := range slices.Chunk(events, 2000) {
		_, err := g.Ledger.Record(g.t.Context(), grant.DefaultNamespace, ledger.AuthorityTopic, ledger.Entry{Events: batch})
		is(g.t, err, nil)
	}
	equal(g.t, g.Grants.Resolve(tree[n], time.Now()).Under(top.GrantId), true)
	// The barrier reads the ledger's last message, so end on one of an ordinary size.
	g.live(g.derive(g.operator, `{}`))
}

// compare takes turns between two cases, so that a busy machine slows both, and reports their medians.
func compare(b *testing.B, few, many func() time.Duration) {
	var times [2][]time.Duration
	for b.Loop() {
		times[0], times[1] = append(times[0], few()), append(times[1], many())
	}
	median := func(all []time.Duration) float64 { return float64(slices.Sorted(slices.Values(all))[len(all)/2]) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0])/1e3, "µs-few")
	b.ReportMetric(median(times[1])/1e3, "µs-many")
	b.ReportMetric(median(times[1])/median(times[0]), "many/few")
}

func BenchmarkRevoke10Against10000Descendants(b *testing.B) {
	g := start(b)
	revoke := func(descendants, others int) func() time.Duration {
		return func() time.Duration {
			// Both cases follow the same amount of set-up, and so the same work for the garbage collector.
			top, other := g.derive(g.operator, `{}`), g.derive(g.operator, `{}`)
			g.grow(top, descendants)
			g.grow(other, others)
			began := time.Now()
			is(b, g.revoke(g.operator, top.GrantId), nil)
			took := time.Since(began)
			is(b, g.revoke(g.operator, other.GrantId), nil)
			return took
		}
	}
	compare(b, revoke(10, 10_000), revoke(10_000, 10))
}

func BenchmarkCheckAndResolve100Against100000Grants(b *testing.B) {
	check := func(grants int) func() time.Duration {
		g := start(b)
		token := g.derive(g.entity("", "ann", `{"actions": ["run"]}`), `{"actions": ["run"]}`)
		g.grow(token, grants)
		return func() time.Duration {
			began := time.Now()
			_, err := g.resolve(token, "RunFlow")
			is(b, err, nil)
			return time.Since(began)
		}
	}
	compare(b, check(100), check(100_000))
}
