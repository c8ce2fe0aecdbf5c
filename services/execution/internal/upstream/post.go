package upstream

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/platform/mcpraw"
)

// takesPlainCalls reports whether a call is one POST, with no session, no stream to resume and no argument to repeat in a header.
func (s *session) takesPlainCalls(tool *Tool) bool {
	return s.link != nil && !s.link.sse && s.sdk.InitializeResult().ProtocolVersion == mcpraw.Stateless && s.sdk.ID() == "" &&
		!bytes.Contains(tool.InputSchema, []byte("x-mcp-header"))
}

// post makes such a call without the SDK, which would parse the reply four times more. The link gives the reply to the exchange.
// Closing the request is how this revision cancels it.
func (l *link) post(x *exchange, id string, params *mcp.CallToolParams) error {
	if !l.session.posting.TryRLock() {
		return errClosed
	}
	defer l.session.posting.RUnlock()
	params.Meta[mcp.MetaKeyProtocolVersion] = mcpraw.Stateless
	params.Meta[mcp.MetaKeyClientInfo], params.Meta[mcp.MetaKeyClientCapabilities] = self, struct{}{}
	type object = map[string]any
	message := object{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": object{"name": params.Name, "arguments": params.Arguments, "_meta": params.Meta}}
	body, err := json.Marshal(message, jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(x.ctx, http.MethodPost, l.origin.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {mcpraw.Stateless}, "Mcp-Method": {"tools/call"}, mcpraw.NameHeader: {params.Name},
	}
	response, err := l.client().Do(request) //nolint:bodyclose // it is drained and closed below
	if err != nil {
		return err
	}
	for buffer := make([]byte, 8<<10); err == nil && x.reply.Load() == nil; {
		_, err = response.Body.Read(buffer)
	}
	go func() { // so that the connection is used again; the link ends a stream that lingers
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}()
	if code := response.StatusCode; x.reply.Load() == nil && code != http.StatusOK && code != http.StatusTooManyRequests && code < http.StatusInternalServerError {
		err = fmt.Errorf("it answered HTTP %d", code)
		l.session.retire(err) // it may no longer speak this revision
	}
	return err
}
