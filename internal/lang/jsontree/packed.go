package jsontree

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A number of over parsedBytes is too slow to parse each time that it is read.
const parsedBytes = 32

// Packed is a JSON value in about four bytes for each of its parts, beside the text of its strings and numbers.
// Any part is reached without decoding the others. It is safe for concurrent use.
type Packed struct {
	Root Ref
	// cells has, for each container, a count and then that many items, or keys and values in turn, sorted by key.
	cells []Ref
	// texts has each string and number, after its length.
	texts  string
	parsed map[Ref]any
	number func(string) (any, error)
}

// Ref is one part of a Packed: its kind, and its place in cells or texts.
type Ref uint32

const (
	null Ref = iota << 29
	yes
	no
	aString
	aNumber
	aList
	anObject
	placeMask Ref = 1<<29 - 1
)

// IsList reports whether Items may be called.
func (r Ref) IsList() bool { return r&^placeMask == aList }

// IsObject reports whether Members, Key and Find may be called.
func (r Ref) IsObject() bool { return r&^placeMask == anObject }

// Items gives a list's items. Nothing may change them.
func (p *Packed) Items(list Ref) []Ref {
	at := list & placeMask
	return p.cells[at+1:][:p.cells[at]]
}

// Members counts an object's members.
func (p *Packed) Members(object Ref) int { return len(p.Items(object)) / 2 }

// Key gives an object's i'th key, in sorted order.
func (p *Packed) Key(object Ref, i int) string { return textAt(p.texts, p.Items(object)[2*i]) }

// Find gives the value of an object's member.
func (p *Packed) Find(object Ref, key string) (Ref, bool) {
	i, found := sort.Find(p.Members(object), func(i int) int { return strings.Compare(key, p.Key(object, i)) })
	if !found {
		return null, false
	}
	return p.Items(object)[2*i+1], true
}

// Scalar gives what Decode would, for a part that is no container.
func (p *Packed) Scalar(r Ref) any {
	switch r &^ placeMask {
	case yes, no:
		return r == yes
	case aString:
		return textAt(p.texts, r)
	case aNumber:
		value, ok := p.parsed[r]
		if !ok {
			value, _ = p.number(textAt(p.texts, r)) // Pack has tried it
		}
		return value
	}
	return nil
}

func textAt(texts string, r Ref) string {
	texts = texts[r&placeMask:]
	size, width := binary.Uvarint([]byte(texts[:min(len(texts), binary.MaxVarintLen32)]))
	return texts[width:][:size]
}

// Parts estimates, from above, how many keys, values and containers with contents a text has.
func Parts(text []byte) (parts int) {
	for i, c := range Unquoted(text) {
		switch {
		case c == ',' || c == ':':
			parts++
		case (c == ']' || c == '}') && i > 0 && text[i-1] != '[' && text[i-1] != '{':
			parts += 2
		}
	}
	return parts
}

// Pack reads one value, of up to 256 MiB, and refuses what Decode does. Keys must not repeat.
func (r Reader) Pack(text []byte) (*Packed, error) {
	p := packer{
		// The first cell is the count of every empty container.
		Packed: &Packed{cells: make([]Ref, 1, 1+Parts(text)), parsed: map[Ref]any{}, number: r.Number},
		in:     jsontext.NewDecoder(bytes.NewBuffer(text), r.Options...),
		text:   text,
	}
	root, err := p.value()
	if err != nil {
		return nil, err
	}
	p.Root, p.texts = root, p.written.String()
	return p.Packed, expectEnd(p.in)
}

type packer struct {
	*Packed
	in      *jsontext.Decoder
	text    []byte
	written strings.Builder
	// open has the contents of the containers that have not ended.
	open []Ref
}

func (p *packer) value() (Ref, error) {
	token, err := p.in.ReadToken()
	if err != nil {
		return null, err
	}
	switch token.Kind() {
	case '{':
		return p.container(anObject, '}')
	case '[':
		return p.container(aList, ']')
	case '"':
		return p.write(aString, token.String()), nil
	case '0':
		text := token.String()
		r := p.write(aNumber, text)
		value, err := p.number(text)
		if len(text) > parsedBytes {
			p.parsed[r] = value
		}
		return r, err
	case 't':
		return yes, nil
	case 'f':
		return no, nil
	}
	return null, nil
}

func (p *packer) write(kind Ref, text string) Ref {
	r := kind | Ref(p.written.Len())
	var size [binary.MaxVarintLen64]byte
	p.written.Write(binary.AppendUvarint(size[:0], uint64(len(text))))
	p.written.WriteString(text)
	return r
}

func (p *packer) container(kind Ref, end jsontext.Kind) (Ref, error) {
	from := len(p.open)
	for p.in.PeekKind() != end {
		if len(p.open)-from == longItems {
			p.open = slices.Grow(p.open, itemsLeft(p.text[p.in.InputOffset():]))
		}
		part, err := p.value()
		if err != nil {
			return null, err
		}
		p.open = append(p.open, part)
	}
	contents := p.open[from:]
	if _, err := p.in.ReadToken(); err != nil || len(contents) == 0 {
		return kind, err
	}
	if kind == anObject {
		sort.Sort(byKey{p.written.String(), contents})
	}
	r := kind | Ref(len(p.cells))
	p.cells, p.open = append(append(p.cells, Ref(len(contents))), contents...), p.open[:from]
	return r, nil
}

type byKey struct {
	texts string
	pairs []Ref
}

func (b byKey) Len() int { return len(b.pairs) / 2 }

func (b byKey) Less(i, j int) bool {
	return textAt(b.texts, b.pairs[2*i]) < textAt(b.texts, b.pairs[2*j])
}

func (b byKey) Swap(i, j int) {
	x, y := (*[2]Ref)(b.pairs[2*i:]), (*[2]Ref)(b.pairs[2*j:])
	*x, *y = *y, *x
}
