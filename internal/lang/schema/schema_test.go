package schema

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func compile(t *testing.T, json string) *Schema {
	t.Helper()
	s, err := Compile([]byte(json))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestValidate(t *testing.T) {
	s := compile(t, `{"required":["id"],"properties":{"id":{"maximum":9007199254740992},"rows":{"items":{"$ref":"#/$defs/row"}}},
		"$defs":{"row":{"type":"string"}}}`)
	var wg sync.WaitGroup
	for json, want := range map[string]string{
		`{"id":9007199254740992,"rows":["a"]}`: "<nil>",
		`{"id":9007199254740993}`:              "at /id: maximum",
		`{"rows":["a",1]}`:                     "missing property 'id'; at /rows/1: got number, want string",
		`{"id":1,"rows":[1,2,3,4,5,6,7]}`:      "at /rows/4: got number, want string; and 2 more",
		`{"id":1e999999999999}`:                "digits that a schema can check",
		`{`:                                    "invalid JSON",
	} {
		wg.Go(func() {
			if got := fmt.Sprint(s.Validate(t.Context(), []byte(json))); !strings.Contains(got, want) {
				t.Errorf("%s: %s; want %s", json, got, want)
			}
		})
	}
	wg.Wait()
}

func TestOlderDraftsStillAssertFormats(t *testing.T) {
	s := compile(t, `{"$schema":"http://json-schema.org/draft-07/schema#","format":"date"}`)
	if s.Validate(t.Context(), []byte(`"2030-01-02"`)) != nil || s.Validate(t.Context(), []byte(`"soon"`)) == nil {
		t.Error("the format was not checked")
	}
}

func TestInvalidSchemas(t *testing.T) {
	for json, want := range map[string]string{
		`{"type":"strnig"}`:    `did you mean "string"?`,
		`{"required":"a"}`:     "at /required",
		`{"pattern":"("}`:      "at /pattern",
		`{"$ref":"#/$defs/a"}`: "not found",
	} {
		if _, err := Compile([]byte(json)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %s", json, err, want)
		}
	}
}

func TestNeverLoads(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{server.URL, "file://" + filepath.ToSlash(file)} {
		for _, keyword := range []string{"$ref", "$schema"} {
			if _, err := Compile(fmt.Appendf(nil, `{%q:%q}`, keyword, url)); err == nil || !strings.Contains(err.Error(), "never loads") {
				t.Errorf("%s %s: %v", keyword, url, err)
			}
		}
	}
}

func TestCostGrowsWithTheValue(t *testing.T) {
	defs := `"d0":{}`
	for i := range 50 {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i+1, i)
	}
	if err := compile(t, `{"$ref":"#/$defs/d50","$defs":{`+defs+`}}`).Validate(t.Context(), []byte(`1`)); !errors.Is(err, errCost) {
		t.Errorf("an exponential schema: %v", err)
	}
	if err := compile(t, `{"items":{"type":"integer"}}`).Validate(t.Context(), []byte("["+strings.Repeat("1,", baseSteps)+"1]")); err != nil {
		t.Errorf("a long list: %v", err)
	}
}
