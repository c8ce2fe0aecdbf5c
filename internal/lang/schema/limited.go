package schema

import (
	"context"
	"errors"
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/lang/pattern"
)

// A step is one subschema applied to one value, one value read for uniqueItems, or bytesPerStep of text that is
// decoded again or hashed. Patterns have steps of their own, which are much smaller.
const (
	bytesPerStep                          = 32
	baseSteps, stepsPerByte               = 200_000, 8
	basePatternSteps, patternStepsPerByte = 8_000_000, 64
)

var (
	errCost        = errors.New("the schema passed its cost limit on this value")
	errPatternCost = errors.New("the schema's patterns passed their cost limit on this value")
)

// limited is a schema that gives up after a number of steps. A few lines of
// $ref and allOf can ask for exponential work, and the validator has no limit
// of its own, so every subschema is given a format that counts.
type limited struct {
	root *jsonschema.Schema
	// defaults holds the defaults of each subschema's properties; see findDefaults.
	defaults map[*jsonschema.Schema][]member
	// hasDefaults is set if any subschema has a default, and needsItems if any reads a list's items other than through itemsFrom.
	hasDefaults, needsItems bool
	// firstItems is the most that any subschema checks by their places, or compares with a constant.
	firstItems int
	check
}

// check is the state of one validation.
type check struct {
	ctx                context.Context
	left, patternsLeft int
	matcher            pattern.Matcher
	// failedItems counts those of all lists.
	failedItems int
	// unevaluated is the list to which unevaluatedItems is being applied.
	unevaluated openList
	// stopped is why it gave up.
	stopped error
}

// limit makes one subschema count.
func (m *limited) limit(s *jsonschema.Schema) {
	s.Format = m.counting(s.Format)
	m.hasDefaults = m.hasDefaults || s.Default != nil
	m.takeOverItems(s)
}

func (m *limited) counting(format *jsonschema.Format) *jsonschema.Format {
	if format == nil {
		format = &jsonschema.Format{Validate: func(any) error { return nil }}
	}
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		m.pay(1)
		m.stopIf(m.ctx.Err())
		return format.Validate(value)
	}}
}

func (m *limited) pay(steps int) {
	if m.left -= steps; m.left < 0 {
		m.stopIf(errCost)
	}
}

// stopIf is the only way out of the validator. It must be called under guard.
func (m *limited) stopIf(err error) {
	if err != nil {
		m.stopped = err
		panic(err)
	}
}

func (m *limited) guard(do func() error) (err error) {
	defer func() {
		if m.stopped != nil && recover() != nil {
			err = m.stopped
		}
	}()
	return do()
}

// regex is a pattern that is matched at its schema's cost.
type regex struct {
	of     *limited
	source string
}

func (r regex) String() string { return r.source }

func (r regex) MatchString(text string) bool {
	matched, err := r.of.matcher.Match(r.source, text, r.of.spend)
	r.of.stopIf(err)
	return matched
}

func (c *check) spend(steps int) error {
	if c.patternsLeft -= steps; c.patternsLeft < 0 {
		return errPatternCost
	}
	return c.ctx.Err()
}

// subschemas gives all that the validator may go on to from s.
func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames,
		s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems,
	}
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	mixed := []any{s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.Items, s.AdditionalItems, s.AdditionalProperties}
	for _, sub := range s.Dependencies {
		mixed = append(mixed, sub)
	}
	for _, sub := range mixed {
		switch sub := sub.(type) {
		case *jsonschema.Schema:
			all = append(all, sub)
		case []*jsonschema.Schema:
			all = append(all, sub...)
		}
	}
	for _, sub := range s.Properties {
		all = append(all, sub)
	}
	for _, sub := range s.PatternProperties {
		all = append(all, sub)
	}
	for _, sub := range s.DependentSchemas {
		all = append(all, sub)
	}
	return append(all, dynamicScope(s)...)
}

// dynamicScope gives the resource that s is in and, if s is one, the anchors to which it may send a $dynamicRef.
// The library does not export them, and the schema's text does not show them all: some are in the drafts' own schemas.
func dynamicScope(s *jsonschema.Schema) []*jsonschema.Schema {
	fields := reflect.ValueOf(s).Elem()
	all := []*jsonschema.Schema{(*jsonschema.Schema)(fields.FieldByName("resource").UnsafePointer())}
	for _, anchor := range fields.FieldByName("dynamicAnchors").Seq2() {
		all = append(all, (*jsonschema.Schema)(anchor.UnsafePointer()))
	}
	return all
}
