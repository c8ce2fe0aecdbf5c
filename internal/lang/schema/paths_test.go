package schema

import (
	"fmt"
	"strings"
	"testing"
)

func TestPathsAreThoseOfWhatMayBeASubschema(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":"string","enum":[1,"a",null]}`:        "",
		`{"properties":{"a/~":{"items":true}}}`:        "/properties" + "/properties/a~1~0" + "/properties/a~1~0/items",
		`{"$ref":"#/x/1","x":[0,{"not":false}]}`:       "/x/1" + "/x/1/not",
		`{"\u0061llOf":[1,[]],"if":1,"$defs":{"a":1}}`: "/allOf/0" + "/allOf/1" + "/if" + "/$defs" + "/$defs/a",
		`{"not":{},"allOf":[`:                          "/not",
	} {
		var p Paths
		if err := p.Add([]byte(text)); err != nil || p.bytes != len(want) {
			t.Errorf("%s: %d bytes, want %d: %v", text, p.bytes, len(want), err)
		}
	}
}

func TestALongIDCountsForEachAddressBelowIt(t *testing.T) {
	id := `"$id":"https://schemas.example/` + strings.Repeat("n", 20_000) + `/"`
	for _, below := range []string{`{"$id":"a"}`, `{"$ref":"#"}`} {
		defs := `"$defs":{` + members(2000, below) + `}`
		for text, refused := range map[string]bool{`{` + id + `,` + defs + `}`: true, `{` + defs + `,` + id + `}`: true, `{"not":{` + id + `},` + defs + `}`: false} {
			if err := new(Paths).Add([]byte(text)); (err != nil) != refused {
				t.Errorf("%.20s with %s: %v", text, below, err)
			}
		}
	}
}

func TestOrdinaryLargeSchemasAreWithinTheLimitOnPaths(t *testing.T) {
	var p Paths
	for _, text := range []string{
		`{"properties":{` + members(60_000, `{"type":"string","maxLength":64}`) + `}}`,
		`{"prefixItems":[` + strings.Repeat("{},", 350_000) + `{}]}`,
	} {
		if err := p.Add([]byte(text)); err != nil {
			t.Errorf("%.40s: %v", text, err)
		}
	}
}

func TestOtherKeywordsDoNotCopyTheirPath(t *testing.T) {
	text := `{"properties":{"` + strings.Repeat("n", 50_000) + `":{` + members(2000, "0") + `}}}`
	compile(t, `{}`) // which loads the drafts
	if each := allocated(func() { compile(t, text) }) / 2000; each > 10_000 {
		t.Errorf("%d bytes for each", each)
	}
}

func members(n int, value string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(`"field_%d":%s`, i, value)
	}
	return strings.Join(all, ",")
}
