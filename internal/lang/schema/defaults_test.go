package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/fault"
)

func complete(t *testing.T, schema, given string) (string, error) {
	t.Helper()
	s, err := Compile([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	got, err := s.Complete(t.Context(), []byte(given))
	return string(got), err
}

func TestDefaults(t *testing.T) {
	const (
		region = `{"required":["region"],"properties":{"region":{"default":"EMEA"}}}`
		draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	)
	for name, c := range map[string]struct{ schema, given, want string }{
		"omitted":        {region, `{"z":1.10,"a":[1e3]}`, `{"z":1.10,"a":[1e3],"region":"EMEA"}`},
		"given":          {region, `{"region":"APAC"}`, `{"region":"APAC"}`},
		"null is given":  {region, `{"region":null}`, `{"region":null}`},
		"no object":      {region, `"text"`, `"text"`},
		"spelling":       {`{"properties":{"v":{"default":[1.10,123456789012345678901234567890,"<&>",null]}}}`, `{}`, `{"v":[1.10,123456789012345678901234567890,"<&>",null]}`},
		"nested":         {`{"properties":{"to":` + region + `}}`, `{"to":{}}`, `{"to":{"region":"EMEA"}}`},
		"no parent":      {`{"properties":{"to":` + region + `}}`, `{}`, `{}`},
		"default parent": {`{"properties":{"to":{"default":{},"allOf":[` + region + `]}}}`, `{}`, `{"to":{"region":"EMEA"}}`},
		"items":          {`{"prefixItems":[true],"items":` + region + `}`, `[{},{},{"region":1}]`, `[{},{"region":"EMEA"},{"region":1}]`},
		"draft 7 items":  {`{` + draft7 + `"items":` + region + `}`, `[{}]`, `[{"region":"EMEA"}]`},
		"other members":  {`{"properties":{"a":true},"additionalProperties":` + region + `}`, `{"a":{},"b":{}}`, `{"a":{},"b":{"region":"EMEA"}}`},
		"by pattern":     {`{"patternProperties":{"^b":` + region + `}}`, `{"a":{},"b":{}}`, `{"a":{},"b":{"region":"EMEA"}}`},
		"by reference":   {`{"properties":{"a":{"$ref":"#/$defs/n"},"b":{"$ref":"#/$defs/n","default":2}},"$defs":{"n":{"default":1}}}`, `{}`, `{"a":1,"b":2}`},
		"recursive":      {`{"properties":{"next":{"$ref":"#","default":{}}}}`, `{}`, `{"next":{}}`},
		"in a choice":    {`{"anyOf":[{"properties":{"a":{"default":1}}}]}`, `{}`, `{}`},
		"wrong default":  {`{"properties":{"a":{"type":"string","default":null},"b":{"default":false}}}`, `{}`, `{"b":false}`},
		"excluded":       {`{"oneOf":[{"required":["id"]},` + region + `],"properties":{"region":{"default":"EMEA"}}}`, `{"id":1}`, `{"id":1}`},
	} {
		if got, err := complete(t, c.schema, c.given); got != c.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
	if _, err := complete(t, `{"required":["id"],"allOf":[`+region+`]}`, `{}`); err == nil || strings.Contains(err.Error(), "region") {
		t.Errorf("only id is missing, but got %v", err)
	}
}

func TestDefaultsCannotGrowWithoutBound(t *testing.T) {
	defs := `"d0":{"default":"` + strings.Repeat("x", 1000) + `"}`
	for i := range 40 {
		defs += fmt.Sprintf(`,"d%d":{"default":{},"properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i+1, i)
	}
	if _, err := complete(t, `{"$ref":"#/$defs/d40","$defs":{`+defs+`}}`, `{}`); fault.Reason(err) != fault.ReasonTooLarge {
		t.Errorf("got %v", err)
	}
}
