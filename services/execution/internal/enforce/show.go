package enforce

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/pkg/remitv1"
)

// shownKeys is how many of a budget's keys are listed.
const shownKeys = 100

// Show gives a namespace's policy, with what is left of each budget at a time.
func (s *State) Show(namespace string, now time.Time) *remitv1.StoredPolicy {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n := s.namespaces[namespace]
	if n == nil {
		return &remitv1.StoredPolicy{Namespace: namespace, Policy: &remitv1.Policy{}}
	}
	v := n.latest
	shown := &remitv1.StoredPolicy{Namespace: namespace, Version: v.Number, Policy: v.Spec, StoredBy: v.StoredBy, StoredAt: timestamppb.New(v.StoredAt)}
	for _, spec := range v.Spec.GetBudgets() {
		shown.Budgets = append(shown.Budgets, n.budgets[spec.Id].balance(s.notBefore(now)))
	}
	return shown
}

// Left gives what a budget has left for a call with these charges, or nil if the call has none for it.
func (s *State) Left(namespace, id string, charges []*ledgerv1.BudgetCharge, now time.Time) *remitv1.Balance {
	s.mu.RLock()
	defer s.mu.RUnlock()
	b := cmp.Or(s.namespaces[namespace], noPolicy).budgets[id]
	for _, charge := range charges {
		if b != nil && charge.Budget == id {
			spent, _ := b.live(b.Sums[string(charge.Key)], s.notBefore(now))
			return &remitv1.Balance{Limit: b.limit.String(), Left: b.left(spent), Sum: b.spec.Sum, Asked: charge.Amount}
		}
	}
	return nil
}

type spender struct {
	key   string
	spent policy.Decimal
}

func (b *budget) balance(now time.Time) *remitv1.BudgetBalance {
	top, count := b.top(now)
	var most policy.Decimal
	if count > 0 {
		most = top[0].spent
	}
	balance := &remitv1.BudgetBalance{Id: b.spec.Id, Limit: b.limit.String(), Spent: most.String(), Left: b.left(most)}
	if b.spec.Per == "" {
		return balance
	}
	balance.KeyCount = count
	for _, s := range top {
		balance.Keys = append(balance.Keys, &remitv1.KeyBalance{Digest: hex.EncodeToString([]byte(s.key)), Spent: s.spent.String(), Left: b.left(s.spent)})
	}
	return balance
}

// top gives the keys that have spent most, and how many have spent anything. The fold waits meanwhile, so it sorts no others.
func (b *budget) top(now time.Time) (top []spender, count uint32) {
	for key, s := range b.Sums {
		spent, _ := b.live(s, now)
		if !spent.IsPositive() {
			continue
		}
		count++
		next := spender{key, spent}
		at, _ := slices.BinarySearchFunc(top, next, func(x, y spender) int { return cmp.Or(y.spent.Cmp(x.spent), cmp.Compare(x.key, y.key)) })
		if at < shownKeys {
			top = slices.Insert(top[:min(len(top), shownKeys-1)], at, next)
		}
	}
	return top, count
}

func (b *budget) left(spent policy.Decimal) string {
	if spent.GreaterThan(b.limit) {
		return "0"
	}
	return b.limit.Sub(spent).String()
}
