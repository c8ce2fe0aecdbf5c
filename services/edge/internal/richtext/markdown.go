package richtext

import (
	"bufio"
	"cmp"
	"html"
	"strings"
	"time"

	"github.com/yuin/goldmark/ast"
	table "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/remit/remit/internal/base/fault"
)

// These bound the tree, which repeats a link's address wherever its label is used.
const (
	mostDepth     = 32
	mostTreeBytes = 4 * MostBytes
)

var errTreeTooLarge = fault.TooLarge("Markdown may nest %d deep, and come to %d KiB with its links, at most", mostDepth, mostTreeBytes>>10)

// Node is a block or an inline.
type Node struct {
	Type     string  `json:"type"`
	Text     string  `json:"text,omitempty"`
	Level    int     `json:"level,omitempty"`
	Ordered  bool    `json:"ordered,omitempty"`
	Start    int     `json:"start,omitempty"`
	Language string  `json:"language,omitempty"`
	Header   bool    `json:"header,omitempty"`
	Align    string  `json:"align,omitempty"`
	URL      string  `json:"url,omitempty"`
	Title    string  `json:"title,omitempty"`
	Children []*Node `json:"children,omitempty"`
}

// Markdown reads CommonMark with tables. HTML stays text, and so do the definitions of links.
func Markdown(source string) ([]*Node, error) {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\uFEFF"))
	b := &builder{source: []byte(source)}
	document, err := parse(b.source, time.Now().Add(mostTime))
	if err != nil {
		return nil, err
	}
	nodes := b.children(document, 1)
	if b.tooLarge {
		return nil, errTreeTooLarge
	}
	return nodes, nil
}

type builder struct {
	source   []byte
	bytes    int
	tooLarge bool
}

func (b *builder) children(parent ast.Node, depth int) (nodes []*Node) {
	for child := parent.FirstChild(); child != nil && !b.tooLarge; child = child.NextSibling() {
		if child.Kind() == ast.KindTextBlock { // a tight list's item has no paragraph
			nodes = append(nodes, b.children(child, depth)...)
			continue
		}
		node := b.node(child)
		b.bytes += len(node.Text) + len(node.URL) + len(node.Title)
		if b.tooLarge = depth > mostDepth || b.bytes > mostTreeBytes; node.Type != "code" && node.Children == nil {
			node.Children = b.children(child, depth+1)
		}
		nodes = append(nodes, node)
		if t, ok := child.(*ast.Text); ok && t.HardLineBreak() {
			nodes = append(nodes, &Node{Type: "break"})
		}
	}
	return nodes
}

func (b *builder) node(n ast.Node) *Node {
	switch n := n.(type) {
	case *ast.Heading:
		return &Node{Type: "heading", Level: n.Level}
	case *ast.Blockquote:
		return &Node{Type: "quote"}
	case *ast.List:
		return &Node{Type: "list", Ordered: n.IsOrdered(), Start: n.Start}
	case *ast.ListItem:
		return &Node{Type: "item"}
	case *ast.ThematicBreak:
		return &Node{Type: "rule"}
	case *ast.CodeBlock:
		return &Node{Type: "code_block", Text: string(n.Lines().Value(b.source))}
	case *ast.FencedCodeBlock:
		return &Node{Type: "code_block", Text: string(n.Lines().Value(b.source)), Language: unescape(n.Language(b.source))}
	case *ast.HTMLBlock:
		raw := string(n.Lines().Value(b.source))
		if n.HasClosure() {
			raw += string(n.ClosureLine.Value(b.source))
		}
		return &Node{Type: "paragraph", Children: plain(strings.TrimRight(raw, "\n"))}
	case *ast.LinkReferenceDefinition: // a reviewer must see even one that nothing uses
		return &Node{Type: "paragraph", Children: plain(strings.TrimSpace("[" + string(n.Label) + "]: " + string(n.Destination) + " " + string(n.Title)))}
	case *table.Table:
		return &Node{Type: "table"}
	case *table.TableHeader, *table.TableRow:
		return &Node{Type: "row", Header: n.Kind() == table.KindTableHeader}
	case *table.TableCell:
		return &Node{Type: "cell", Align: strings.TrimPrefix(n.Alignment.String(), "none")}
	case *ast.Paragraph:
		return &Node{Type: "paragraph"}
	}
	return b.inline(n)
}

func (b *builder) inline(n ast.Node) *Node {
	switch n := n.(type) {
	case *ast.Text:
		node := &Node{Type: "text", Text: unescape(n.Value(b.source))}
		if n.SoftLineBreak() && !n.HardLineBreak() {
			node.Text += "\n"
		}
		return node
	case *ast.Emphasis:
		return &Node{Type: [...]string{1: "emphasis", 2: "strong"}[n.Level]}
	case *ast.CodeSpan:
		var code []byte
		for part := n.FirstChild(); part != nil; part = part.NextSibling() {
			code = append(code, part.(*ast.Text).Value(b.source)...)
		}
		return &Node{Type: "code", Text: strings.ReplaceAll(string(code), "\n", " ")}
	case *ast.Link:
		return &Node{Type: "link", URL: unescape(n.Destination), Title: unescape(n.Title)}
	case *ast.Image:
		return &Node{Type: "image", URL: unescape(n.Destination), Title: unescape(n.Title)}
	case *ast.AutoLink:
		return &Node{Type: "link", URL: string(n.URL(b.source)), Children: plain(string(n.Label(b.source)))}
	case *ast.RawHTML:
		return &Node{Type: "text", Text: string(n.Segments.Value(b.source))}
	}
	return &Node{Type: "text"}
}

func plain(text string) []*Node { return []*Node{{Type: "text", Text: text}} }

// unescape resolves backslashes and character references, which goldmark does only as it writes HTML.
func unescape(source []byte) string {
	var escaped strings.Builder
	w := bufio.NewWriterSize(&escaped, cmp.Or(len(source), 1))
	goldhtml.DefaultWriter.Write(w, source)
	_ = w.Flush() // to memory
	return html.UnescapeString(escaped.String())
}
