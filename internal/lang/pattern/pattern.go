// Package pattern matches the regular expressions that users write, in RE2's syntax.
//
// Package regexp can neither say what a match cost nor stop one, and a few bytes of pattern can
// compile to megabytes. Here a pattern is measured first, compiled only when it is used, and pays as it runs.
package pattern

import (
	"fmt"
	"regexp/syntax"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// MostSize bounds the distinct patterns of a new spec, and those that one check or expression uses.
	MostSize = 500_000
	// The cache takes about 50 MiB at most.
	cached, cachedSize = 1024, 1024
	// rangesPerUnit is how many ranges of a character class take the memory of one instruction.
	rangesPerUnit = 4
)

// ErrSize refuses patterns that are past MostSize together.
var ErrSize = fmt.Errorf("the patterns pass their size limit of %d, in which x{1000} counts as 1,000 of x", MostSize)

// Only the cache holds programs, as plans and schemas that keep their patterns may be many.
var (
	patterns, _ = lru.New[string, *Pattern](cached)
	programs, _ = lru.New[string, *syntax.Prog](cached)
)

// Pattern is a valid regular expression.
type Pattern struct {
	source string
	size   int
}

// Parse checks and measures a pattern, in time that does not depend on its counts of repeats.
func Parse(source string) (*Pattern, error) {
	if p, ok := patterns.Get(source); ok {
		return p, nil
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	instructions, ranges := measure(tree)
	p := &Pattern{source: source, size: max(len(source), instructions+ranges/rangesPerUnit)}
	if len(source) <= cachedSize {
		p.source = strings.Clone(source) // it may be part of a large text
		patterns.Add(p.source, p)
	}
	return p, nil
}

func (p *Pattern) program() (*syntax.Prog, error) {
	if program, ok := programs.Get(p.source); ok {
		return program, nil
	}
	tree, err := syntax.Parse(p.source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err == nil && p.size <= cachedSize {
		programs.Add(p.source, program)
	}
	return program, err
}

// measure counts a class's ranges once, as its repeats share them.
func measure(re *syntax.Regexp) (instructions, ranges int) {
	for _, sub := range re.Sub {
		i, r := measure(sub)
		instructions, ranges = instructions+i, ranges+r
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune), 0
	case syntax.OpCharClass:
		return 1, len(re.Rune) / 2
	case syntax.OpConcat:
		return instructions, ranges
	case syntax.OpRepeat:
		return instructions*max(re.Min, re.Max, 1) + max(re.Max-re.Min, 1), ranges
	default:
		return instructions + len(re.Sub) + 1, ranges
	}
}

// Tally adds up the sizes of distinct patterns. The zero value is empty, and nil has no limit.
type Tally struct {
	seen map[string]bool
	size int
}

// Add gives ErrSize once the patterns are past MostSize.
func (t *Tally) Add(more ...*Pattern) error {
	if t == nil {
		return nil
	}
	for _, p := range more {
		if t.seen == nil {
			t.seen = map[string]bool{}
		}
		if !t.seen[p.source] {
			t.seen[p.source], t.size = true, t.size+p.size
		}
		if t.size > MostSize {
			return ErrSize
		}
	}
	return nil
}
