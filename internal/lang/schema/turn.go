package schema

import (
	"bytes"
	"context"

	"github.com/remit/remit/internal/base/turns"
)

// freeWork is about the most that the compiler does in ten milliseconds.
const freeWork = 4 << 20

// compiling has namespaces take turns at costly schemas, in the whole process. One that has a turn waits for nothing else.
var compiling = turns.Gate{Each: 1, All: 2}

type namespaceKey struct{}

// For gives a context whose costly schemas are compiled in a namespace's turn. Checks need it too, as they may compile another copy.
func For(ctx context.Context, namespace string) context.Context {
	return context.WithValue(ctx, namespaceKey{}, namespace)
}

// costly assumes the worst: for each subschema, the compiler may scan all the others, and copy a place as long as the text.
func costly(text []byte) bool {
	subschemas := 0
	for _, start := range []string{"{", "true", "false"} {
		subschemas += bytes.Count(text, []byte(start))
	}
	return subschemas*len(text) > freeWork
}
