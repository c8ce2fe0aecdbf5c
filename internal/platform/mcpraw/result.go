// Package mcpraw passes MCP results on as the text they came in. The SDK's own
// types would round large numbers and drop the members they do not know.
package mcpraw

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Stateless is the first revision of MCP without sessions. Revisions sort by date.
const Stateless = "2026-07-28"

// Result answers a request with a JSON object.
func Result(request mcp.Request, object []byte) mcp.Result {
	versioned, ok := request.(interface{ ProtocolVersion() string })
	return &result{object: object, stateless: ok && versioned.ProtocolVersion() >= Stateless}
}

// StatelessResult gives the text of a server's result, in a stateless revision.
func StatelessResult(server *mcp.Implementation, object []byte) ([]byte, error) {
	r := &result{object: object, stateless: true}
	r.Meta = mcp.Meta{mcp.MetaKeyServerInfo: server}
	return r.MarshalJSON()
}

type result struct {
	mcp.ResultBase // where the SDK puts the server's name
	object         []byte
	stateless      bool
}

// MarshalJSON adds what the stateless revisions ask of every result.
func (r *result) MarshalJSON() ([]byte, error) {
	if !r.stateless {
		return r.object, nil
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(r.object))
	if in.PeekKind() != '{' {
		return nil, errors.New("an MCP result must be an object")
	}
	_, _ = in.ReadToken() // as peeked
	out, meta, kind := []byte{'{'}, map[string]jsontext.Value{}, `"complete"`
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := in.ReadValue()
		switch {
		case err != nil:
			return nil, err
		case name == "resultType":
			kind = string(value)
		case name == "_meta":
			if value.Kind() == '{' {
				_ = json.Unmarshal(value, &meta) // the decoder has checked it
			}
		default:
			out, _ = jsontext.AppendQuote(out, name) // likewise
			out = append(append(append(out, ':'), value...), ',')
		}
	}
	for name, value := range r.Meta {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		meta[name] = text
	}
	text, err := json.Marshal(meta, json.Deterministic(true))
	return append(append(append(out, `"resultType":`+kind+`,"_meta":`...), text...), '}'), err
}
