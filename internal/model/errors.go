package model

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/hint"
)

const repeatedBytes = 300

// AnswerError says that the endpoint answered, but with a refusal, or with
// something truncated or malformed.
type AnswerError struct{ reason string }

func (e *AnswerError) Error() string { return e.reason }

// explain words the library's error afresh, as that one holds the request and its URL.
func (c *Client) explain(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &AnswerError{fmt.Sprintf("the model's reply is larger than the limit of %d MiB", ReplyBytes>>20)}
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return errors.New("the model endpoint cannot be reached: " + c.repeat(transport.Err.Error()))
	}
	refusal, ok := errors.AsType[*openai.Error](err)
	if !ok {
		return errors.New("the model endpoint failed: " + c.repeat(err.Error()))
	}
	answered := fmt.Sprintf("the model endpoint answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	switch {
	case refusal.StatusCode == http.StatusRequestEntityTooLarge, refusal.Code == "context_length_exceeded":
		return &AnswerError{"the model was given more than it can read at once"}
	case refusal.StatusCode == http.StatusUnauthorized, refusal.StatusCode == http.StatusForbidden:
		// The endpoint's own words may quote part of the key.
		return errors.New(answered + hint.Mark + "check model.api_key")
	case refusal.Message == "":
		return errors.New(answered)
	}
	return errors.New(answered + ": " + c.repeat(refusal.Message))
}

// repeat makes the endpoint's words safe to pass on.
func (c *Client) repeat(text string) string { return hint.Clip(c.secrets.Replace(text), repeatedBytes) }

func masker(cfg config.Model, base *url.URL) *strings.Replacer {
	secrets := []string{cfg.APIKey.Reveal(), base.RawQuery}
	if user := base.User; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		secrets = append(secrets, user.String(), user.Username(), password, basic)
	}
	for _, values := range base.Query() {
		secrets = append(secrets, values...)
	}
	// The longest goes first, in case one begins with another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}
