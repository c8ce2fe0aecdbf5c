// Package jsontree decodes JSON to maps and slices. Those take up to forty times the bytes of their
// text, so it shares or puts off the small values of a large one, or packs it whole.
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
	// deferredBytes is the most that one Deferred stands for.
	deferredBytes = 4 << 10
	// A list that reaches longItems is counted, and grows once.
	longItems = 4096
)

// Deferred stands in a list for some items in a row, which have been checked and are left for its reader to decode.
type Deferred struct {
	Items int
	text  []byte
}

// List gives the items as a JSON list.
func (d *Deferred) List() []byte { return slices.Concat([]byte("["), d.text, []byte("]")) }

// Len counts a list's items, with those that are Deferred.
func Len(list []any) int {
	items := len(list)
	for _, item := range list {
		if run, ok := item.(*Deferred); ok {
			items += run.Items - 1
		}
	}
	return items
}

// Reader says how to decode.
type Reader struct {
	// Number gives a number's value.
	Number func(text string) (any, error)
	// Defer allows Deferred items in a large text, past the first Eager of each list.
	Defer bool
	Eager int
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
	value, err := d.value()
	if err != nil {
		return nil, err
	}
	return value, expectEnd(d.in)
}

func expectEnd(in *jsontext.Decoder) error {
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the JSON value")
	}
	return nil
}

type decoder struct {
	Reader
	in     *jsontext.Decoder
	text   []byte
	shared map[string]any
}

func (d *decoder) value() (any, error) {
	start := d.in.InputOffset()
	value, err := d.fresh()
	if err != nil || d.shared == nil {
		return value, err
	}
	if text := d.since(start); len(text) <= sharedBytes {
		if same, ok := d.shared[string(text)]; ok {
			return same, nil
		}
		if len(d.shared) < mostShared {
			d.shared[string(text)] = value
		}
	}
	return value, nil
}

// since gives the values that have been read since an offset.
func (d *decoder) since(start int64) []byte {
	return bytes.TrimLeft(d.text[start:d.in.InputOffset()], ",: \t\r\n")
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
		if members[key], err = d.value(); err != nil {
			return nil, err
		}
	}
	_, err := d.in.ReadToken()
	return members, err
}

func (d *decoder) list() (any, error) {
	list := []any{}
	deferring := d.Defer && len(d.text) > largeBytes
	var run *Deferred // the last of list, if that is one
	var runStart int64
	for d.in.PeekKind() != ']' {
		if len(list) == longItems && !deferring {
			list = slices.Grow(list, itemsLeft(d.text[d.in.InputOffset():]))
		}
		start := d.in.InputOffset()
		item, err := d.value()
		switch end := d.in.InputOffset(); {
		case err != nil:
			return nil, err
		case !deferring || len(list) < d.Eager || end-start > deferredBytes:
			list, run = append(list, item), nil
		case run != nil && end-runStart <= deferredBytes:
			run.Items, run.text = run.Items+1, d.since(runStart)
		default:
			run, runStart = &Deferred{1, d.since(start)}, start
			list = append(list, run)
		}
	}
	_, err := d.in.ReadToken()
	return list, err
}

// itemsLeft counts the commas of a list, from after one of its items.
func itemsLeft(text []byte) (items int) {
	depth := 0
	for _, c := range Unquoted(text) {
		switch {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			items++
		}
		if depth < 0 {
			break
		}
	}
	return min(items, len(text)/2)
}
