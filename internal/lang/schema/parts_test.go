package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/lang/jsontree"
	"github.com/remit/remit/internal/lang/pattern"
)

type generator struct{ *rand.Rand }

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
			return fmt.Sprintf(`%q:[%s,%s,%s]`, g.pick("allOf", "anyOf", "oneOf", "prefixItems"), sub(), sub(), sub())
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

func TestPartsJudgeAsThePlainValidatorDoes(t *testing.T) {
	g, passed := generator{rand.New(rand.NewPCG(1, 2))}, 0
	for range 300 {
		draft := g.pick(`"https://json-schema.org/draft/2020-12/schema"`, `"https://json-schema.org/draft/2019-09/schema"`, `"http://json-schema.org/draft-07/schema"`)
		anchor := `"$anchor":"here"`
		if strings.Contains(draft, "07") {
			anchor = `"$id":"#here"`
		}
		text := fmt.Appendf(nil, `{"$schema":%s,"properties":{"a":%s,"b":{%s,"maximum":1},"bb":false,"c":%s},"$defs":{"d":{"anyOf":[%s,%s,%s]}}}`,
			draft, g.schema(3), anchor, g.schema(2), g.schema(0), g.schema(1), g.schema(2))
		doc, _ := decode(text, jsontree.Reader{})
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource(location, doc); err != nil {
			t.Fatal(err)
		}
		plain := compiler.MustCompile(location)
		m, err := build(text, false, func(*pattern.Pattern) error { return nil })
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		for range 20 {
			json := g.value(4)
			value, _ := decode([]byte(json), jsontree.Reader{})
			m.check = check{ctx: t.Context(), left: 1 << 30, patternsLeft: 1 << 30}
			got, want := m.root.Validate(value), plain.Validate(value)
			if (got == nil) != (want == nil) {
				t.Fatalf("%s on %s: %v; want %v", text, json, got, want)
			} else if got == nil {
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
