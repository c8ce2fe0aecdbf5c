package richtext

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/base/fault"
)

var hunkHeader = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@`)

// Patch reads a unified patch. Unlike a parser for applying one, it drops no line, and takes a hunk
// whose counts are wrong, as a model's often are: a reviewer must see all that is there.
func Patch(patch string) (preamble string, files []*File, err error) {
	lines := splitLines(strings.TrimPrefix(patch, "\uFEFF"))
	switch {
	case len(patch) > MostBytes:
		return "", nil, ErrTooLarge
	case len(lines) > mostLines:
		return "", nil, errTooManyLines
	}
	// With CRLF throughout, it is how the patch was saved. Otherwise it is part of the change.
	if strings.Count(patch, "\r\n") == strings.Count(patch, "\n") {
		lines = splitLines(strings.ReplaceAll(strings.Join(lines, ""), "\r\n", "\n"))
	}
	p := &patchReader{}
	for i, line := range lines {
		p.read(line, lines[i+1:])
	}
	p.endFile()
	if !p.isPatch {
		return "", nil, fault.Invalid("text", "is not a unified patch: it has no line such as @@ -1,3 +1,4 @@")
	}
	return p.preamble, p.files, nil
}

type patchReader struct {
	preamble string
	files    []*File
	isPatch  bool

	// header collects the lines before a file's first hunk, or before the first file.
	header strings.Builder
	file   *File
	hunk   *numbered
	// The hunk's header says that it ends before these lines.
	beforeEnd, afterEnd int
}

func (p *patchReader) read(line string, rest []string) {
	switch numbers := hunkHeader.FindStringSubmatch(line); {
	case numbers != nil:
		p.startHunk(line, numbers)
	case strings.HasPrefix(line, "diff "), p.startsFile(line, rest):
		p.startFile()
		p.addHeader(line)
	case p.hunk == nil:
		p.addHeader(line)
	case line[0] == '-':
		p.hunk.add(removed, line[1:])
	case line[0] == '+':
		p.hunk.add(added, line[1:])
	case line[0] == ' ', line == "\n" && p.inHunk(): // editors strip the space
		p.hunk.add(same, line[1:])
	default:
		p.hunk.add(note, line)
	}
}

func (p *patchReader) inHunk() bool {
	return p.hunk != nil && (p.hunk.before < p.beforeEnd || p.hunk.after < p.afterEnd)
}

// startsFile tells the names of a file from a removed line that begins with "-- ".
func (p *patchReader) startsFile(line string, rest []string) bool {
	names := strings.HasPrefix(line, "--- ") && len(rest) > 1 && strings.HasPrefix(rest[0], "+++ ") && hunkHeader.MatchString(rest[1])
	endsHunk := p.hunk != nil && p.hunk.before+1 == p.beforeEnd && p.hunk.after+1 == p.afterEnd
	return names && (p.file == nil || p.hunk != nil && !endsHunk)
}

func (p *patchReader) addHeader(line string) {
	p.header.WriteString(line)
	name, _, _ := strings.Cut(strings.TrimSpace(line[min(len("---"), len(line)):]), "\t")
	switch {
	case p.file == nil:
	case strings.HasPrefix(line, "--- "):
		p.file.Before = name
	case strings.HasPrefix(line, "+++ "):
		p.file.After = name
	}
}

func (p *patchReader) startFile() {
	p.endFile()
	p.file, p.hunk = &File{}, nil
	p.files = append(p.files, p.file)
}

func (p *patchReader) endFile() {
	defer p.header.Reset()
	if p.file == nil {
		p.preamble = p.header.String()
		return
	}
	p.file.Header = p.header.String()
	for _, hunk := range p.file.Hunks {
		hunk.markWords()
	}
}

func (p *patchReader) startHunk(line string, numbers []string) {
	if p.file == nil {
		p.startFile()
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(cmp.Or(numbers[i], "1")) // the pattern has checked it
		return n
	}
	p.hunk = &numbered{&Hunk{Header: strings.TrimSuffix(line, "\n")}, number(1), number(3)}
	p.beforeEnd, p.afterEnd, p.isPatch = number(1)+number(2), number(3)+number(4), true
	p.file.Hunks = append(p.file.Hunks, p.hunk.Hunk)
}
