package client

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/remit/remit/pkg/remitv1"
)

// JSON encodes v as encoding/json does, for an input, an output or a tool's
// arguments. A *remitv1.Json passes through as it is.
func JSON(v any) (*remitv1.Json, error) {
	if ready, ok := v.(*remitv1.Json); ok {
		return &remitv1.Json{Text: cmp.Or(ready.GetText(), "null")}, nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return &remitv1.Json{Text: strings.TrimSuffix(text.String(), "\n")}, nil
}

// Decode reads value into what v points to. A number that goes into an
// interface becomes a json.Number, so none loses digits. An absent value reads as null.
func Decode(value *remitv1.Json, v any) error {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(value.GetText(), "null")))
	decoder.UseNumber()
	return decoder.Decode(v)
}
