package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

// ToolError is an error that a tool itself reported, after the gateway had let the call through.
type ToolError struct {
	Tool string
	Text string
}

func (e *ToolError) Error() string { return fmt.Sprintf("the tool %s failed: %s", e.Tool, e.Text) }

// toolResult is what is read of an MCP result.
type toolResult struct {
	IsError    bool            `json:"isError"`
	Structured json.RawMessage `json:"structuredContent"`
	Content    []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"content"`
}

func (r toolResult) text() string {
	var parts []string
	for _, part := range r.Content {
		if part.Type == "text" {
			parts = append(parts, part.Text)
		}
	}
	return strings.Join(parts, "\n")
}

func callTool(ctx context.Context, c *client.Client, name string, arguments, result any) (err error) {
	request := &remitv1.CallToolRequest{Name: name}
	if arguments != nil {
		if request.Arguments, err = client.JSON(arguments); err != nil {
			return fmt.Errorf("the arguments for %s are not JSON: %w", name, err)
		}
	}
	reply, err := c.CallTool(ctx, request)
	if err != nil {
		return err
	}
	var got toolResult
	if err := client.Decode(reply.GetResult(), &got); err != nil {
		return fmt.Errorf("the result of %s: %w", name, err)
	}
	switch {
	case got.IsError:
		return &ToolError{Tool: name, Text: got.text()}
	case result == nil:
		return nil
	case got.Structured == nil || string(got.Structured) == "null":
		got.Structured, _ = json.Marshal(map[string]string{"text": got.text()}) // strings always encode
	}
	return client.Decode(&remitv1.Json{Text: string(got.Structured)}, result)
}
