package schema

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Complete is Validate, after adding the default of each property that an
// object lacks. What text already has stays as it is. If text is valid only
// without the defaults, as under a oneOf, it gets none.
func (s *Schema) Complete(ctx context.Context, text []byte) ([]byte, error) {
	filled := text
	err := s.use(ctx, len(text), func(m *limited) (err error) {
		if m.hasDefaults {
			f := &filler{limited: m, adding: map[*jsonschema.Schema]bool{}}
			err = f.value(jsontext.NewDecoder(bytes.NewBuffer(text)), []*jsonschema.Schema{m.root}, 0)
			filled = f.out
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err = s.Validate(ctx, filled); err != nil && !bytes.Equal(filled, text) && s.Validate(ctx, text) == nil {
		return text, nil
	}
	return filled, err
}

// member is a property with a default.
type member struct {
	name   string
	schema *jsonschema.Schema
	value  []byte
}

// findDefaults lists a subschema's defaults by name, but for those that their own schema refuses.
func (m *limited) findDefaults(s *jsonschema.Schema) []member {
	found, ok := m.defaults[s]
	if ok {
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name]
		for _, part := range m.applying([]*jsonschema.Schema{property}) {
			if part.Default == nil {
				continue
			}
			if value, err := encode(*part.Default); err == nil && m.fits(property, *part.Default) {
				found = append(found, member{name, property, value})
			}
			break
		}
	}
	if m.left >= 0 { // else the list may be cut short
		m.defaults[s] = found
	}
	return found
}

// fits lets any object pass, since what it lacks may have defaults of its own.
func (m *limited) fits(s *jsonschema.Schema, value any) bool {
	_, isObject := value.(map[string]any)
	return isObject || s.Validate(value) == nil
}

// applying adds to some subschemas those that always apply with them: through $ref and allOf.
func (m *limited) applying(all []*jsonschema.Schema) (found []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{}
	for ; len(all) > 0 && m.left >= 0; all = all[1:] {
		if s := all[0]; s != nil && !seen[s] {
			m.left--
			seen[s], found = true, append(found, s)
			all = append(append(all, s.Ref), s.AllOf...)
		}
	}
	return found
}

// encode undoes decode, leaving < and & as they were written.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}
