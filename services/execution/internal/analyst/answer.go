package analyst

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/internal/platform/model"
)

// schemaErrorBytes bounds what the model is told of its mistakes.
const schemaErrorBytes = 1000

// form is the shape that an answer is asked to take.
type form struct {
	outputSchema []byte
	// schema is what the endpoint is given. The API takes only the schema of an
	// object, so any other is asked for in words alone.
	schema []byte
}

func formOf(outputSchema []byte) form {
	var root struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(outputSchema, &root) == nil && root.Type == "object" {
		return form{outputSchema: outputSchema, schema: outputSchema}
	}
	return form{outputSchema: outputSchema}
}

func (f form) instructions() string {
	if len(f.outputSchema) == 0 {
		return "Your last message is the task's output: a JSON object, or plain text."
	}
	return "Your last message is the task's output. It is JSON and nothing else, and fits this schema:\n" + string(f.outputSchema)
}

// schemaError says why an answer would not pass its schema, or gives nil.
func (f form) schemaError(ctx context.Context, reply model.Reply) error {
	if len(f.outputSchema) == 0 {
		return nil
	}
	output, err := reply.JSON()
	if err != nil {
		return errors.New("it is not JSON alone")
	}
	compiled, err := schema.CompileWithin(ctx, f.outputSchema, nil)
	if err != nil {
		return err
	}
	return compiled.Validate(ctx, output)
}

func (form) again(problem error) model.Message {
	return model.User("That cannot be the output: " + hint.Clip(problem.Error(), schemaErrorBytes) +
		"\nGive the output again, as JSON that fits the schema, and nothing else.")
}

// read leaves it to verification to hold the answer against its schema.
func (f form) read(reply model.Reply) ([]byte, error) {
	output, err := reply.JSON()
	switch {
	case len(f.outputSchema) > 0 && err != nil:
		return nil, fmt.Errorf("the model's answer is not the JSON that output_schema asks for: %w", err)
	case len(f.outputSchema) > 0, err == nil && output[0] == '{':
		return output, nil
	}
	return json.Marshal(map[string]string{"text": reply.Text})
}
