package schema

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/lang/jsontree"
	"github.com/remit/remit/internal/lang/pattern"
)

// generator makes schemas of a draft in which tuple is the keyword for the first items.
type generator struct {
	*rand.Rand
	tuple string
}

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) members(each func() string) string {
	return fmt.Sprintf(`{"a":%s,%q:%s,"c":%s}`, each(), g.pick("b", "b/~ %é"), each(), each())
}

func (g generator) schema(depth int) string {
	if depth == 0 {
		return g.pick(`true`, `{}`, `{"type":"object"}`, `{"type":"array"}`, `{"minimum":1}`, `{"pattern":"^a"}`, `{"required":["b"]}`, `{"maxItems":2}`,
			`{"$ref":"#/properties/c"}`, `{"$ref":"#/$defs/d/anyOf/`+g.pick("1", "1", "01")+`"}`, `{"$ref":"#here"}`, `{"$ref":"#/$defs/d"}`)
	}
	sub := func() string { return g.schema(g.IntN(depth)) }
	keyword := func() string {
		switch g.IntN(3) {
		case 0:
			return fmt.Sprintf(`%q:%s`, g.pick("properties", "patternProperties", "dependentSchemas"), g.members(sub))
		case 1:
			return fmt.Sprintf(`%q:[%s,%s,%s]`, g.pick("allOf", "anyOf", "oneOf", "prefixItems", g.tuple), sub(), sub(), sub())
		}
		return fmt.Sprintf(`%q:%s`, g.pick("not", "items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "contains"), sub())
	}
	return "{" + keyword() + "," + g.pick(keyword(), keyword(), `"$ref":"#/$defs/d"`) + "}"
}

func (g generator) value(depth int) string {
	sub := func() string { return g.value(g.IntN(depth)) }
	switch {
	case depth == 0:
		return g.pick(`0`, `2`, `"a"`, `"b"`, `{}`, `[]`)
	case g.IntN(3) == 0:
		return fmt.Sprintf("[%s,%s,%s,%s]", sub(), sub(), sub(), sub())
	}
	return g.members(sub)
}

// compared compiles a schema in parts, and gives a check that must find the same faults as the plain validator.
func compared(t *testing.T, text []byte) (passes func(json, padding string) bool) {
	doc, _ := decode(text, jsontree.Reader{})
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(location, doc); err != nil {
		t.Fatal(err)
	}
	plain := compiler.MustCompile(location)
	m, err := build(t.Context(), text, false, func(*pattern.Pattern) error { return nil })
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return func(json, padding string) bool {
		value, _ := decode([]byte(json), jsontree.Reader{})
		want := faults(plain.Validate(value))
		value, _ = decode([]byte(json+padding), jsontree.Reader{Defer: !m.needsItems, Eager: m.firstItems})
		m.check = check{ctx: t.Context(), left: 1 << 30, patternsLeft: 1 << 30}
		if got := faults(m.root.Validate(value)); !slices.Equal(got, want) {
			t.Fatalf("%s on %s:\n%q; want\n%q", text, json, got, want)
		}
		return want == nil
	}
}

func faults(err error) (all []string) {
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		for _, leaf := range leaves(invalid, nil) {
			all = append(all, summarise(leaf, false))
		}
	}
	return slices.Sorted(slices.Values(all))
}

func TestPartsJudgeAsThePlainValidatorDoes(t *testing.T) {
	g, passed := generator{Rand: rand.New(rand.NewPCG(1, 2))}, 0
	for range 300 {
		draft := g.pick(`"https://json-schema.org/draft/2020-12/schema"`, `"https://json-schema.org/draft/2019-09/schema"`, `"http://json-schema.org/draft-07/schema"`)
		anchor := `"$anchor":"here"`
		if g.tuple = "items"; strings.Contains(draft, "2020") {
			g.tuple = "prefixItems"
		}
		if strings.Contains(draft, "07") {
			anchor = `"$id":"#here"`
		}
		text := fmt.Appendf(nil, `{"$schema":%s,"properties":{"a":%s,"b":{%s,"maximum":1},"bb":false,"c":%s},"$defs":{"d":{"anyOf":[%s,%s,%s]}}}`,
			draft, g.schema(3), anchor, g.schema(2), g.schema(0), g.schema(1), g.schema(2))
		passes := compared(t, text)
		for range 20 {
			if passes(g.value(4), "") {
				passed++
			}
		}
	}
	if passed < 600 || passed > 5400 {
		t.Errorf("%d of 6000 passed, which shows little", passed)
	}
}

func TestTheCompilerMeetsAWideSchemaInSmallParts(t *testing.T) {
	var properties, defs []string
	for i := range 1000 {
		properties = append(properties, fmt.Sprintf(`"p%d":{"$ref":"#/$defs/p%[1]d"}`, i))
		defs = append(defs, fmt.Sprintf(`"p%d":{"const":%[1]d}`, i))
	}
	text := fmt.Sprintf(`{"items":{"properties":{%s}},"$defs":{%s}}`, strings.Join(properties, ","), strings.Join(defs, ","))
	doc, _ := decode([]byte(text), jsontree.Reader{Unshared: true})
	split(doc, false)
	if shown := strings.Count(fmt.Sprint(doc), "$ref"); shown != 1 {
		t.Errorf("its first part has %d properties", shown)
	}
	if err := compile(t, text).Validate(t.Context(), []byte(`[{"p998":998,"p999":0}]`)); fmt.Sprint(err) != "at /0/p999: value must be 999" {
		t.Error(err)
	}
}

func TestTheCompilerMeetsALongTupleInSmallParts(t *testing.T) {
	tuple := `[` + strings.Repeat(`{"const":1},`, 2000) + `{"const":2}]`
	for _, text := range []string{
		`{"unevaluatedItems":false,"prefixItems":` + tuple + `}`,
		`{"$schema":"http://json-schema.org/draft-07/schema","items":` + tuple + `}`,
	} {
		doc, _ := decode([]byte(text), jsontree.Reader{Unshared: true})
		split(doc, false)
		if shown := strings.Count(fmt.Sprint(doc), "const"); shown != 1 {
			t.Errorf("its first part has %d items", shown)
		}
		if err := compile(t, text).Validate(t.Context(), []byte(`[`+strings.Repeat("1,", 2000)+`1]`)); fmt.Sprint(err) != "at /2000: value must be 2" {
			t.Error(err)
		}
	}
}

func TestAnAnchorThatNothingNamesIsHidden(t *testing.T) {
	doc, _ := decode([]byte(`{"allOf":[{"$ref":"#a"},{"$anchor":"a"},{"$anchor":"b"}]}`), jsontree.Reader{Unshared: true})
	split(doc, false)
	if shown := fmt.Sprint(doc); shown != "map[allOf:[map[$ref:#a] map[$anchor:a]]]" {
		t.Error(shown)
	}
}

func TestAFaultInAnOldDraftsDefsIsNamedAsInAWholeSchema(t *testing.T) {
	text := []byte(`{"$schema":"http://json-schema.org/draft-07/schema","$ref":"#/$defs/d","$defs":{"d":{"items":[{},{"minimum":"1"}]}}}`)
	_, want := build(t.Context(), text, true, nil)
	if _, got := build(t.Context(), text, false, nil); want == nil || fmt.Sprint(got) != want.Error() {
		t.Errorf("%v; want %v", got, want)
	}
}
