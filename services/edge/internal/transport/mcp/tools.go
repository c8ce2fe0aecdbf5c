package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/platform/mcpraw"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/web"
)

const (
	// toolMethod is how an upstream's tool is called.
	toolMethod = "StreamToolCall"
	// toolPageSize is the size of a page, which many clients take for the whole list.
	toolPageSize = 1000
)

// errNoTool answers for a tool that is missing or forbidden, and for arguments outside the grant.
var errNoTool = &jsonrpc.Error{
	Code: jsonrpc.CodeInvalidParams, Message: "unknown tool, or a call not within this token's authority", Data: web.StatusJSON(fault.ErrNotFound),
}

// receive answers the tool requests. The SDK's server has no tools of its own, since they depend on the token.
func (e *endpoint) receive(server *mcp.Server, next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (_ mcp.Result, err error) {
		var result []byte
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			cursor := ""
			if request.Params != nil {
				cursor = request.Params.Cursor
			}
			result, err = e.list(ctx, callerOf(request), cursor)
		case *mcp.CallToolRequest:
			result, err = e.call(ctx, traced(*callerOf(request), request.Params.Meta), request)
		case *mcp.ServerRequest[*mcp.InitializeParams]:
			if err = e.openSession(server, request.Session, callerOf(request)); err == nil {
				return next(ctx, method, request)
			}
		default:
			return next(ctx, method, request)
		}
		if err != nil {
			return nil, mcpraw.Error(err)
		}
		return mcpraw.Result(request, result), nil
	}
}

func callerOf(request mcp.Request) *admission.Caller {
	return request.GetExtra().TokenInfo.Extra["caller"].(*admission.Caller)
}

// traced continues the trace that a call names in its _meta.
func traced(caller admission.Caller, meta mcp.Meta) *admission.Caller {
	if parent, ok := meta[telemetry.Header].(string); ok {
		caller.Traceparent = parent
	}
	return &caller
}

// list gives a page of the token's tools. The first page ends with its operations.
func (e *endpoint) list(ctx context.Context, caller *admission.Caller, cursor string) ([]byte, error) {
	page := struct {
		Tools      []jsontext.Value `json:"tools"`
		NextCursor string           `json:"nextCursor,omitempty"`
		mcp.Cacheable
	}{Tools: []jsontext.Value{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	tools, next, err := e.pinned(ctx, caller, cursor)
	if err != nil {
		return nil, err
	}
	page.NextCursor = next
	for _, tool := range tools {
		page.Tools = append(page.Tools, jsontext.Value(tool.Definition.GetText()))
	}
	for _, op := range e.operations() {
		if cursor == "" && caller.May(op.method.Name) {
			page.Tools = append(page.Tools, op.definition)
		}
	}
	return json.Marshal(page, jsontext.PreserveRawStrings(true))
}

// call gives a tool's result. A failure that a model could act on is a result too.
func (e *endpoint) call(ctx context.Context, caller *admission.Caller, request *mcp.CallToolRequest) (result []byte, err error) {
	if jsontext.Value(request.Params.Arguments).Kind() == 'n' {
		request.Params.Arguments = nil
	}
	switch op := e.operationNamed(request.Params.Name); {
	case op == nil:
		if result, err = e.callUpstream(ctx, caller, request); errors.Is(err, fault.ErrNotFound) {
			return e.notFound(ctx, caller, request.Params.Name)
		}
	case caller.May(op.method.Name):
		result, err = op.run(ctx, caller, request)
	default:
		_ = admission.NotFound(ctx, time.Now())
		return nil, errNoTool
	}
	if err == nil || errors.Is(err, errNoTool) {
		return result, err
	}
	return e.failure(err), nil
}

// textResult begins a result, and leaves its object open.
func textResult(texts ...[]byte) []byte {
	out := []byte(`{"content":[`)
	for i, text := range texts {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(append(out, `{"type":"text","text":`...), text) // JSON and a Status are valid UTF-8
		out = append(out, '}')
	}
	return append(out, ']')
}

func dataResult(object []byte) []byte {
	return append(append(append(textResult(object), `,"structuredContent":`...), object...), '}')
}
