package console

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
	"github.com/remit/remit/services/edge/internal/richtext"
	"github.com/remit/remit/services/edge/internal/web"
)

const (
	// textBodyBytes has room for every byte of a text to be escaped.
	textBodyBytes = 7 * richtext.MostBytes
	// textWait is how long a text waits for its turn. An edge converts one at a time, so that pages cannot take more than one core.
	textWait = 5 * time.Second
)

type textRequest struct {
	Text   string `json:"text"`
	Before string `json:"before"`
	After  string `json:"after"`
}

type textReply struct {
	Nodes    []*richtext.Node `json:"nodes,omitempty"`
	Preamble string           `json:"preamble,omitempty"`
	Files    []*richtext.File `json:"files,omitempty"`
}

// mountText adds the routes that give a page a text's structure.
func (c *Console) mountText(mux *http.ServeMux) {
	turn := semaphore.NewWeighted(1)
	mux.Handle("POST /ui/text/markdown", c.convert(turn, func(given textRequest) (reply textReply, err error) {
		reply.Nodes, err = richtext.Markdown(given.Text)
		return reply, err
	}))
	mux.Handle("POST /ui/text/diff", c.convert(turn, func(given textRequest) (textReply, error) {
		file, err := richtext.Diff(given.Before, given.After)
		return textReply{Files: []*richtext.File{file}}, err
	}))
	mux.Handle("POST /ui/text/patch", c.convert(turn, func(given textRequest) (reply textReply, err error) {
		reply.Preamble, reply.Files, err = richtext.Patch(given.Text)
		return reply, err
	}))
}

// convert serves only a session whose token resolves, and charges that token like any request.
func (c *Console) convert(turn *semaphore.Weighted, convert func(textRequest) (textReply, error)) answer {
	return func(_ http.ResponseWriter, r *http.Request) (any, error) {
		var reply textReply
		from := web.Origin("console", r)
		from.Bearer = sessionOf(r).token.Reveal()
		err := c.admission.Admit(r.Context(), from, api.Lookup("WhoAmI"), func(admitted *admission.Request) error {
			body, err := web.ReadBody(r, textBodyBytes, richtext.ErrTooLarge, admitted)
			if err != nil {
				return err
			}
			var given textRequest
			if json.Unmarshal(body, &given) != nil {
				return fault.Invalid("", "the body must be a JSON object with a text, or with before and after")
			}
			ctx, cancel := context.WithTimeout(r.Context(), textWait)
			defer cancel()
			if turn.Acquire(ctx, 1) != nil {
				return fault.Unavailable("the edge is busy with other texts; try again")
			}
			defer turn.Release(1)
			reply, err = convert(given)
			return err
		})
		return reply, err
	}
}
