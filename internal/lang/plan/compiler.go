package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/pattern"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
)

const (
	mostProblems = 100
	// mostEntries bounds the lists that are searched once for each task.
	mostEntries = 256
	// grantNameBytes bounds the name of a capability.
	grantNameBytes = 128
	leastSecs      = 0.001
)

// compiler normalises a spec in place, and gathers its problems.
type compiler struct {
	// ctx is for compiling schemas.
	ctx      context.Context
	plan     *Plan
	problems []fault.Violation
	tooLarge error
	// narrowing is set for tasks that are added during a run.
	narrowing *narrowing
	// recorded is set for a spec from the ledger, which must compile as it did when it was stored.
	recorded bool
	patterns pattern.Tally
	paths    schema.Paths
}

func (c *compiler) err() error {
	if c.tooLarge == nil && c.problems != nil {
		return fault.Violations(c.problems...)
	}
	return c.tooLarge
}

// done says that nothing more would be reported.
func (c *compiler) done() bool { return c.tooLarge != nil || len(c.problems) >= mostProblems }

func (c *compiler) problem(path, format string, args ...any) {
	if !c.done() {
		c.problems = append(c.problems, fault.Violation{Field: path, Problem: fmt.Sprintf(format, args...)})
	}
}

// check notes err, if there is one, and reports whether all is well.
func (c *compiler) check(path string, err error) bool {
	switch {
	case err == nil:
	case errors.Is(err, pattern.ErrSize), errors.Is(err, schema.ErrPaths):
		c.tooLarge = cmp.Or(c.tooLarge, fault.TooLarge("%s: %v", path, err))
	case fault.Reason(err) == fault.ReasonTooLarge:
		c.tooLarge = fault.TooLarge("%s: %v", path, err)
	case fault.Reason(err) == fault.ReasonInvalid:
		c.problem(path, "%s", fault.ViolationsOf(err)[0].Problem)
	default:
		c.problem(path, "%v", err)
	}
	return err == nil
}

func (c *compiler) bounded(path string, entries int) {
	if entries > mostEntries {
		c.check(path, fault.TooLarge("has more entries than the limit of %d", mostEntries))
	}
}

func item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// keyword respells a keyword, or fills in its default. An unknown one becomes "".
func (c *compiler) keyword(path string, word *string) {
	known := Keywords(path[strings.LastIndexByte(path, '.')+1:])
	typed := cmp.Or(*word, known[0])
	for _, *word = range known {
		if typed == *word || hint.Fold(strings.TrimSpace(typed)) == hint.Fold(*word) {
			return
		}
	}
	*word = ""
	c.problem(path, "unknown keyword %s%s", hint.Quote(typed), hint.Choose(typed, known))
}

func (c *compiler) seconds(path string, secs *float64, otherwise float64) {
	if _, err := limit.Seconds(path, *secs); c.check(path, err) && *secs > 0 && *secs < leastSecs {
		c.problem(path, "must be at least %v seconds", leastSecs)
	}
	*secs = cmp.Or(*secs, otherwise)
}

// grantName checks the name of a tool or a capability. A pattern may end in *.
// canMatch is asked only about a name that is being written.
func (c *compiler) grantName(path, name string, isPattern bool, most int, canMatch func(string) error) bool {
	stem := name
	if isPattern {
		stem = strings.TrimSuffix(name, "*")
	}
	switch {
	case name == "":
		c.problem(path, "is required")
	case expr.HasHole(name):
		c.problem(path, "is never templated%swrite the name itself", hint.Mark)
	case strings.Contains(stem, "*") && isPattern:
		c.problem(path, "may have a * only at its end")
	case strings.Contains(stem, "*"):
		c.problem(path, "must be an exact name, with no *")
	case len(name) > most || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		c.problem(path, "must be at most %d bytes, with no hidden characters", most)
	default:
		return c.recorded || c.check(path, canMatch(name))
	}
	return false
}

func (c *compiler) capabilities(path string, names []string, patterns bool) {
	c.bounded(path, len(names))
	for i, name := range names {
		c.grantName(item(path, i), name, patterns, grantNameBytes, scope.CheckCapability)
	}
}

// json compacts users' JSON, and gives nil if it is absent or faulty.
func (c *compiler) json(path string, field **remitv1.Json) []byte {
	if (*field).GetText() == "" {
		*field = nil
		return nil
	}
	text, err := codec.Canonical([]byte((*field).GetText()))
	if c.check(path, err) {
		(*field).Text = string(text)
	}
	return text
}

// optionalJSON is json for a field in which null says nothing.
func (c *compiler) optionalJSON(path string, field **remitv1.Json) []byte {
	text := c.json(path, field)
	if string(text) == "null" {
		*field, text = nil, nil
	}
	return text
}

func (c *compiler) schema(path string, field **remitv1.Json) *schema.Schema {
	text := c.optionalJSON(path, field)
	if text == nil || c.ctx.Err() != nil || !c.recorded && !c.check(path, c.paths.Add(text)) {
		return nil
	}
	compiled, err := schema.CompileWithin(c.ctx, text, c.tally())
	c.check(path, err)
	return compiled
}

// tally is nil for a recorded spec, which may be older than the limit on patterns.
func (c *compiler) tally() *pattern.Tally {
	if c.recorded {
		return nil
	}
	return &c.patterns
}

func (c *compiler) countPatterns(path string, program *expr.Program) {
	if program != nil {
		c.check(path, c.tally().Add(program.Patterns()...))
	}
}

func (c *compiler) flow(spec *remitv1.FlowSpec) {
	if spec.GetName() != "" {
		c.check("name", ids.CheckName("name", spec.GetName()))
	}
	c.plan.inputSchema = c.schema("input_schema", &spec.InputSchema)
	c.labels("input_labels", spec.GetInputLabels())
	c.seconds("timeout_secs", &spec.TimeoutSecs, 0)
	c.seconds("expire_secs", &spec.ExpireSecs, 0)
	c.plan.agents = c.roster(spec.GetAgents())
	spec.Routing = cmp.Or(spec.GetRouting(), &remitv1.Routing{})
	c.routing(spec.GetRouting())
	spec.Verification = cmp.Or(spec.GetVerification(), &remitv1.Verification{})
	c.verification(spec.GetVerification())
}

func (c *compiler) routing(r *remitv1.Routing) {
	c.keyword("routing.strategy", &r.Strategy)
	c.seconds("routing.bid_window_secs", &r.BidWindowSecs, DefaultBidWindowSecs)
	w, total := r.GetWeights(), 0.0
	names := []string{"cost", "speed", "confidence", "reputation"}
	for i, weight := range []float64{w.GetCost(), w.GetSpeed(), w.GetConfidence(), w.GetReputation()} {
		if total += weight; weight < 0 || math.IsNaN(weight) || weight > math.MaxFloat32 {
			c.problem("routing.weights."+names[i], "must be a finite number, 0 or more")
		}
	}
	if total == 0 {
		r.Weights = &remitv1.Weights{Cost: 1, Speed: 1, Confidence: 1, Reputation: 1}
	}
}
