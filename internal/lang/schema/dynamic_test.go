package schema

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// padding makes a value large enough for its items to be deferred.
var padding = strings.Repeat(" ", 64<<10)

// Each of these applies the first argument's keywords to a value, and reaches the second's only through the dynamic scope.
var dynamicSchemas = []string{
	`{"$ref":"b","contentSchema":{"$dynamicAnchor":"x",%[2]s},"$defs":{` + dynamicUser + `}}`,
	`{"$ref":"b","properties":{"a":{},"b":{"contentSchema":{"$dynamicAnchor":"x",%[2]s}}},"$defs":{` + dynamicUser + `}}`,
	`{"$ref":"#/components/c","components":{"c":{"$id":"c","$ref":"b","$defs":{"e":{"$dynamicAnchor":"x",%[2]s}}}},"$defs":{` + dynamicUser + `}}`,
	`{"allOf":[{},{"$ref":"#/examples/0"}],"examples":[{"$id":"c","$ref":"b","$defs":{"e":{"$dynamicAnchor":"x",%[2]s}}}],"$defs":{` + dynamicUser + `}}`,
	// The compiler notes this anchor only if it meets c before r.
	`{"allOf":[{"$ref":"#/$defs/far"},{"$ref":"r#/components/c"}],"$defs":{"far":{"$ref":"r"},
		"r":{"$id":"r","components":{"c":{"$ref":"b","$defs":{"e":{"$dynamicAnchor":"x",%[2]s}}}}},` + dynamicUser + `}}`,
}

const dynamicUser = `"b":{"$id":"b","$dynamicRef":"#x",%[1]s,"$defs":{"d":{"$dynamicAnchor":"x"}}}`

func TestUnevaluatedItemsSeeWhatADynamicAnchorEvaluated(t *testing.T) {
	for _, source := range dynamicSchemas {
		s := compile(t, fmt.Sprintf(source, `"unevaluatedItems":false`, `"prefixItems":[true]`))
		for json, want := range map[string]string{`[1]`: "<nil>", `[1,2]`: "at /1: false schema"} {
			if got := fmt.Sprint(s.Validate(t.Context(), []byte(json))); got != want {
				t.Errorf("%s on %s: %s; want %s", s.text, json, got, want)
			}
		}
	}
}

func TestDynamicAnchorsJudgeAsThePlainValidatorDoes(t *testing.T) {
	g, passed := generator{rand.New(rand.NewPCG(5, 6)), "prefixItems"}, 0
	keywords := func() string { return `"allOf":[{},` + g.listSchema(g.IntN(3)) + `]` }
	for i := range 300 {
		user := g.pick(keywords(), `"unevaluatedItems":`+g.listSchema(g.IntN(2)))
		anchor := g.pick(keywords(), keywords(), `"uniqueItems":true`, `"not":{"const":[2]}`, `"prefixItems":[true,true]`)
		passes := compared(t, fmt.Appendf(nil, dynamicSchemas[i%len(dynamicSchemas)], user, anchor))
		for range 5 {
			if passes(g.list(2), g.pick("", padding)) {
				passed++
			}
		}
	}
	if passed < 150 || passed > 1350 {
		t.Errorf("%d of 1500 passed, which shows little", passed)
	}
}

func TestAReferenceIntoAResourceMayReachItsRoot(t *testing.T) {
	for _, source := range []string{
		`{"$ref":"https://json-schema.org/draft/2020-12/schema#/allOf/1"}`,
		`{"$ref":"https://json-schema.org/draft/2019-09/schema#/allOf/1"}`,
		`{"$schema":"https://json-schema.org/draft/2019-09/schema","$ref":"r#/$defs/in","$defs":{"r":{"$id":"r","$recursiveAnchor":true,
			"properties":{"a":{},"required":{"uniqueItems":true}},"$defs":{"in":{"properties":{"not":{"$recursiveRef":"#"}}}}}}}`,
	} {
		passes := compared(t, []byte(source))
		if !passes(`{"not":{"required":["a","b"]}}`, padding) {
			t.Errorf("%s refuses distinct names", source)
		}
		passes(`{"not":{"not":{"required":["a","a"]}}}`, padding)
	}
}

func TestDynamicAnchorsPaySteps(t *testing.T) {
	defs := `"d0":{}`
	for i := range 18 {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i+1, i)
	}
	s := compile(t, `{"$ref":"b","contentSchema":{"$dynamicAnchor":"x","$ref":"#/$defs/d18"},"$defs":{`+defs+`,`+fmt.Sprintf(dynamicUser, `"title":""`)+`}}`)
	if err := s.Validate(t.Context(), []byte(`1`)); !errors.Is(err, errCost) {
		t.Error(err)
	}
}
