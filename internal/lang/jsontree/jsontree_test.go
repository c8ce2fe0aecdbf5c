package jsontree

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestALongListOfSmallValuesHoldsLittleMemory(t *testing.T) {
	const items = 100_000
	held := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, c := range []struct {
		item      func(int) string
		deferring bool
		most      int
	}{
		{func(int) string { return `{}` }, false, 20},
		{func(i int) string { return fmt.Sprintf(`{"a":[%d]}`, i%10) }, false, 20},
		{func(i int) string { return fmt.Sprintf(`{"a":%d}`, i) }, true, 2},
	} {
		var list strings.Builder
		for i := range items {
			list.WriteString(c.item(i) + ",")
		}
		text := []byte("[" + list.String() + `"],\""]`)
		before := held()
		value, err := Reader{Number: func(text string) (any, error) { return text, nil }, Defer: c.deferring}.Decode(text)
		each := (held() - before) / items
		if got, _ := value.([]any); Len(got) != items+1 || !c.deferring && got[items] != `],"` || each > c.most {
			t.Errorf("%s: %d items of %d bytes each, %v", c.item(0), len(got), each, err)
		}
		runtime.KeepAlive(text)
	}
}
