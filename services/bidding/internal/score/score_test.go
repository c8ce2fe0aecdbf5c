package score_test

import (
	"math"
	"slices"
	"testing"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/bidding/internal/score"
)

func TestWeigh(t *testing.T) {
	of := func(x float64) *float64 { return &x }
	for name, c := range map[string]struct {
		weights *remitv1.Weights
		bids    []*remitv1.Bid
		want    []float64
	}{
		"cost is relative, and worth nothing unsaid": {&remitv1.Weights{Cost: 7}, []*remitv1.Bid{{Cost: of(20)}, {Cost: of(80)}, {}}, []float64{1, 0.25, 0}},
		"a free bid leaves the others apart":         {&remitv1.Weights{Cost: 1}, []*remitv1.Bid{{Cost: of(0)}, {Cost: of(2)}, {Cost: of(6)}}, []float64{1, 0.5, 0.25}},
		"weights trade one term for another": {
			&remitv1.Weights{Speed: 3, Confidence: 1},
			[]*remitv1.Bid{{DurationSecs: of(1), Confidence: of(0.2)}, {DurationSecs: of(2), Confidence: of(1)}},
			[]float64{0.8, 0.625},
		},
		"no weights are equal weights": {nil, []*remitv1.Bid{{Cost: of(1), Reputation: of(0.5)}}, []float64{0.375}},
		"the largest weights":          {&remitv1.Weights{Cost: math.MaxFloat64, Speed: math.MaxFloat64}, []*remitv1.Bid{{Cost: of(1), DurationSecs: of(1)}, {Cost: of(1)}}, []float64{1, 0.5}},
	} {
		score.Weigh(c.bids, c.weights)
		if !slices.EqualFunc(c.bids, c.want, func(b *remitv1.Bid, want float64) bool { return math.Abs(b.GetScore()-want) < 1e-9 }) {
			t.Errorf("%s: got %v, want %v", name, c.bids, c.want)
		}
	}
}
