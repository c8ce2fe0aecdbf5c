package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/remit/remit/internal/lang/jsontree"
)

func (g generator) listSchema(depth int) string {
	if depth == 0 {
		return g.pick(`true`, `true`, `false`, `{"type":["number","array"]}`, `{"minimum":1}`, `{"minItems":4}`)
	}
	sub := func() string { return g.listSchema(g.IntN(depth)) }
	keywords := []string{
		fmt.Sprintf(`%q:[%s%s]`, g.tuple, sub(), strings.Repeat(","+sub(), g.IntN(3))),
		fmt.Sprintf(`%q:[%s,%s]`, g.pick("allOf", "anyOf", "oneOf"), sub(), sub()),
		fmt.Sprintf(`%q:%s`, g.pick("not", "items", "additionalItems", "contains"), sub()),
		fmt.Sprintf(`"if":%s,"then":%s`, sub(), sub()),
		`"unevaluatedItems":` + sub(),
	}
	text := `{"title":""`
	for _, keyword := range keywords {
		if g.IntN(2) == 0 {
			text += "," + keyword
		}
	}
	return text + "}"
}

func (g generator) list(depth int) string {
	items := make([]string, g.IntN(8))
	for i := range items {
		if items[i] = g.pick(`0`, `2`, `2`, `"a"`); depth > 0 && g.IntN(3) == 0 {
			items[i] = g.list(depth - 1)
		}
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestDeferredItemsAreUnevaluatedAsThePlainValidatorFinds(t *testing.T) {
	g, passed := generator{Rand: rand.New(rand.NewPCG(3, 4))}, 0
	for i := range 600 {
		g.tuple = []string{"prefixItems", "items"}[i%2]
		passes := compared(t, fmt.Appendf(nil, `{"$schema":"https://json-schema.org/draft/%s/schema","allOf":[%s],"unevaluatedItems":%s}`,
			[]string{"2020-12", "2019-09"}[i%2], g.listSchema(1+g.IntN(3)), g.listSchema(g.IntN(3))))
		for range 5 {
			if passes(g.list(2), padding) {
				passed++
			}
		}
	}
	if passed < 300 || passed > 2700 {
		t.Errorf("%d of 3000 passed, which shows little", passed)
	}
}

func TestUnevaluatedItemsAreDecodedAFewAtATime(t *testing.T) {
	s, text := compile(t, `{"prefixItems":[true],"unevaluatedItems":{"required":["id"]}}`), []byte("["+strings.Repeat("{},", 100_000)+"{}]")
	err := s.use(t.Context(), len(text), func(m *limited) error {
		err := m.validate(text)
		if held := m.unevaluated.items; jsontree.Len(held) != 100_001 || len(held) > 100 {
			t.Errorf("the list is held as %d values", len(held))
		}
		return err
	})
	if got := fmt.Sprint(err); !strings.HasPrefix(got, "at /1: missing property 'id'") || !strings.HasSuffix(got, "and more") {
		t.Error(err)
	}
}
