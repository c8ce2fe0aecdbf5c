package upstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/codec"
	"github.com/remit/remit/internal/hint"
)

const (
	// These bound one server's whole list.
	mostTools = 5000
	listBytes = 16 << 20
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_./-]{1,128}$`)

// Tool is one definition.
type Tool struct {
	Name, Description string
	// Definition and InputSchema are as the server gave them, less white space.
	Definition, InputSchema []byte
	// Sorted is the definition with its keys in order, since some servers order
	// them anew at each start. Digest is its SHA-256.
	Sorted, Digest []byte
	// Parameters are the names that its schema gives to arguments.
	Parameters []string
	// Repeatable is set if it is declared read-only or idempotent.
	Repeatable bool
}

// ParseTool reads a definition.
func ParseTool(definition []byte) (*Tool, error) {
	definition, err := codec.Canonical(definition)
	if err != nil {
		return nil, err
	}
	var fields struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		InputSchema jsontext.Value `json:"inputSchema"`
		Annotations struct {
			ReadOnly   bool `json:"readOnlyHint"`
			Idempotent bool `json:"idempotentHint"`
		} `json:"annotations"`
	}
	var schema struct {
		Type       string                    `json:"type"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	switch {
	case json.Unmarshal(definition, &fields) != nil:
		return nil, errors.New("a definition is not shaped as MCP requires")
	case !toolName.MatchString(fields.Name):
		return nil, fmt.Errorf("the name %s is not 1 to 128 letters, digits, '_', '-', '.' or '/'", hint.Quote(fields.Name))
	case json.Unmarshal(fields.InputSchema, &schema) != nil || schema.Type != "object":
		return nil, fmt.Errorf("the inputSchema of %s is not of type object", fields.Name)
	}
	tool := &Tool{
		Name: fields.Name, Description: fields.Description, Definition: definition, InputSchema: fields.InputSchema,
		Repeatable: fields.Annotations.ReadOnly || fields.Annotations.Idempotent,
	}
	for name := range schema.Properties {
		tool.Parameters = append(tool.Parameters, name)
	}
	tool.Sorted, err = jsontext.AppendFormat(nil, definition, jsontext.ReorderRawObjects(true))
	digest := sha256.Sum256(tool.Sorted)
	tool.Digest = digest[:]
	return tool, err
}

// list reads every page. A tool that is unusable is left out, and skipped says why.
func (s *session) list(patience time.Duration) (tools map[string]*Tool, skipped string, err error) {
	ctx, cancel := s.within(patience)
	defer cancel()
	tools = map[string]*Tool{}
	for cursor, pages, size := "", 1, 0; ; pages++ {
		page, err := s.page(ctx, cursor)
		if err != nil {
			return nil, "", fmt.Errorf("listing its tools: %w", err)
		}
		for _, definition := range page.Tools {
			size += len(definition)
			if tool, err := ParseTool(definition); err != nil {
				skipped = "a tool is left out: " + err.Error()
			} else if tools[tool.Name] == nil {
				tools[tool.Name] = tool
			} else if string(tools[tool.Name].Digest) != string(tool.Digest) {
				return nil, "", fmt.Errorf("it lists two tools named %s", tool.Name)
			}
		}
		if size += len(page.Next); max(len(tools), pages) > mostTools || size > listBytes {
			return nil, "", fmt.Errorf("its list passes the limit of %d tools or %d MiB", mostTools, listBytes>>20)
		}
		if page.Next == "" {
			return tools, skipped, nil
		}
		if page.Next == cursor {
			return nil, "", errors.New("its list of tools never ends")
		}
		cursor = page.Next
	}
}

type listPage struct {
	Tools []jsontext.Value `json:"tools"`
	Next  string           `json:"nextCursor"`
}

func (s *session) page(ctx context.Context, cursor string) (page listPage, err error) {
	reply, err := newExchange(ctx).run(func(ctx context.Context) error {
		_, err := s.sdk.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		return err
	}, nil)
	if err != nil {
		return page, err
	}
	if reply.Error != nil {
		return page, reply.Error
	}
	// Each definition is checked strictly by itself, so that a bad one costs only itself.
	if json.Unmarshal(reply.Result, &page, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return page, errMalformed
	}
	return page, nil
}
