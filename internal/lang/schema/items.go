package schema

import (
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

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
	items, _ := value.([]any)
	for i := e.from; i < len(items); i++ {
		item, err := items[i], e.of.ctx.Err()
		if text, ok := item.(jsontree.Deferred); ok && err == nil {
			item, err = decode([]byte(text), jsontree.Reader{})
		}
		e.of.stopIf(err)
		if err := ctx.Validate(e.schema, item, []string{strconv.Itoa(i)}); err != nil {
			ctx.AddErr(err)
			if e.of.failedItems++; e.of.failedItems > mostFailedItems {
				return
			}
		}
	}
}

func needsItems(s *jsonschema.Schema) bool {
	first, _ := itemSchemas(s)
	return len(first) > 0 || s.UniqueItems || s.Contains != nil || s.UnevaluatedItems != nil ||
		s.Const != nil && isContainer(*s.Const) || s.Enum != nil && slices.ContainsFunc(s.Enum.Values, isContainer)
}

func isContainer(value any) bool {
	switch value.(type) {
	case []any, map[string]any:
		return true
	}
	return false
}
