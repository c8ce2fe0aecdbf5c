package tools

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Output gives a tool task's output: the result's structuredContent, or else
// {"text": …}. A result marked isError gives an error that holds its text.
func Output(result []byte) (output []byte, err error) {
	var fields struct {
		Structured jsontext.Value `json:"structuredContent"`
		IsError    bool           `json:"isError"`
		Content    []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
	}
	if json.Unmarshal(result, &fields) != nil {
		return nil, errors.New("the tool's result is not shaped as MCP requires")
	}
	var texts []string
	for _, block := range fields.Content {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	text := strings.Join(texts, "\n")
	switch {
	case fields.IsError:
		return nil, errors.New(cmp.Or(text, string(fields.Structured), "the tool failed, and did not say why"))
	case len(fields.Structured) > 0 && fields.Structured.Kind() != 'n':
		return fields.Structured, nil
	}
	return json.Marshal(map[string]string{"text": text})
}
