package schema

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
)

// filler copies JSON, and adds defaults on the way.
type filler struct {
	*limited
	out []byte
	// adding holds the properties whose defaults are being written, so that a recursive schema ends.
	adding map[*jsonschema.Schema]bool
}

func (f *filler) value(in *jsontext.Decoder, schemas []*jsonschema.Schema, depth int) error {
	kind := in.PeekKind()
	if len(schemas) == 0 || kind != '{' && kind != '[' {
		raw, err := in.ReadValue()
		if f.out = append(f.out, raw...); err != nil {
			return err
		}
		return f.checkLimits(depth)
	}
	if err := f.checkLimits(depth + 1); err != nil {
		return err
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	f.out = append(f.out, byte(kind))
	contents := f.members
	if kind == '[' {
		contents = f.items
	}
	if err := contents(in, f.applying(schemas), depth+1); err != nil {
		return err
	}
	end, err := in.ReadToken()
	f.out = append(f.out, byte(end.Kind()))
	return err
}

func (f *filler) checkLimits(depth int) error {
	switch {
	case f.left < 0:
		return errCost
	case len(f.out) > limit.PayloadBytes || depth > limit.Nesting:
		return fault.TooLarge("with its defaults, the JSON passes the limit of %d MiB, nested %d deep", limit.PayloadBytes>>20, limit.Nesting)
	}
	return f.ctx.Err()
}

func (f *filler) comma() {
	if last := f.out[len(f.out)-1]; last != '{' && last != '[' {
		f.out = append(f.out, ',')
	}
}

func (f *filler) items(in *jsontext.Decoder, schemas []*jsonschema.Schema, depth int) error {
	for i := 0; in.PeekKind() != ']'; i++ {
		f.comma()
		f.left -= len(schemas)
		if err := f.value(in, ofItem(schemas, i), depth); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) members(in *jsontext.Decoder, schemas []*jsonschema.Schema, depth int) error {
	present := map[string]bool{}
	write := func(name string, from *jsontext.Decoder) (err error) {
		f.comma()
		present[name], f.left = true, f.left-len(schemas)
		if f.out, err = jsontext.AppendQuote(f.out, name); err != nil {
			return err
		}
		f.out = append(f.out, ':')
		return f.value(from, ofMember(schemas, name), depth)
	}
	for in.PeekKind() != '}' {
		key, err := in.ReadToken()
		if err == nil {
			err = write(key.String(), in)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range schemas {
		for _, missing := range f.findDefaults(s) {
			if f.left--; present[missing.name] || f.adding[missing.schema] {
				continue
			}
			f.left += stepsPerByte // like the bytes that were given, those that are added pay for steps
			f.adding[missing.schema] = true
			if err := write(missing.name, jsontext.NewDecoder(bytes.NewBuffer(missing.value))); err != nil {
				return err
			}
			delete(f.adding, missing.schema)
		}
	}
	return f.checkLimits(depth)
}

func ofMember(schemas []*jsonschema.Schema, name string) (found []*jsonschema.Schema) {
	for _, s := range schemas {
		before := len(found)
		if property := s.Properties[name]; property != nil {
			found = append(found, property)
		}
		for pattern, property := range s.PatternProperties {
			if pattern.MatchString(name) {
				found = append(found, property)
			}
		}
		if other, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(found) == before {
			found = append(found, other)
		}
	}
	return found
}

func ofItem(schemas []*jsonschema.Schema, i int) (found []*jsonschema.Schema) {
	for _, s := range schemas {
		if first, rest := itemSchemas(s); i < len(first) {
			found = append(found, first[i])
		} else if rest != nil {
			found = append(found, rest)
		}
	}
	return found
}
