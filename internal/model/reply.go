package model

import (
	"encoding/json"
	"strings"

	"github.com/remit/remit/internal/codec"
	"github.com/remit/remit/pkg/remitv1"
)

// Reply is a whole answer: text, calls, or both.
type Reply struct {
	Text  string
	Calls []Call
	// Usage is nil unless the endpoint sent a completion.
	Usage *remitv1.Usage
}

// Call is the model's wish to use a tool. Its arguments are unchecked text.
type Call struct{ ID, Tool, Arguments string }

// completion is what is read of a reply. The library's own type accepts nearly
// any JSON, and a malformed reply has to be seen as one.
type completion struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Message      struct {
			Content   string `json:"content"`
			Refusal   string `json:"refusal"`
			ToolCalls []struct {
				ID       string `json:"id"`
				Function struct {
					Name      string `json:"name"`
					Arguments string `json:"arguments"`
				} `json:"function"`
			} `json:"tool_calls"`
		} `json:"message"`
	} `json:"choices"`
	Usage struct {
		Prompt     uint32 `json:"prompt_tokens"`
		Completion uint32 `json:"completion_tokens"`
	} `json:"usage"`
}

func (c *Client) read(body []byte) (Reply, error) {
	var got completion
	if err := json.Unmarshal(body, &got); err != nil || len(got.Choices) == 0 {
		return Reply{}, &AnswerError{"the model's reply is malformed: it is not a chat completion"}
	}
	reply := Reply{Usage: &remitv1.Usage{Model: c.name, InputTokens: got.Usage.Prompt, OutputTokens: got.Usage.Completion}}
	choice := got.Choices[0]
	switch {
	case choice.Message.Refusal != "":
		return reply, &AnswerError{"the model refused: " + c.repeat(choice.Message.Refusal)}
	case choice.FinishReason == "content_filter":
		return reply, &AnswerError{"the model refused: the endpoint's content filter stopped its answer"}
	case choice.FinishReason == "length":
		return reply, &AnswerError{"the model's answer was cut off at its token limit"}
	case strings.TrimSpace(choice.Message.Content) == "" && len(choice.Message.ToolCalls) == 0:
		return reply, &AnswerError{"the model's answer is empty"}
	}
	reply.Text = choice.Message.Content
	for _, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, Call{ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments})
	}
	return reply, nil
}

// JSON reads the text as one JSON value, with its numbers exact. It may stand
// in a Markdown fence, as models often put it, but not amid other words.
func (r Reply) JSON() ([]byte, error) {
	text := strings.TrimSpace(r.Text)
	if opening, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(opening, "```") {
		if language := strings.TrimSpace(opening[3:]); language == "" || strings.EqualFold(language, "json") {
			text = strings.TrimSuffix(rest, "```")
		}
	}
	return codec.Canonical([]byte(text))
}
