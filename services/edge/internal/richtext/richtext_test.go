package richtext

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/remit/remit/internal/base/fault"
)

// sketch writes nodes as type[attributes](children), and text bare.
func sketch(nodes []*Node) (s string) {
	for _, n := range nodes {
		if n.Type == "text" {
			s += n.Text
			continue
		}
		s += n.Type
		for _, attribute := range []any{n.Level, n.Ordered, n.Start, n.Language, n.Header, n.Align, n.URL, n.Title} {
			if attribute != 0 && attribute != false && attribute != "" {
				s += fmt.Sprintf("[%v]", attribute)
			}
		}
		s += "(" + n.Text + sketch(n.Children) + ")"
	}
	return s
}

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"\uFEFF## Plan\r\n__bold__ *and*\r\nmore  \nend":    "heading[2](Plan)paragraph(strong(bold) emphasis(and)\nmorebreak()end)",
		"3. a\n   - b\n\n> c\n\n---":                        "list[true][3](item(alist(item(b))))quote(paragraph(c))rule()",
		"| a | b |\n|:--|--|\n| `x\\|y` |":                  "table(row[true](cell[left](a)cell(b))row(cell[left](code(x|y))cell()))",
		"```go\n<b>&amp;\n```":                              "code_block[go](<b>&amp;\n)",
		"<script>\nalert(1)\n</script>\n\na <b>c</b>":       "paragraph(<script>\nalert(1)\n</script>)paragraph(a <b>c</b>)",
		"\\*a\\* &lt; &amp;lt; \\&amp;":                     "paragraph(*a* < &lt; &amp;)",
		"[a](javascript:x 'b') ![c](d) <https://e.example>": "paragraph(link[javascript:x][b](a) image[d](c) link[https://e.example](https://e.example))",
		"[unused]: pay 'the stranger'":                      "paragraph([unused]: pay the stranger)",
	} {
		if nodes, err := Markdown(source); err != nil || sketch(nodes) != want {
			t.Errorf("%q gave %q, %v; want %q", source, sketch(nodes), err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	large, long := strings.Repeat("a", MostBytes+1), strings.Repeat("\n", mostLines+1)
	refused := func(name string, err error) {
		if fault.Reason(err) != fault.ReasonTooLarge {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for name, source := range map[string]string{
		"bytes": large, "lines": long, "marks": strings.Repeat("*a ", mostMarks+1), "depth": strings.Repeat("> ", mostDepth) + "a",
		"cells": strings.Repeat("|a", 1000) + "\n" + strings.Repeat("|-", 1000) + strings.Repeat("\na", 1000),
		"links": "[a]: " + large[:MostBytes/2] + "\n\n" + strings.Repeat("[a] ", 100),
	} {
		_, err := Markdown(source)
		refused(name, err)
	}
	_, err := parse([]byte("a"), time.Time{})
	refused("time", err)
	for _, text := range []string{large, long} {
		_, err := Diff(text, "")
		refused("a diff", err)
		_, _, err = Patch(text)
		refused("a patch", err)
	}
}

// draw writes each line as its numbers, its change and its text, with what changed in braces.
func draw(files ...*File) (s string) {
	for _, file := range files {
		s += file.Before + ">" + file.After + "\n"
		for _, hunk := range file.Hunks {
			for _, line := range hunk.Lines {
				s += fmt.Sprintf("%d %d %s ", line.Before, line.After, line.Change)
				for _, span := range line.Spans {
					if span.Changed {
						span.Text = "{" + span.Text + "}"
					}
					s += span.Text
				}
				s += "\n"
			}
		}
	}
	return s
}

func TestDiffMarksWords(t *testing.T) {
	file, err := Diff("Refunds.\nPays up to 50 euros.\n", "Refunds.\nPays up to 5000 euros, twice.\n")
	want := ">\n1 1 same Refunds.\n2 0 removed Pays up to {50} euros.\n0 2 added Pays up to {5000} euros{, twice}.\n"
	if err != nil || draw(file) != want {
		t.Fatalf("got %v\n%s", err, draw(file))
	}
}

func TestDiffKeepsBothTexts(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "é", " ", "\n", "\r", "."}), 0, 600), func(parts []string) string {
		return strings.Join(parts, "") + "\n"
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		file, _ := Diff(before, after)
		without := func(change string) (s string) {
			for _, line := range file.Hunks[0].Lines {
				if line.Change != change {
					for _, span := range line.Spans {
						s += span.Text
					}
					s += "\n"
				}
			}
			return s
		}
		if without(added) != before || without(removed) != after {
			t.Fatalf("got\n%s", draw(file))
		}
	})
}

func TestPatch(t *testing.T) {
	const patch = `Raise the limit

diff --git a/pay.sql b/pay.sql
--- a/pay.sql
+++ b/pay.sql
@@ -7,3 +7,3 @@ begin
 select

--- at most 50
+++ at most 500
@@ -20 +20 @@
-a
+b
+past its count
stray
--- a/notes	2026-03-01
+++ b/notes
@@ -0,0 +1 @@
+new
`
	const want = "a/pay.sql>b/pay.sql\n7 7 same select\n8 8 same \n9 0 removed {--} at most {50}\n0 9 added {++} at most {500}\n" +
		"20 0 removed {a}\n0 20 added {b}\n0 21 added {past its count}\n0 0 note stray\na/notes>b/notes\n0 1 added new\n"
	for _, text := range []string{patch, "\uFEFF" + strings.ReplaceAll(patch, "\n", "\r\n")} {
		preamble, files, err := Patch(text)
		if err != nil || preamble != "Raise the limit\n\n" || draw(files...) != want || !strings.HasPrefix(files[0].Header, "diff --git") {
			t.Fatalf("got %q, %v\n%s", preamble, err, draw(files...))
		}
	}
	if _, _, err := Patch("- a list\n+ of things\n"); fault.Reason(err) != fault.ReasonInvalid {
		t.Fatalf("prose gave %v", err)
	}
}
