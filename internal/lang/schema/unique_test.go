package schema

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/lang/jsontree"
)

func TestItemsAreEqualAsThePlainValidatorHasIt(t *testing.T) {
	g, unique, passed := generator{Rand: rand.New(rand.NewPCG(3, 4))}, compile(t, `{"uniqueItems":true}`), 0
	scalar := func() string {
		return g.pick(`0`, `-0.0e5`, `1`, `1.0`, `10E-1`, `-1`, `10`, `1e+1`, `0.10`, `1e-1`, `100.01`, `10001e-2`, `9007199254740993`, `9007199254740992`,
			`"1"`, `"\u0031"`, `""`, `"n"`, `null`, `true`, `false`, `[]`, `{}`)
	}
	item := func() string {
		a, b := scalar(), g.pick(`1`, `1.0`, `[]`)
		return g.pick(a, a, a, `[`+a+`,`+b+`]`, `[[`+a+`],`+b+`]`, `[[`+a+`,`+b+`]]`, `{"a":`+a+`,"b":`+b+`}`, `{"b":`+b+`,"a":`+a+`}`)
	}
	plain := &jsonschema.Schema{UniqueItems: true}
	for range 3000 {
		// Items may start alike, so that only a longer key tells them apart.
		wrap := g.pick(`%s`, `%s`, `[`+strings.Repeat(`0,`, 40)+`%s]`, `{"a":"`+strings.Repeat("x", 600)+`","b":%s}`)
		text := fmt.Appendf([]byte("["), wrap, item())
		for range 4 + g.IntN(20) {
			text = fmt.Appendf(text, ","+wrap, item())
		}
		if text = append(text, ']'); g.IntN(20) == 0 {
			text = append(text, padding...)
		}
		value, _ := decode(text, jsontree.Reader{})
		got, want := unique.Validate(t.Context(), text), plain.Validate(value)
		if got == nil && want == nil {
			passed++
		} else if got == nil || want == nil || !strings.HasSuffix(want.Error(), got.Error()) {
			t.Fatalf("%s: %v; want %v", text, got, want)
		}
	}
	if passed < 300 || passed > 2700 {
		t.Errorf("%d of 3000 passed, which shows little", passed)
	}
}

func TestItemsThatDifferOnlyInSignAreNotComparedInPairs(t *testing.T) {
	items := make([]string, 512)
	for i := range items {
		items[i] = "[" + strings.NewReplacer("0", "-1,", "1", "1,").Replace(fmt.Sprintf("%09b", i)) + "0]"
	}
	s, text := compile(t, `{"uniqueItems":true}`), []byte("["+strings.Join(items, ",")+"]")
	var err error
	if each := allocated(func() { err = s.Validate(t.Context(), text) }) / len(items); err != nil || each > 4<<10 {
		t.Errorf("%d bytes for each item: %v", each, err)
	}
}

// often applies a subschema 2,000 times.
func often(subschema string) string {
	return `{"allOf":[` + strings.Repeat(subschema+",", 1999) + subschema + `]}`
}

func TestShortListsAreReadOnlyUntilTheirItemsDiffer(t *testing.T) {
	numbers, nested := strings.Repeat("1,", 40_000)+"1", `{"uniqueItems":true,"items":{"$ref":"#"}}`
	for _, c := range []struct{ source, json string }{
		{nested, strings.Repeat("[0,", 120) + `{"a":[` + numbers + `]}` + strings.Repeat("]", 120)},
		{nested, strings.Repeat("[[0,1],", 120) + `{"a":[` + numbers + `]}` + strings.Repeat("]", 120)},
		{often(`{"uniqueItems":true}`), `[[` + numbers + `],1]`},
		{often(`{"uniqueItems":true}`), `[[` + numbers + `],[1]]`},
		{often(`{"uniqueItems":true}`), `["a` + numbers + `","b` + numbers + `"]`},
	} {
		// The value's size earns it no steps here.
		if err := compile(t, c.source).use(t.Context(), 0, func(m *limited) error { return m.validate([]byte(c.json)) }); err != nil {
			t.Errorf("%.50s on %.20s: %v", c.source, c.json, err)
		}
	}
}

func TestReadingAListAgainPaysSteps(t *testing.T) {
	numbers := make([]string, 2000)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	list, text := strings.Join(numbers, ","), strings.Repeat("x", 40_000)
	for _, c := range []struct{ source, json string }{
		{`{"uniqueItems":true}`, `[` + list + `]`},
		{`{"uniqueItems":true}`, `[[` + list + `,1],[` + list + `,2]]`},
		{`{"uniqueItems":true}`, `["` + text + `a","` + text + `b"]`},
		{`{"uniqueItems":true}`, `[{"a` + text + `":1},{"b` + text + `":1}]`},
		{`{"items":true}`, `[` + strings.Repeat(`"`+text[:1000]+`",`, 70) + `1]`},
	} {
		if err := compile(t, c.source).Validate(t.Context(), []byte(c.json)); err != nil {
			t.Errorf("%s once on %.20s: %v", c.source, c.json, err)
		}
		if err := compile(t, often(c.source)).Validate(t.Context(), []byte(c.json)); !errors.Is(err, errCost) {
			t.Errorf("%s often on %.20s: %v", c.source, c.json, err)
		}
	}
}

// heapProbe notes the live heap while the validator has its value.
type heapProbe struct{ bytes *int }

func (p heapProbe) Validate(_ *jsonschema.ValidatorContext, value any) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*p.bytes = int(stats.HeapAlloc)
	runtime.KeepAlive(value)
}

func TestALargeListIsNotDecodedWhole(t *testing.T) {
	items := make([]string, 20_000)
	for i := range items {
		items[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	text := []byte("[" + strings.Join(items, ",") + "]")
	for source, want := range map[string]string{
		`{"uniqueItems":true}`:                           "<nil>",
		`{"items":{"not":{"const":{"n":[1]}}}}`:          "<nil>",
		`{"not":{"enum":[[{"n":0}],[{"n":0},{"n":1}]]}}`: "<nil>",
		`{"$schema":"http://json-schema.org/draft-07/schema","items":[{},{}],"additionalItems":false}`: "last 19,998 additionalItem(s) not allowed",
	} {
		s, before, during := compile(t, source), 0, 0
		heapProbe{&before}.Validate(nil, nil)
		err := s.use(t.Context(), len(text), func(m *limited) error {
			m.root.Extensions = append(m.root.Extensions, heapProbe{&during})
			return m.validate(text)
		})
		if each := (during - before) / len(items); fmt.Sprint(err) != want || during == 0 || each > 50 {
			t.Errorf("%s: %d bytes for each item: %v", source, each, err)
		}
	}
}
