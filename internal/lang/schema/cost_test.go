package schema

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func allocated(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestPatternsArePaidFor(t *testing.T) {
	long := `"` + strings.Repeat("a", 20_000) + `"`
	for source, value := range map[string]string{
		`{"pattern":"[a-z]{1000}!"}`:                                                long,
		`{"patternProperties":{"[a-z]{1000}!":{}}}`:                                 `{` + long + `:1}`,
		`{"patternProperties":{"[a-z]{1000}!":{"properties":{"a":{"default":1}}}}}`: `{` + long + `:{}}`,
	} {
		if _, err := compile(t, source).Complete(t.Context(), []byte(value)); !errors.Is(err, errPatternCost) {
			t.Errorf("%s: %v", source, err)
		}
	}
	line := `"` + strings.Repeat("a", 1000) + `"`
	if err := compile(t, `{"items":{"pattern":"^.{1,1000}$"}}`).Validate(t.Context(), []byte("["+strings.Repeat(line+",", 200)+line+"]")); err != nil {
		t.Errorf("a large pattern that does little work: %v", err)
	}
}

func TestACheckStopsWithItsContext(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end()
	s := compile(t, `{"pattern":"a"}`)
	if err := s.Validate(ended, []byte(`"a"`)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if err := s.Validate(t.Context(), []byte(`"a"`)); err != nil {
		t.Errorf("the next check: %v", err)
	}
}

func TestUnusedPatternsAreNotCompiled(t *testing.T) {
	var properties []string
	for i := range 200 {
		properties = append(properties, fmt.Sprintf(`"p%d":{"pattern":"[a-z]{1000}%[1]d"}`, i))
	}
	compile(t, `{}`) // which loads the drafts
	if each := allocated(func() { compile(t, `{"properties":{`+strings.Join(properties, ",")+`}}`) }) / len(properties); each > 30<<10 {
		t.Errorf("%d bytes for each", each)
	}
}

func TestALongListOfFailuresIsNotGathered(t *testing.T) {
	s, text := compile(t, `{"items":{"required":["id"]}}`), []byte("["+strings.Repeat("{},", 100_000)+"{}]")
	var err error
	each := allocated(func() { err = s.Validate(t.Context(), text) }) / 100_000
	if !strings.HasSuffix(fmt.Sprint(err), "missing property 'id'; and more") || each > 150 {
		t.Errorf("%d bytes for each item: %v", each, err)
	}
}

func TestEveryKeywordSeesTheItemsOfALargeList(t *testing.T) {
	var items []string
	for i := range 7000 {
		items = append(items, fmt.Sprintf(`{"n":[%d]}`, i))
	}
	text := []byte("[" + strings.Join(items, ",") + `,{"n":[6999]}]`)
	for source, want := range map[string]string{
		`{"items":{"properties":{"n":{"items":{"maximum":6999}}}}}`: "<nil>",
		`{"items":{"properties":{"n":{"items":{"maximum":6998}}}}}`: "at /6999/n/0: maximum",
		`{"uniqueItems":true}`:                   "are equal",
		`{"contains":{"const":{"n":[6999]}}}`:    "<nil>",
		`{"unevaluatedItems":{"type":"object"}}`: "<nil>",
		`{"const":` + string(text) + `}`:         "<nil>",
	} {
		if got := fmt.Sprint(compile(t, source).Validate(t.Context(), text)); !strings.Contains(got, want) {
			t.Errorf("%.60s: %s; want %s", source, got, want)
		}
	}
}
