// Package jsontree decodes JSON to maps and slices. Those take up to forty times the bytes of their
// text, so it shares or puts off the small values of a large one.
package jsontree

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// In a text of over largeBytes, equal values of up to sharedBytes are one value. It remembers the first mostShared.
	largeBytes, sharedBytes, mostShared = 64 << 10, 32, 4096
	// Past its first eagerItems, a list's containers of up to deferredBytes may be Deferred.
	eagerItems, deferredBytes = 16, 4 << 10
	// A list that reaches longItems is counted, and grows once.
	longItems = 4096
)

// Deferred is the text of a list's item, which has been checked and is left for its reader to decode.
type Deferred string

// Reader says how to decode.
type Reader struct {
	// Number gives a number's value.
	Number func(text string) (any, error)
	// Defer allows Deferred items in a large text.
	Defer bool
	// Unshared gives a tree that may be changed.
	Unshared bool
	Options  []jsontext.Options
}

// Decode reads one value.
func (r Reader) Decode(text []byte) (any, error) {
	d := decoder{Reader: r, in: jsontext.NewDecoder(bytes.NewBuffer(text), r.Options...), text: text}
	if len(text) > largeBytes && !r.Unshared {
		d.shared = map[string]any{}
	}
	value, err := d.value(false)
	if err != nil {
		return nil, err
	}
	if _, err := d.in.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON value")
	}
	return value, nil
}

type decoder struct {
	Reader
	in     *jsontext.Decoder
	text   []byte
	shared map[string]any
}

func (d *decoder) value(mayDefer bool) (any, error) {
	start := d.in.InputOffset()
	value, err := d.fresh()
	if err != nil || d.shared == nil {
		return value, err
	}
	text := bytes.TrimLeft(d.text[start:d.in.InputOffset()], ",: \t\r\n")
	if len(text) <= sharedBytes {
		if same, ok := d.shared[string(text)]; ok {
			return same, nil
		}
		if len(d.shared) < mostShared {
			d.shared[string(text)] = value
			return value, nil
		}
	}
	if mayDefer && len(text) <= deferredBytes && (text[0] == '{' || text[0] == '[') {
		return Deferred(text), nil
	}
	return value, nil
}

func (d *decoder) fresh() (any, error) {
	token, err := d.in.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return d.object()
	case '[':
		return d.list()
	case '"':
		return token.String(), nil
	case '0':
		return d.Number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func (d *decoder) object() (any, error) {
	members := map[string]any{}
	for d.in.PeekKind() != '}' {
		token, err := d.in.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		if members[key], err = d.value(false); err != nil {
			return nil, err
		}
	}
	_, err := d.in.ReadToken()
	return members, err
}

func (d *decoder) list() (any, error) {
	list := []any{}
	for d.in.PeekKind() != ']' {
		if len(list) == longItems {
			list = slices.Grow(list, itemsLeft(d.text[d.in.InputOffset():]))
		}
		item, err := d.value(d.Defer && len(list) >= eagerItems)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := d.in.ReadToken()
	return list, err
}

// itemsLeft counts the commas of a list, from after one of its items.
func itemsLeft(text []byte) (items int) {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth >= 0; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			items++
		}
	}
	return min(items, len(text)/2)
}
