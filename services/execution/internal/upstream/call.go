package upstream

import (
	"bytes"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/lang/toolresult"
	"github.com/remit/remit/pkg/remitv1"
)

// How a call can end. These words are public, and stored.
const (
	OK = "ok"
	// Error means that the server said the call failed.
	Error = "error"
	// Unknown means that the tool may or may not have acted.
	Unknown = "unknown"
	NotSent = "not_sent"
)

// CallIDKey is where a call's id goes in _meta.
const CallIDKey = "remit/call_id"

var (
	// ErrChanged means that the server no longer offers the definition that was asked for.
	ErrChanged = errors.New("the tool's definition has changed")
	// ErrRequestTooLarge means that the server answered 413, as it would again.
	ErrRequestTooLarge = errors.New("its server refused the request as too large (HTTP 413)")
	// ErrCredentials means that the server answered 401 or 403.
	ErrCredentials = errors.New("the gateway's credentials were refused by its server")

	errDown      = errors.New("its server is down")
	errLost      = errors.New("the connection to its server failed")
	errMalformed = errors.New("its server's reply is not valid MCP")
	errTooLarge  = fmt.Errorf("its result is larger than the limit of %d MiB", limit.PayloadBytes>>20)
)

// Request is one call.
type Request struct {
	ID        string
	Tool      *Tool
	Arguments []byte
	// Connection is the id of the person's connection, for a server that takes their own account.
	Connection string
	// Sequence is that of the call's commit, which another replica must have seen to know the connection.
	Sequence uint64
	// Progress, if set, is called in order, on the caller's goroutine.
	Progress func(*remitv1.ToolProgress)
	// Reading, if set, is told how large a reply over HTTP has grown, and may hold up the rest of it.
	Reading func(ctx context.Context, bytes int) error
}

// Reply is how a call ended. It has a result or an error, which any caller may be shown.
type Reply struct {
	Outcome string
	Result  []byte
	Err     error
}

// Call calls a tool. The end of ctx cancels it upstream.
func (s *Server) Call(ctx context.Context, request Request) Reply {
	if s.people != nil {
		return s.callAs(ctx, request)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout(), fmt.Errorf("it did not answer within %s", s.Timeout()))
	defer cancel()
	for retried := false; ; retried = true {
		session, tools, err := s.connected(ctx)
		if err != nil {
			return Reply{Outcome: NotSent, Err: err}
		}
		if offered := tools[request.Tool.Name]; offered == nil || !bytes.Equal(offered.Digest, request.Tool.Digest) {
			return Reply{Outcome: NotSent, Err: ErrChanged}
		}
		session.describe(ctx)
		x := newExchange(ctx)
		x.reading = request.Reading
		reply, err := session.call(x, request)
		switch {
		case err == nil:
			done, _ := turns.Compute(ctx, len(reply.Result)) // the tool has acted, so its reply is read even if ctx ends
			defer done()
			return s.read(reply)
		case x.sent.Load() && x.status.Load() != 0: // a proxy can say this of a request that it passed on
			return Reply{Outcome: Unknown, Err: fmt.Errorf("its server answered HTTP %d", x.status.Load())}
		case x.sent.Load():
			return Reply{Outcome: Unknown, Err: s.failure(ctx, err)}
		case ctx.Err() != nil || retried:
			return Reply{Outcome: NotSent, Err: s.failure(ctx, err)}
		case context.Cause(x.ctx) == context.Canceled: //nolint:errorlint // no cause was given, so the connection is at fault
			session.retire(err)
		case session.usable.Err() == nil:
			return Reply{Outcome: NotSent, Err: err}
		}
	}
}

func (s *session) call(x *exchange, request Request) (*jsonrpc.Response, error) {
	params := &mcp.CallToolParams{
		Name: request.Tool.Name, Arguments: stdjson.RawMessage(request.Arguments), Meta: mcp.Meta{CallIDKey: request.ID},
	}
	if traceparent := telemetry.Traceparent(x.ctx); traceparent != "" {
		params.Meta[telemetry.Header] = traceparent
	}
	if request.Progress != nil {
		params.SetProgressToken(request.ID)
		x.reports = make(chan *remitv1.ToolProgress, progressBacklog)
		s.reporting.Store(request.ID, x.reports)
		defer s.reporting.Delete(request.ID)
	}
	return x.run(func(ctx context.Context) error {
		if s.takesPlainCalls(request.Tool) {
			return s.link.post(x, request.ID, params)
		}
		_, err := s.sdk.CallTool(ctx, params)
		return err
	}, request.Progress)
}

// failure words a call's error for its caller. The detail, which may name the server's address, goes to the log.
func (s *Server) failure(ctx context.Context, err error) error {
	if errors.Is(err, ErrCredentials) || errors.Is(err, ErrNoConnection) {
		return err
	}
	for _, known := range []error{context.Cause(ctx), ErrRequestTooLarge, errTooLarge, errMalformed} {
		if known != nil && errors.Is(err, known) {
			return known
		}
	}
	s.log.WarnContext(ctx, "a tool call failed", "problem", s.mask(err.Error()))
	return errLost
}

func (s *Server) read(reply *jsonrpc.Response) Reply {
	if reply.Error != nil {
		return Reply{Outcome: Error, Err: errors.New(s.mask(reply.Error.Error()))}
	}
	if len(reply.Result) > limit.PayloadBytes {
		return Reply{Outcome: Unknown, Err: errTooLarge}
	}
	var fields struct {
		IsError jsontext.Value `json:"isError"`
		Type    any            `json:"resultType"`
	}
	result, err := toolresult.Repair(reply.Result)
	switch {
	case err != nil || result[0] != '{' || json.Unmarshal(result, &fields) != nil:
		return Reply{Outcome: Unknown, Err: errMalformed}
	case fields.Type == "input_required":
		return Reply{Outcome: Error, Err: errors.New("it asks for more input, which the gateway does not relay")}
	}
	switch result = s.hidden.Load().redact.json(result); {
	case len(result) > limit.PayloadBytes: // a mask may be longer than what it hides
		return Reply{Outcome: Unknown, Err: errTooLarge}
	case toolresult.Failed(fields.IsError):
		return Reply{Outcome: Error, Result: result}
	}
	return Reply{Outcome: OK, Result: result}
}
