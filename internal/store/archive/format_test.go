package archive

import (
	"encoding/json"
	"flag"
	"os"
	"testing"
)

var record = flag.Bool("record", false, "write the fixture again; a released one never changes")

// The fixture has a segment, tails, erased payloads, two trims' indexes and a pack of stored payloads.
func TestTheFirstFormatOpens(t *testing.T) {
	const dir, trimFile, end = "testdata/format1", "testdata/format1.trim.json", 1030
	ctx, g := t.Context(), &gateway{erased: []uint64{3, 1026}}
	a := Over(Folder(dir))
	g.store.add(5, 7)
	all := history("one", end)
	if *record {
		check(t, os.RemoveAll(dir))
		check(t, a.Append(ctx, 1, 1027, within(all, 0, 1027)))
		check(t, a.Append(ctx, 1028, end, within(all, 1027, end)))
		check(t, a.Erase(ctx, g.erased, g.hide))
		must(a.CopyPayloads(ctx, &g.store, 0, 7))
		check(t, os.WriteFile(trimFile, must(json.Marshal(must(a.Index(ctx, must(a.Index(ctx, nil, 1000)), 1027)))), 0o600))
	}
	check(t, json.Unmarshal(must(os.ReadFile(trimFile)), &g.trim))
	want := must(collect(hidden(listed(all), g.hide)))
	expect(t, a.Messages(ctx, 0, must(a.End(ctx))), want)
	expect(t, a.Subject(ctx, g.trim, "ledger.*.run.1", 0), ofSubject(within(want, 0, 1027), "ledger.acme.run.1"))
	expect(t, a.Payloads(ctx), g.store.held)
	if marks := must(a.numbers(ctx, marksPrefix)); len(marks) != 2 {
		t.Errorf("the erased spans are %v", marks)
	}
}
