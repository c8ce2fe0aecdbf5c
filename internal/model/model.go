// Package model asks the OpenAI-compatible endpoint in the config for chat
// completions. It has no default host and reads no environment variable for a
// host or key. Its errors are fit for a run's record: they hold no credential.
package model

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/remit/remit/internal/config"
)

const (
	// ReplyBytes bounds the body of one reply.
	ReplyBytes = 8 << 20

	retries = 3
	// longestWait bounds a pause between tries. A longer Retry-After ends the request.
	longestWait = 20 * time.Second
)

// ErrUnconfigured says that the config names no endpoint.
var ErrUnconfigured = errors.New("no model is configured: add model.base_url and model.name to the gateway's config, and model.api_key if the endpoint needs one")

// Client is safe for concurrent use.
type Client struct {
	name        string
	completions openai.ChatCompletionService
	secrets     *strings.Replacer
}

// New checks the settings. It does not contact the endpoint.
func New(cfg config.Model) (*Client, error) {
	if cfg.BaseURL == "" {
		return nil, ErrUnconfigured
	}
	base, err := url.Parse(cfg.BaseURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		return nil, errors.New("model.base_url must be an http or https URL, such as http://127.0.0.1:11434/v1")
	}
	if cfg.Name == "" {
		return nil, errors.New("model.name is missing: add the model's name to the gateway's config")
	}
	options := []option.RequestOption{
		option.WithBaseURL(cfg.BaseURL),
		option.WithMaxRetries(retries),
		option.WithMaxRetryDelay(longestWait),
		option.WithMiddleware(boundReply),
	}
	if key := cfg.APIKey.Reveal(); key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	for name := range base.Query() { // the library would drop them
		options = append(options, option.WithQuery(name, base.Query().Get(name)))
	}
	// openai.NewClient would add a default host and the OPENAI_* variables.
	return &Client{name: cfg.Name, completions: openai.NewChatCompletionService(options...), secrets: masker(cfg, base)}, nil
}

// Complete asks for the next message. The error is an *AnswerError if the
// endpoint answered but the answer is of no use; the reply then holds only the usage.
func (c *Client) Complete(ctx context.Context, request Request) (Reply, error) {
	params, err := request.params(c.name)
	if err != nil {
		return Reply{}, err
	}
	var body []byte
	if _, err := c.completions.New(ctx, params, option.WithResponseBodyInto(&body)); err != nil {
		if ctx.Err() != nil {
			return Reply{}, context.Cause(ctx)
		}
		return Reply{}, c.explain(err)
	}
	return c.read(body)
}

func boundReply(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	response, err := next(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, ReplyBytes)
	}
	return response, err
}
