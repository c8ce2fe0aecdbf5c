package model

import (
	"encoding/json"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"
)

// Request is a conversation so far.
type Request struct {
	Messages []Message
	Tools    []Tool
	// NoCalls asks for an answer now, although there are tools.
	NoCalls bool
	// Schema, if set, asks for structured output.
	Schema []byte
	// Strict asks the endpoint to enforce Schema, which it can do only for a subset of JSON Schema.
	Strict bool
}

// Tool is a function that the model may call.
type Tool struct {
	Name, Description string
	InputSchema       []byte
}

// Message is one turn of a conversation.
type Message = openai.ChatCompletionMessageParamUnion

// System gives the model its instructions.
func System(text string) Message { return openai.SystemMessage(text) }

// User gives it something to answer.
func User(text string) Message { return openai.UserMessage(text) }

// Result tells it what came of a call.
func Result(call Call, text string) Message { return openai.ToolMessage(text, call.ID) }

// Message puts a reply back into its conversation.
func (r Reply) Message() Message {
	message := &openai.ChatCompletionAssistantMessageParam{}
	if r.Text != "" {
		message.Content.OfString = openai.String(r.Text)
	}
	for _, call := range r.Calls {
		message.ToolCalls = append(message.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: call.Arguments},
			},
		})
	}
	return Message{OfAssistant: message}
}

func (r Request) params(name string) (openai.ChatCompletionNewParams, error) {
	params := openai.ChatCompletionNewParams{Model: name, Messages: r.Messages}
	for _, tool := range r.Tools {
		parameters, err := tool.parameters()
		if err != nil {
			return params, err
		}
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: parameters,
		}))
	}
	if r.NoCalls && len(r.Tools) > 0 {
		params.ToolChoice.OfAuto = openai.String("none")
	}
	if len(r.Schema) > 0 {
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Schema: json.RawMessage(r.Schema), Strict: openai.Bool(r.Strict)},
		}
	}
	return params, nil
}

// parameters keeps the schema's members as text, so that its numbers stay exact.
func (t Tool) parameters() (shared.FunctionParameters, error) {
	var members map[string]json.RawMessage
	if len(t.InputSchema) > 0 && json.Unmarshal(t.InputSchema, &members) != nil {
		return nil, fmt.Errorf("the input schema of the tool %s is not a JSON object", t.Name)
	}
	parameters := shared.FunctionParameters{"type": "object", "properties": struct{}{}}
	for name, value := range members {
		parameters[name] = value
	}
	return parameters, nil
}
