// Package richtext turns Markdown, two texts and patches into trees, from which a page builds its own nodes.
// Nothing here gives markup. Each function refuses what would take it long.
package richtext

import "github.com/remit/remit/internal/base/fault"

const (
	// MostBytes bounds a request's texts, together.
	MostBytes = 256 << 10
	// mostLines bounds the lines of one text.
	mostLines = 10_000
)

// ErrTooLarge refuses texts past MostBytes.
var ErrTooLarge = fault.TooLarge("the text may be %d KiB at most", MostBytes>>10)

var errTooManyLines = fault.TooLarge("the text may have %d lines at most", mostLines)
