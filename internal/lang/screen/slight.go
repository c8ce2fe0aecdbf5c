package screen

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/gen/meshv1"
)

// slightWork bounds the product of a schema's and an output's bytes. With no reference, each part of one meets each part of the other at most once.
const slightWork = 128 << 10

// costly has the keywords whose work that product does not bound, and any escape, which could spell one.
var costly = []string{"$", `\`, "pattern", "format", "uniqueItems", "unevaluated"}

// Slight reports whether a request has its output with it, and is sure to take too little work to need a turn.
func Slight(request *meshv1.ScreenRequest) bool {
	schema, output := request.GetTask().GetOutputSchema().GetText(), request.GetOutput().GetData()
	return len(request.GetTask().GetChecks())+len(request.GetVerification().GetRules()) == 0 &&
		len(output) > 0 && len(schema) <= slightWork/max(len(output), 256) &&
		!slices.ContainsFunc(costly, func(word string) bool { return strings.Contains(schema, word) })
}
