package schema

import (
	"errors"
	"iter"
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
	if s.UniqueItems {
		s.Extensions, s.UniqueItems = append(s.Extensions, uniqueItems{m}), false
	}
	first, rest := itemSchemas(s)
	if s.AdditionalItems == any(false) {
		s.Extensions, s.AdditionalItems = append(s.Extensions, noMoreItems{len(first)}), nil
	}
	if m.firstItems = max(m.firstItems, len(first), longestConstant(s)); rest != nil {
		s.Extensions = append(s.Extensions, eachItem{m, rest, len(first)})
		if s.Items2020, s.AdditionalItems = nil, nil; s.Items == any(rest) {
			s.Items = nil
		}
	}
	if s.Contains != nil {
		s.Extensions = append(s.Extensions, someItems{m, s.Contains, s.MinContains, s.MaxContains, s.DraftVersion >= 2020})
		s.Contains = nil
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

// itemsFrom yields a list's items with their places, decoding those that were deferred.
func (m *limited) itemsFrom(list []any, from int) iter.Seq2[int, any] {
	return func(yield func(int, any) bool) {
		for at, i := from, from; at < len(list); at++ {
			items := list[at : at+1]
			if run, ok := list[at].(*jsontree.Deferred); ok {
				text := run.List()
				m.pay(len(text) / bytesPerStep)
				decoded, err := decode(text, jsontree.Reader{})
				m.stopIf(err)
				items, _ = decoded.([]any)
			}
			for _, item := range items {
				if m.stopIf(m.ctx.Err()); !yield(i, item) {
					return
				}
				i++
			}
		}
	}
}

func (e eachItem) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, _ := value.([]any)
	for i, item := range e.of.itemsFrom(list, e.from) {
		if err := ctx.Validate(e.schema, item, []string{strconv.Itoa(i)}); err != nil {
			ctx.AddErr(err)
			if e.of.failedItems++; e.of.failedItems > mostFailedItems {
				return
			}
		}
	}
}

// someItems is contains, with minContains and maxContains. It is taken over for the same reasons as eachItem.
type someItems struct {
	of          *limited
	schema      *jsonschema.Schema
	least, most *int
	// evaluates is set if unevaluatedItems passes over the items that match.
	evaluates bool
}

func (c someItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, ok := value.([]any)
	if !ok {
		return
	}
	var matched []int
	var causes []*jsonschema.ValidationError
	for i, item := range c.of.itemsFrom(list, 0) {
		cause, failed := errors.AsType[*jsonschema.ValidationError](ctx.Validate(c.schema, item, []string{strconv.Itoa(i)}))
		if !failed {
			if matched = append(matched, i); c.evaluates {
				ctx.EvaluatedItem(i)
			}
		} else if len(causes) == 0 || c.of.failedItems+len(causes) <= mostFailedItems {
			causes = append(causes, cause)
		}
	}
	switch {
	case c.least != nil && len(matched) < *c.least:
		c.of.failedItems += len(causes)
		ctx.AddErrors(causes, &kind.MinContains{Got: matched, Want: *c.least})
	case c.least == nil && len(matched) == 0:
		c.of.failedItems += len(causes)
		ctx.AddErrors(causes, &kind.Contains{})
	}
	if c.most != nil && len(matched) > *c.most {
		ctx.AddError(&kind.MaxContains{Got: matched, Want: *c.most})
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

// noMoreItems is additionalItems: false. It is taken over for the same reason as itemCount.
type noMoreItems struct{ after int }

func (n noMoreItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	if list, _ := value.([]any); len(list) > n.after {
		ctx.AddError(&kind.AdditionalItems{Count: jsontree.Len(list) - n.after})
	}
}

// longestConstant gives the length of the longest list in const and enum. With so many first items decoded, any list
// that holds a jsontree.Deferred is longer, so the validator rightly finds that it equals none of them.
func longestConstant(s *jsonschema.Schema) (items int) {
	if s.Const != nil {
		items = longestList(*s.Const)
	}
	if s.Enum != nil {
		for _, value := range s.Enum.Values {
			items = max(items, longestList(value))
		}
	}
	return items
}

func longestList(value any) (items int) {
	switch value := value.(type) {
	case []any:
		items = len(value)
		for _, item := range value {
			items = max(items, longestList(item))
		}
	case map[string]any:
		for _, member := range value {
			items = max(items, longestList(member))
		}
	}
	return items
}
