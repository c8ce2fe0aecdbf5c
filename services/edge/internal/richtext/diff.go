package richtext

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// The changes that a line can have. A note is a line of a patch that is in neither text.
const same, removed, added, note = "same", "removed", "added", "note"

// File is one file's part of a difference. Header has a patch's lines before the first hunk.
type File struct {
	Before string  `json:"before,omitempty"`
	After  string  `json:"after,omitempty"`
	Header string  `json:"header,omitempty"`
	Hunks  []*Hunk `json:"hunks,omitempty"`
}

// Hunk is a run of lines.
type Hunk struct {
	Header string  `json:"header,omitempty"`
	Lines  []*Line `json:"lines,omitempty"`
}

// Line has its numbers in the texts that it is in, counting from 1.
type Line struct {
	Change string `json:"change"`
	Before int    `json:"before,omitempty"`
	After  int    `json:"after,omitempty"`
	Spans  []Span `json:"spans"`
}

// Span is a part of a line.
type Span struct {
	Text    string `json:"text"`
	Changed bool   `json:"changed,omitempty"`
}

// Diff gives every line of two texts, in one hunk. Past about 100 changes, it may mark more than has changed.
func Diff(before, after string) (*File, error) {
	a, b := splitLines(before), splitLines(after)
	switch {
	case len(before)+len(after) > MostBytes:
		return nil, ErrTooLarge
	case max(len(a), len(b)) > mostLines:
		return nil, errTooManyLines
	}
	h := &numbered{Hunk: &Hunk{}, before: 1, after: 1}
	for _, d := range lcs.DiffLines(a, b) {
		h.add(same, a[h.before-1:d.Start]...)
		h.add(removed, a[d.Start:d.End]...)
		h.add(added, b[d.ReplStart:d.ReplEnd]...)
	}
	h.add(same, a[h.before-1:]...)
	h.markWords()
	return &File{Hunks: []*Hunk{h.Hunk}}, nil
}

// splitLines keeps each line's end, so that a missing one is a change.
func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

// numbered is a hunk with the numbers of its next lines.
type numbered struct {
	*Hunk
	before, after int
}

func (h *numbered) add(change string, texts ...string) {
	for _, text := range texts {
		line := &Line{Change: change, Spans: []Span{{Text: strings.TrimSuffix(text, "\n")}}}
		if change == same || change == removed {
			line.Before, h.before = h.before, h.before+1
		}
		if change == same || change == added {
			line.After, h.after = h.after, h.after+1
		}
		h.Lines = append(h.Lines, line)
	}
}

// markWords compares each run of removed lines with the added ones beside it.
func (h *Hunk) markWords() {
	changed := map[string][]*Line{}
	for _, line := range append(slices.Clip(h.Lines), &Line{Change: same}) {
		if line.Change != same {
			changed[line.Change] = append(changed[line.Change], line)
			continue
		}
		if len(changed[removed]) > 0 && len(changed[added]) > 0 {
			compareWords(changed[removed], changed[added])
		}
		clear(changed)
	}
}

var word = regexp.MustCompile(`[\pL\pN\pM_]+|[ \t]+|(?s:.)`)

func compareWords(before, after []*Line) {
	a, b := wordsOf(before), wordsOf(after)
	gone, come := make([]bool, len(a)), make([]bool, len(b))
	for _, d := range lcs.DiffLines(a, b) {
		for i := d.Start; i < d.End; i++ {
			gone[i] = true
		}
		for i := d.ReplStart; i < d.ReplEnd; i++ {
			come[i] = true
		}
	}
	setSpans(before, a, gone)
	setSpans(after, b, come)
}

// wordsOf ends each line with the word "\n".
func wordsOf(lines []*Line) (words []string) {
	for _, line := range lines {
		words = append(words, word.FindAllString(line.Spans[0].Text+"\n", -1)...)
	}
	return words
}

// setSpans gives the lines their words back, with neighbours that are marked alike in one span.
func setSpans(lines []*Line, words []string, changed []bool) {
	i := 0
	for _, line := range lines {
		line.Spans = []Span{}
		for words[i] != "\n" {
			first := i
			for words[i] != "\n" && changed[i] == changed[first] {
				i++
			}
			line.Spans = append(line.Spans, Span{strings.Join(words[first:i], ""), changed[first]})
		}
		i++
	}
}
