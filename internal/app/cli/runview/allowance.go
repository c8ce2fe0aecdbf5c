package runview

import (
	"fmt"
	"strings"

	"github.com/remit/remit/pkg/remitv1"
)

// Allowance gives rules, whose they are and what they have left, on one line. It gives "" if there are none.
func Allowance(a *remitv1.Allowance) string {
	if len(a.GetRules()) == 0 {
		return ""
	}
	keyword := "where "
	if a.Kind == "policy" {
		keyword = "denied when "
	}
	var rules []string
	for _, rule := range a.Rules {
		words := strings.Join(rule.Tools, ", ")
		if rule.Condition != "" {
			words += " " + keyword + rule.Condition
		}
		rules = append(rules, join(", ", words, left(rule.Calls, " calls"), left(rule.Total, "")))
	}
	if a.MoreRules > 0 {
		rules = append(rules, fmt.Sprintf("and %d more", a.MoreRules))
	}
	return join(" ", a.Kind, a.Id, a.Holder) + ": " + join("; ", append(rules, left(a.Calls, " calls in all"))...)
}

func left(b *remitv1.Balance, unit string) string {
	if b == nil {
		return ""
	}
	words := b.Left + " of " + b.Limit + unit + " left"
	if b.Asked != "" {
		words += " and " + b.Asked + " asked"
	}
	return words
}
