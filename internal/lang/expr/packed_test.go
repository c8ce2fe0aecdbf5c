package expr

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/remit/remit/internal/lang/jsontree"
)

func TestAPackedValueGivesWhatADecodedOneDoes(t *testing.T) {
	text := []byte(`{"z": {}, "e": [ ], "é\n": "a\"\u00e9", "": null, "t": true, "f": false, "s": ["b", "a", "b", "` + strings.Repeat("x", 300) + `"],
		"n": [3, 1.10, 2e0, -0, 18446744073709551615, 1234567890123456789012345678901234567890], "l": [[1], [2, [3]], []],
		"o": [{"b": 1, "a": {"c": [1.0]}}, {"a": {"c": [1]}, "b": 1.0}, {"a": 2, "b": 1}, {"a": 2, "c": 1}]}`)
	loose, err := Decode(text)
	if err != nil {
		t.Fatal(err)
	}
	packed, err := reader.Pack(text)
	if err != nil {
		t.Fatal(err)
	}
	parts := []string{"v", "v.z", "v.e", "v.s", "v.n", "v.l", "v.o", "v.o[0]", "v.n[1]", "v.n[5]", "v.t", "v.f", "v['']", `v['é\n']`}
	for _, form := range []string{
		"@", "size(@)", "@.map(x, x)", "@.map(x, @[x])", "@[0]", "@[9]", "@[?1]", "@.a", "@.?a", "has(@.a)", "@['b']", "@[true]", "@[1.0]", "@[1u]",
		"'a' in @", "1 in @", "@ in v.o", "@ == @", "@ == {}", "[] == @", "{'b': 1, 'a': {'c': [1]}} == @", "v.o.map(x, x == @)",
		"@ + @", "(@ + [1])[0]", "[@, {'k': @}]", "@.sort()", "@.distinct()", "@.flatten()", "@.reverse()", "@.slice(0, 1)", "@.join('-')",
		"(@ + @).join()", "@.sum()", "@.sortBy(x, x.b)", "@.first()", "'%s'.format([@])", "'%s'.format(@)", "string(@)", "type(@) == map", "type(@) == list",
		"optional.ofNonZeroValue(@)", "@ < @", "@.exists(x, x == 'a')", "(true ? @ : @).b", "{@: 1}", "{@: 1}.size()", "{'a': 1}[@]",
	} {
		for _, part := range parts {
			p, err := Compile(strings.ReplaceAll(form, "@", part), "v")
			if err != nil {
				t.Fatal(err)
			}
			want, wantErr := p.JSON(Vars{"v": loose})
			got, gotErr := p.JSON(Vars{"v": packed})
			if string(got) != string(want) || (gotErr == nil) != (wantErr == nil) {
				t.Errorf("%s gives %s, %v; want %s, %v", p, got, gotErr, want, wantErr)
			}
		}
	}
	if got, want := weigh(adapter{}.NativeToValue(packed), unaffordable), weigh(adapter{}.NativeToValue(loose), unaffordable); got != want {
		t.Errorf("it weighs %d, want %d", got, want)
	}
	for _, bad := range []string{`[1e999]`, `{"a":1,"a":2}`, `[1,`, `{"a"}`, `[] 1`, `["` + "\xff" + `"]`} {
		_, want := Decode([]byte(bad))
		if _, got := reader.Pack([]byte(bad)); got == nil || got.Error() != want.Error() {
			t.Errorf("%s: %v, want %v", bad, got, want)
		}
	}
}

func TestAVariableOfManyPartsHoldsAFewTimesItsText(t *testing.T) {
	held := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, shape := range []string{`[{},{},]`, `[0,0,]`, `[#.5,]`, `[{"a":#},]`, `[[[[#]]],]`, `{"#":{},}`} {
		text := []byte(shape[:1])
		for i := range 70_000 {
			text = append(text, strings.ReplaceAll(shape[1:len(shape)-1], "#", fmt.Sprint(i))...)
		}
		text[len(text)-1] = shape[len(shape)-1]
		before := held()
		value, err := Variable(text)
		_, packed := value.(*jsontree.Packed)
		if size := held() - before; err != nil || !packed || size > 4*len(text) || size > 3*VariableBytes(text)/2 {
			t.Errorf("%s: %d bytes hold %d, counted as %d; %v", shape, len(text), size, VariableBytes(text), err)
		}
		runtime.KeepAlive(text)
		runtime.KeepAlive(value)
	}
}
