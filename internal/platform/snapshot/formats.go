package snapshot

import (
	"fmt"
	"maps"
	"slices"
)

// journalName stands for which commits a snapshot keeps, and for the layout of its file.
const journalName = "journal"

// formats has a number for the journal and for each summary, which is 0 if it is not listed. A release uses another's snapshots
// if all of its process's numbers are the same. So one goes up when the type that is saved changes, or the
// same commits give another state or other files. TestFormats fails if one did not.
var formats = map[string]int{
	journalName: 2,

	"labels": 1, "erasures": 1, "witness": 1, // every service but the edge
	"namespaces": 1,                           // authority
	"reputation": 1,                           // bidding
	"channels":   1, "enforce": 1, "vouch": 1, // execution
	"runs": 2, "search": 1, "tree": 1, // monitoring
}

// formats names those of the store's views.
func (s *Store) formats() string {
	text := fmt.Sprint(journalName, "=", formats[journalName])
	for _, name := range slices.Sorted(maps.Keys(s.summaries)) {
		text += fmt.Sprint(" ", name, "=", formats[name])
	}
	return text
}
