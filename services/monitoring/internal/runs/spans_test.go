package runs

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
)

func TestAFilterReadsOnlyTheSpansThatHaveItsRuns(t *testing.T) {
	store := snapshot.Open(t.TempDir(), "monitoring", grant.NewTree(), slog.Default())
	t.Cleanup(store.Close)
	x, err := NewIndex(store)
	if err != nil {
		t.Fatal(err)
	}
	second := func(n int) *timestamppb.Timestamp { return timestamppb.New(time.Unix(int64(n), 0)) }
	apply := func(n int, number uint64, event *ledgerv1.Event) {
		x.Apply(&ledger.Commit{Commit: &ledgerv1.Commit{
			Namespace: cmp.Or(map[int]string{300: "other"}[n], "default"), Topic: ledger.RunTopic(fmt.Sprint("run_", n)),
			Number: number, Time: second(n), Events: []*ledgerv1.Event{event},
		}})
	}
	const history, failsLate, stillRuns = 35_000, 5000, 9000
	for n := range history {
		started := &ledgerv1.RunStarted{Flow: cmp.Or(map[int]string{127: "rare"}[n], "usual"), Owners: []string{cmp.Or(map[int]string{2048: "ann"}[n], "bob")}}
		apply(n, 1, &ledgerv1.Event{Body: &ledgerv1.Event_RunStarted{RunStarted: started}})
		if n != failsLate && n != stillRuns {
			apply(n, 2, &ledgerv1.Event{Body: &ledgerv1.Event_RunCompleted{RunCompleted: &ledgerv1.RunEnded{}}})
		}
	}
	apply(failsLate, 2, &ledgerv1.Event{Body: &ledgerv1.Event_RunFailed{RunFailed: &ledgerv1.RunEnded{}}})

	list := func(f Filter) (read []int64) {
		for run, err := range x.Before(math.MaxInt64, f) {
			if err != nil {
				t.Fatal(err)
			}
			read = append(read, run.Position)
		}
		return read
	}
	for want, f := range map[int64]Filter{
		127: {Flow: "rare", State: "completed"}, 300: {Namespace: "other"}, 2048: {Namespace: "default", Owner: "ann"},
		failsLate: {Namespace: "default", Flow: "usual", State: "failed"}, stillRuns: {State: running},
		20_000: {Period: page.Period{Since: second(20_000), Until: second(20_001)}}, history - 1: {Period: page.Period{Since: second(history - 1)}},
	} {
		if read := list(f); len(read) > leafRuns || !slices.Contains(read, want) {
			t.Errorf("%+v read %d runs, for run %d", f, len(read), want)
		}
	}
	if all := list(Filter{}); len(all) != history {
		t.Errorf("no filter gives %d runs", len(all))
	}
	if open := len(x.Save().Open); open > 2*levels {
		t.Errorf("%d spans are in memory", open)
	}
}
