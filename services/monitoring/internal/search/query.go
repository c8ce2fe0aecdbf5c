package search

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// Query is a checked request.
type Query struct {
	audit.Extent
	// Audits is set for a caller who may audit only some of the extent's runs, and nothing outside them.
	Audits func(access.Run) bool

	types       []string
	tool, actor string
	reported    string
	period      page.Period
	where       *expr.Program
	size        int
}

// Parse checks a request's filters. The caller sets the extent.
func Parse(request *remitv1.SearchAuditRequest) (q Query, err error) {
	q = Query{tool: request.Tool, actor: request.Actor, reported: request.Reported, size: page.Size(request)}
	if request.Type != "" {
		known := ledger.EventTypes()
		for name := range strings.SplitSeq(request.Type, ",") {
			if name = strings.ToUpper(strings.TrimSpace(name)); !slices.Contains(known, name) {
				return q, fault.Invalid("type", "%s is not a type of event%s", hint.Quote(name), hint.Suggest(name, known))
			} else if !slices.Contains(q.types, name) {
				q.types = append(q.types, name)
			}
		}
	}
	if q.period, err = page.NewPeriod(request.Since, request.Until); err != nil || request.Where == "" {
		return q, err
	}
	if q.where, err = expr.Compile(request.Where, "args"); err == nil {
		err = q.where.CheckBool()
	}
	if err != nil {
		return q, fault.Invalid("where", "%v", err)
	}
	return q, nil
}

// mayMatch is false if no event of a span can match.
func (q *Query) mayMatch(s *span) bool {
	if q.period.Since != nil && s.Latest < q.period.Since.Seconds || q.period.Until != nil && s.Earliest > q.period.Until.Seconds ||
		q.Namespace != "" && !s.mayHave(key(q.Namespace, "", "")) {
		return false
	}
	// Where a page ends would otherwise tell such a caller which tools and actors are in the runs that it may not audit.
	if q.Audits != nil {
		return true
	}
	has := func(field, value string) bool { return value == "" || s.mayHave(key(q.Namespace, field, value)) }
	return (strings.HasSuffix(q.tool, "*") || has("tool", q.tool)) && has("actor", q.actor) &&
		(q.types == nil || slices.ContainsFunc(q.types, func(name string) bool { return has("type", name) }))
}

func (q *Query) inTime(commit *ledger.Commit) bool { return q.period.Has(commit.Time.AsTime()) }

// matches is all but the condition itself.
func (q *Query) matches(event *ledgerv1.Event) bool {
	if q.actor != "" && q.actor != event.Actor.GetName() || q.tool != "" && !q.matchesTool(ledger.Tool(event)) ||
		q.types != nil && !slices.Contains(q.types, ledger.EventType(event)) {
		return false
	}
	if q.reported != "" && !q.reports(event.GetToolCalled().GetReported()) && !q.reports(event.GetToolRefused().GetReported()) {
		return false
	}
	_, has := ledger.Arguments(event)
	return has || q.where == nil
}

func (q *Query) matchesTool(name string) bool { return name != "" && scope.Covers(q.tool, name) }

func (q *Query) reports(rules []string) bool {
	return slices.ContainsFunc(rules, func(id string) bool { return scope.Covers(q.reported, id) })
}

// subject gives the narrowest that holds all the matches.
func (q *Query) subject() (namespace, topic string) {
	if namespace = q.Namespace; namespace == "" {
		namespace = ledger.AnyNamespace
	}
	if q.Run != "" {
		return namespace, ledger.RunTopic(q.Run)
	}
	if q.Audits != nil {
		return namespace, ledger.AnyRunTopic
	}
	return namespace, ledger.AnyTopic
}
