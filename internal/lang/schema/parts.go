package schema

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The keywords that hold subschemas: by name, in a list, or alone.
var (
	namedKeywords  = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
	listedKeywords = []string{"allOf", "anyOf", "oneOf", "prefixItems", "items"}
	loneKeywords   = []string{
		"not", "if", "then", "else", "items", "additionalItems", "unevaluatedItems", "contains",
		"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema",
	}
	subschemaKeywords = slices.Concat(namedKeywords, listedKeywords, loneKeywords)
	// wideKeywords are those whose subschemas can be added to a compiled schema.
	wideKeywords = []string{"properties", "patternProperties", "dependentSchemas", "allOf", "anyOf", "oneOf", "prefixItems", "items"}
)

// parts gives the compiler a schema a little at a time, because one call takes time in the square of the subschemas
// that it meets. Most subschemas are hidden at first. Each is put back, and compiled alone, once its parent has been.
type parts struct {
	// named has each keyword and key that a reference leads through, and "#" with each fragment. Those are never hidden.
	named map[[2]string]bool
	// whole is set if nothing may be hidden.
	whole bool
	// old is set for a draft before 2019. It has no $defs, and the compiler copies its whole index for each part that it finds there.
	old bool
	// hidden is by the parent's place.
	hidden map[jsontext.Pointer][]hiding
	// anchors counts all the dynamic anchors, and known those that hide finds under known keywords.
	anchors, known int
}

// hiding is the subschemas that were taken from one keyword.
type hiding struct {
	parent  map[string]any
	keyword string
	all     any
	keys    []string
}

func split(doc any, whole bool) *parts {
	p := &parts{named: map[[2]string]bool{}, whole: whole, hidden: map[jsontext.Pointer][]hiding{}}
	root, _ := doc.(map[string]any)
	draft, _ := root["$schema"].(string)
	p.old = strings.Contains(draft, "/draft-0")
	p.findReferences(doc)
	p.whole = p.whole || p.anchors > 0 && p.anchors > knownAnchors(doc)
	p.hide(doc, "")
	return p
}

// knownAnchors counts the dynamic anchors under known keywords. Whether the compiler notes any other
// depends on the order in which it meets subschemas, so a schema that has one is compiled whole.
func knownAnchors(doc any) int {
	p := parts{whole: true}
	p.hide(doc, "")
	return p.known
}

func isReference(keyword string) bool {
	return keyword == "$ref" || keyword == "$dynamicRef" || keyword == "$recursiveRef"
}

func (p *parts) findReferences(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			p.findReferences(item)
		}
	case map[string]any:
		for key, member := range value {
			if ref, ok := member.(string); ok && isReference(key) {
				p.noteReference(placeOf(ref))
			} else if ok && key == "$dynamicAnchor" {
				p.anchors++
			}
			p.findReferences(member)
		}
	}
}

func (p *parts) noteReference(target jsontext.Pointer) {
	p.named[[2]string{"#", string(target)}] = true
	keyword := ""
	for key := range target.Tokens() {
		index, err := strconv.Atoi(key)
		p.whole = p.whole || err == nil && strconv.Itoa(index) != key // as 01, it would be compiled again at another place
		p.named[[2]string{keyword, key}], keyword = true, key
	}
	p.whole = p.whole || slices.Contains(wideKeywords, keyword) && slices.Contains(namedKeywords, keyword) // it may read the keyword's members as a schema
}

// placeOf gives the fragment of a URL.
func placeOf(address string) jsontext.Pointer {
	_, fragment, _ := strings.Cut(address, "#")
	fragment, _ = url.PathUnescape(fragment)
	return jsontext.Pointer(fragment)
}

func addressOf(place jsontext.Pointer) string { return location + "#" + url.PathEscape(string(place)) }

// hide reports whether a reference could find something in the subschema by an id or an anchor.
func (p *parts) hide(subschema any, at jsontext.Pointer) (anchored bool) {
	object, _ := subschema.(map[string]any)
	for keyword, value := range object {
		switch text, isText := value.(string); {
		case isText && keyword == "$dynamicAnchor":
			p.known, anchored = p.known+1, true
		case isText:
			anchored = anchored || keyword == "$id" || keyword == "id" || keyword == "$anchor" && p.named[[2]string{"#", text}]
		case slices.Contains(subschemaKeywords, keyword):
			anchored = p.hideUnder(object, keyword, at) || anchored
		}
	}
	return anchored
}

// hideUnder leaves one subschema at least, which shows later whether the schema's draft has the keyword.
func (p *parts) hideUnder(parent map[string]any, keyword string, at jsontext.Pointer) (anchored bool) {
	here, h := at.AppendToken(keyword), hiding{parent: parent, keyword: keyword, all: parent[keyword]}
	needed := func(key string, subschema any) bool {
		found := p.hide(subschema, here.AppendToken(key))
		anchored = anchored || found
		return found || p.named[[2]string{keyword, key}]
	}
	var shown any
	if members, ok := h.all.(map[string]any); ok && slices.Contains(namedKeywords, keyword) {
		kept := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if needed(key, members[key]) || len(kept) == 0 {
				kept[key] = members[key]
			} else {
				h.keys = append(h.keys, key)
			}
		}
		shown = kept
	} else if items, ok := h.all.([]any); ok && slices.Contains(listedKeywords, keyword) {
		for i, item := range items {
			if h.keys = append(h.keys, strconv.Itoa(i)); needed(strconv.Itoa(i), item) || i == 0 {
				shown, h.keys = items[:i+1], nil
			}
		}
	} else if slices.Contains(loneKeywords, keyword) {
		return p.hide(h.all, here)
	}
	if len(h.keys) > 0 && !p.whole && slices.Contains(wideKeywords, keyword) && (!p.old || !strings.Contains(string(at), "/$defs/")) {
		parent[keyword], p.hidden[at] = shown, append(p.hidden[at], h)
	}
	return anchored
}

// restore compiles what was hidden from s, and adds it.
func (p *parts) restore(ctx context.Context, s *jsonschema.Schema, compiler *jsonschema.Compiler, m *limited) error {
	if !strings.HasPrefix(s.Location, location+"#") {
		return nil
	}
	at := placeOf(s.Location)
	for _, h := range p.hidden[at] {
		h.parent[h.keyword] = h.all
		add := adder(s, h.keyword, m)
		for i := 0; add != nil && i < len(h.keys); i++ {
			m.stopIf(ctx.Err())
			subschema, err := compiler.Compile(addressOf(at.AppendToken(h.keyword).AppendToken(h.keys[i])))
			if err != nil {
				return err
			}
			add(h.keys[i], subschema)
		}
	}
	if first, _ := itemSchemas(s); len(first) > 1 && p.hidden[at] != nil {
		s.Extensions = append(s.Extensions, evaluatedItems(len(first)))
	}
	return nil
}

// adder gives nil if the compiler ignored the keyword.
func adder(s *jsonschema.Schema, keyword string, m *limited) func(key string, subschema *jsonschema.Schema) {
	named := map[string]map[string]*jsonschema.Schema{"properties": s.Properties, "dependentSchemas": s.DependentSchemas}[keyword]
	listed := map[string]*[]*jsonschema.Schema{"allOf": &s.AllOf, "anyOf": &s.AnyOf, "oneOf": &s.OneOf, "prefixItems": &s.PrefixItems}[keyword]
	items, _ := s.Items.([]*jsonschema.Schema)
	switch {
	case named != nil:
		return func(key string, subschema *jsonschema.Schema) { named[key] = subschema }
	case listed != nil && *listed != nil:
		return func(_ string, subschema *jsonschema.Schema) { *listed = append(*listed, subschema) }
	case keyword == "items" && items != nil:
		return func(_ string, subschema *jsonschema.Schema) {
			items = append(items, subschema)
			s.Items = items
		}
	case keyword == "patternProperties" && s.PatternProperties != nil:
		return func(key string, subschema *jsonschema.Schema) { s.PatternProperties[regex{m, key}] = subschema }
	}
	return nil
}
