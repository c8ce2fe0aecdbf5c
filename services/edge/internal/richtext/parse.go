package richtext

import (
	"strings"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/remit/remit/internal/base/fault"
)

const (
	mostTime = 2 * time.Second
	// The parser never looks at the clock while it pairs marks or fills a table, so these are counted before it starts.
	marks     = "*_[]<`"
	mostMarks = 10_000
	mostCells = 100_000
)

var (
	errTooManyMarks = fault.TooLarge("Markdown may have %d of the marks %s, and room for %d table cells, at most", mostMarks, marks, mostCells)
	errTooSlow      = fault.TooLarge("the Markdown took more than %s to read", mostTime)
)

// parse gives up at a deadline. goldmark has no way to stop, so the parts that it calls most often panic.
func parse(source []byte, deadline time.Time) (_ ast.Node, err error) {
	if err := checkCounts(string(source)); err != nil {
		return nil, err
	}
	defer func() {
		if p := recover(); p == (timeUp{}) {
			err = errTooSlow
		} else if p != nil {
			panic(p)
		}
	}()
	timed := timedReader{text.NewReader(source), deadline}
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithInlineParsers(util.Prioritized(timed, 0))))
	return markdown.Parser().Parse(timed), nil
}

func checkCounts(source string) error {
	marked, lines, columns := 0, 0, 0
	for _, mark := range marks {
		marked += strings.Count(source, string(mark))
	}
	for line := range strings.Lines(source) {
		lines, columns = lines+1, max(columns, strings.Count(line, "|"))
	}
	switch {
	case len(source) > MostBytes:
		return ErrTooLarge
	case lines > mostLines:
		return errTooManyLines
	case marked > mostMarks, lines*columns > mostCells: // a short row is filled with empty cells
		return errTooManyMarks
	}
	return nil
}

// timedReader looks at the clock for each block and, as an inline parser that matches nothing, at each mark.
type timedReader struct {
	text.Reader
	deadline time.Time
}

type timeUp struct{}

func (r timedReader) check() {
	if time.Now().After(r.deadline) {
		panic(timeUp{})
	}
}

func (r timedReader) PeekLine() ([]byte, text.Segment) {
	r.check()
	return r.Reader.PeekLine()
}

func (timedReader) Trigger() []byte { return []byte(marks) }

func (r timedReader) Parse(ast.Node, text.Reader, parser.Context) ast.Node {
	r.check()
	return nil
}
