package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// mostPathBytes bounds the paths of a new spec's subschemas, since the compiler keeps several copies of each.
const mostPathBytes = 32 << 20

// ErrPaths refuses schemas whose paths are too long together.
var ErrPaths = fmt.Errorf("the paths of the spec's subschemas pass their limit of %d MiB in all; shorten the names above them, or move them to $defs", mostPathBytes>>20)

// Paths adds up the lengths of subschemas' JSON pointers, and of the $ids above each reference. The zero value is empty.
type Paths struct {
	bytes int
	// addresses counts the strings that are resolved against the $ids above them, each into a copy.
	addresses int
}

// Add reads a schema once, and gives ErrPaths if the total is past the limit. It leaves faulty JSON for the compiler to explain.
func (p *Paths) Add(text []byte) error {
	_ = p.add(jsontext.NewDecoder(bytes.NewBuffer(text), lenient...), 0, "", false)
	if p.bytes > mostPathBytes {
		return ErrPaths
	}
	return nil
}

// add reads the value of key, whose path is so long. Any object or boolean counts, as a $ref can make it a subschema.
// So does any value that is placed where one belongs, as the compiler notes its path before rejecting it.
func (p *Paths) add(d *jsontext.Decoder, length int, key string, placed bool) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if placed || kind == '{' || kind == 't' || kind == 'f' {
		p.bytes += length
	}
	switch kind {
	case '[':
		for i := 0; err == nil && d.PeekKind() != ']'; i++ {
			err = p.add(d, length+1+len(strconv.Itoa(i)), "", slices.Contains(listedKeywords, key))
		}
	case '{':
		err = p.addMembers(d, length, slices.Contains(namedKeywords, key))
	default:
		return nil
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

func (p *Paths) addMembers(d *jsontext.Decoder, length int, placed bool) error {
	before, id := p.addresses, 0
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		name, from := token.String(), d.InputOffset()
		isText, escaped := d.PeekKind() == '"', len(name)+strings.Count(name, "~")+strings.Count(name, "/")
		if err := p.add(d, length+1+escaped, name, placed || slices.Contains(loneKeywords, name)); err != nil {
			return err
		}
		switch {
		case isText && (name == "$id" || name == "id"):
			p.addresses, id = p.addresses+1, max(id, int(d.InputOffset()-from))
		case isText && isReference(name):
			p.addresses++
		}
	}
	p.bytes += id * (p.addresses - before)
	return nil
}
