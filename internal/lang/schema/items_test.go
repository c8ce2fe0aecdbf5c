package schema

import (
	"fmt"
	"strings"
	"testing"
)

func TestDeferredItemsKeepTheirCountAndPlaces(t *testing.T) {
	many := strings.Repeat("1, ", 20_000)
	list := []byte(`[` + many + `"` + strings.Repeat("x", 5000) + `", ` + many + `true]`)
	for schema, want := range map[string]string{
		`{"minItems": 40002, "maxItems": 40002}`:    "<nil>",
		`{"minItems": 40003}`:                       "minItems: got 40,002, want 40,003",
		`{"maxItems": 40001}`:                       "maxItems: got 40,002, want 40,001",
		`{"not": {"maxItems": 40001}}`:              "<nil>",
		`{"items": {"type": "number"}}`:             "at /20000: got string, want number; at /40001: got boolean, want number",
		`{"items": {"type": ["number", "string"]}}`: "at /40001: got boolean, want number or string",
		`{"prefixItems": [true, {"const": 2}], "items": {"type": ["number", "string"]}}`: "at /1: value must be 2; at /40001: got boolean, want number or string",
		`{"contains": {"type": "number"}, "unevaluatedItems": {"type": "string"}}`:       "at /40001: got boolean, want string",
		`{"not": {"contains": {"const": 1}, "maxContains": 39999}}`:                      "<nil>",
		`{"not": {"contains": {"const": 1}, "minContains": 40001}}`:                      "<nil>",
		`{"items": {"type": "number"}, "contains": {"const": 2}}`:                        "at /0: value must be 2; at /1: value must be 2; at /10: value must be 2; at /100: value must be 2; at /101: value must be 2; and more",
		`{"contains": {"const": true}, "minItems": 999}`:                                 "<nil>",
	} {
		s, err := Compile([]byte(schema))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Validate(t.Context(), list)); got != want {
			t.Errorf("%s: %s, want %s", schema, got, want)
		}
	}
}

func TestConstantsAreComparedWithDecodedItems(t *testing.T) {
	for source, json := range map[string]string{
		`{"enum":[[1,2]]}`:             `[1,2]`,
		`{"enum":[0,[1],[1,2]]}`:       `[1,2]`,
		`{"const":[1,2]}`:              `[1,2]`,
		`{"const":{"a":[[1,2,3],[]]}}`: `{"a":[[1,2,3],[]]}`,
		`{"const":{"a":[1,2]}}`:        `{"a":[1,2]}`,
	} {
		if err := compile(t, source).Validate(t.Context(), []byte(json+padding)); err != nil {
			t.Errorf("%s: %v", source, err)
		}
		if err := compile(t, `{"not":`+source+`}`).Validate(t.Context(), []byte(json+padding)); fmt.Sprint(err) != "'not' failed" {
			t.Errorf("not %s: %v", source, err)
		}
	}
}
