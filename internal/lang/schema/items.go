package schema

import (
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/remit/remit/internal/lang/jsontree"
)

// mostFailedItems is how many a check gathers before each list stops at its first.
const mostFailedItems = 1000

// eachItem applies a subschema to a list's items. The validator would keep an error for each of millions, and need them all decoded.
type eachItem struct {
	of     *limited
	schema *jsonschema.Schema
	from   int
}

func (m *limited) takeOverItems(s *jsonschema.Schema) {
	if s.MinItems != nil || s.MaxItems != nil {
		s.Extensions = append(s.Extensions, itemCount{s.MinItems, s.MaxItems})
		s.MinItems, s.MaxItems = nil, nil
	}
	if first, rest := itemSchemas(s); rest != nil {
		s.Extensions = append(s.Extensions, eachItem{m, rest, len(first)})
		if s.Items2020, s.AdditionalItems = nil, nil; s.Items == any(rest) {
			s.Items = nil
		}
	}
}

// itemSchemas gives the subschemas of a list's first items, and that of the rest.
func itemSchemas(s *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	first, rest = s.PrefixItems, s.Items2020
	switch items := s.Items.(type) { // as drafts before 2020 have it
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		first = items
		rest, _ = s.AdditionalItems.(*jsonschema.Schema)
	}
	for _, extension := range s.Extensions {
		if each, ok := extension.(eachItem); ok {
			rest = each.schema
		}
	}
	return first, rest
}

func (e eachItem) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, _ := value.([]any)
	i := e.from // nothing is deferred if this is over 0
	for at := e.from; at < len(list); at++ {
		items := list[at : at+1]
		if run, ok := list[at].(*jsontree.Deferred); ok {
			decoded, err := decode(run.List(), jsontree.Reader{})
			e.of.stopIf(err)
			items, _ = decoded.([]any)
		}
		for _, item := range items {
			e.of.stopIf(e.of.ctx.Err())
			if err := ctx.Validate(e.schema, item, []string{strconv.Itoa(i)}); err != nil {
				ctx.AddErr(err)
				if e.of.failedItems++; e.of.failedItems > mostFailedItems {
					return
				}
			}
			i++
		}
	}
}

// itemCount is minItems and maxItems. The validator would count a jsontree.Deferred as one item.
type itemCount struct{ least, most *int }

func (c itemCount) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, ok := value.([]any)
	if !ok {
		return
	}
	items := jsontree.Len(list)
	if c.least != nil && items < *c.least {
		ctx.AddError(&kind.MinItems{Got: items, Want: *c.least})
	}
	if c.most != nil && items > *c.most {
		ctx.AddError(&kind.MaxItems{Got: items, Want: *c.most})
	}
}

func needsItems(s *jsonschema.Schema) bool {
	first, _ := itemSchemas(s)
	return len(first) > 0 || s.AdditionalItems == any(false) || s.UniqueItems || s.Contains != nil || s.UnevaluatedItems != nil ||
		s.Const != nil && isContainer(*s.Const) || s.Enum != nil && slices.ContainsFunc(s.Enum.Values, isContainer)
}

func isContainer(value any) bool {
	switch value.(type) {
	case []any, map[string]any:
		return true
	}
	return false
}
