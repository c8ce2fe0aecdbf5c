package schema

import (
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// takeOverUnevaluated lets unevaluatedItems read a list through itemsFrom. No subschema tells apart the items past those that are
// checked by their places, so the first of them stands for all. The exception is contains, which evaluates any that it matches.
func (m *limited) takeOverUnevaluated(all map[*jsonschema.Schema]bool) {
	var users []*jsonschema.Schema
	scattered := false
	for s := range all {
		if s.UnevaluatedItems != nil {
			users = append(users, s)
		}
		scattered = scattered || slices.ContainsFunc(s.Extensions, func(extension jsonschema.SchemaExt) bool {
			contains, _ := extension.(someItems)
			return contains.evaluates
		})
	}
	if m.needsItems = scattered && users != nil; scattered || users == nil {
		return
	}
	m.firstItems++
	for _, s := range users {
		s.Extensions = append(s.Extensions, beforeUnevaluated{m})
		s.UnevaluatedItems = &jsonschema.Schema{Extensions: []jsonschema.SchemaExt{unevaluatedItem{m, s.UnevaluatedItems}}}
	}
}

// openList is a list whose validation is under way.
type openList struct {
	ctx   *jsonschema.ValidatorContext
	items []any
}

// beforeUnevaluated notes the list, and keeps the validator from all but its first items. It must be the last extension.
type beforeUnevaluated struct{ of *limited }

func (b beforeUnevaluated) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, _ := value.([]any)
	for at := b.of.firstItems; at < len(list); at++ {
		ctx.EvaluatedItem(at)
	}
	b.of.unevaluated = openList{ctx, list}
}

// unevaluatedItem is given each of the first items that nothing has evaluated. It adds its errors to the list's own.
type unevaluatedItem struct {
	of     *limited
	schema *jsonschema.Schema
}

func (u unevaluatedItem) Validate(ctx *jsonschema.ValidatorContext, item any) {
	list, path := u.of.unevaluated, ctx.ValueLocation()
	if at, _ := strconv.Atoi(path[len(path)-1]); at == u.of.firstItems-1 {
		eachItem{u.of, u.schema, at}.Validate(list.ctx, list.items)
	} else {
		list.ctx.AddErr(list.ctx.Validate(u.schema, item, path[len(path)-1:]))
	}
	u.of.unevaluated = list // a list within the item may have replaced it
}

// evaluatedItems is the length of a prefixItems that was compiled in parts. The validator counts only those of its first part.
type evaluatedItems int

func (n evaluatedItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, _ := value.([]any)
	for at := range min(int(n), len(list)) {
		ctx.EvaluatedItem(at)
	}
}
