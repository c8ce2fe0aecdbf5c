// Package score weighs bids under the best strategy.
//
// Each of the four terms is worth from 0 to 1, and a bid's score is their
// weighted mean. A term that a bid leaves out is worth 0.
package score

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/pkg/remitv1"
)

// Weigh sets the score of each bid, which depends on its rivals. Without weights, the terms count equally.
func Weigh(bids []*remitv1.Bid, w *remitv1.Weights) {
	if most := max(w.GetCost(), w.GetSpeed(), w.GetConfidence(), w.GetReputation()); most > 0 { // scaled, so that no sum overflows
		w = &remitv1.Weights{Cost: w.Cost / most, Speed: w.Speed / most, Confidence: w.Confidence / most, Reputation: w.Reputation / most}
	} else {
		w = &remitv1.Weights{Cost: 1, Speed: 1, Confidence: 1, Reputation: 1}
	}
	cheap := lowerIsBetter(bids, func(b *remitv1.Bid) *float64 { return b.Cost })
	quick := lowerIsBetter(bids, func(b *remitv1.Bid) *float64 { return b.DurationSecs })
	for _, b := range bids {
		sum := w.Cost*cheap(b) + w.Speed*quick(b) + w.Confidence*b.GetConfidence() + w.Reputation*b.GetReputation()
		b.Score = proto.Float64(sum / (w.Cost + w.Speed + w.Confidence + w.Reputation))
	}
}

// Compare orders weighed bids, the best first. Of two that score the same, the one that states more comes first.
func Compare(a, b *remitv1.Bid) int {
	return cmp.Or(cmp.Compare(b.GetScore(), a.GetScore()), cmp.Compare(stated(b), stated(a)))
}

// lowerIsBetter values a term as the lowest offer over the bid's own, so its unit does not matter.
func lowerIsBetter(bids []*remitv1.Bid, term func(*remitv1.Bid) *float64) func(*remitv1.Bid) float64 {
	lowest, free := math.Inf(1), false
	for _, b := range bids {
		if offer := term(b); offer != nil && *offer > 0 {
			lowest = min(lowest, *offer)
		} else if offer != nil {
			free = true
		}
	}
	return func(b *remitv1.Bid) float64 {
		switch offer := term(b); {
		case offer == nil:
			return 0
		case *offer == 0:
			return 1
		case free: // dividing zero by each offer would make them all alike
			return 1 / (1 + *offer/lowest)
		default:
			return lowest / *offer
		}
	}
}

func stated(b *remitv1.Bid) int {
	return len(slices.DeleteFunc([]*float64{b.Cost, b.DurationSecs, b.Confidence}, func(term *float64) bool { return term == nil }))
}
