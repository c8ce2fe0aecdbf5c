package mcp

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/platform/mcpraw"
	"github.com/remit/remit/services/edge/internal/admission"
)

// plainCall is a stateless tool call that asks for nothing but its result. For each request, the SDK opens a session and parses
// the body seven times. So the edge answers these itself, and leaves to the SDK any request that differs at all, right or wrong.
type plainCall struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      struct {
			Version      string                  `json:"io.modelcontextprotocol/protocolVersion"`
			Client       *mcp.Implementation     `json:"io.modelcontextprotocol/clientInfo"`
			Capabilities *mcp.ClientCapabilities `json:"io.modelcontextprotocol/clientCapabilities"`
			Traceparent  string                  `json:"traceparent"`
		} `json:"_meta"`
	} `json:"params"`
}

func readPlainCall(r *http.Request, body []byte) (call plainCall, ok bool) {
	has := func(name, value string) bool { return slices.Equal(r.Header.Values(name), []string{value}) }
	ok = r.Method == http.MethodPost && has("Mcp-Protocol-Version", mcpraw.Stateless) && has("Mcp-Method", "tools/call") &&
		has("Content-Type", "application/json") && has("Accept", "application/json, text/event-stream") && r.Header.Values("Last-Event-Id") == nil &&
		json.Unmarshal(body, &call, json.RejectUnknownMembers(true)) == nil
	params := &call.Params
	return call, ok && call.Version == "2.0" && call.Method == "tools/call" && isID(call.ID) &&
		params.Meta.Version == mcpraw.Stateless && params.Meta.Capabilities != nil && params.Name != "" && has(mcpraw.NameHeader, params.Name)
}

func isID(id jsontext.Value) bool {
	return id.Kind() == '"' || json.Unmarshal(id, new(int64)) == nil && id.Kind() == '0'
}

// answerPlainCall does nothing unless the request is a plainCall.
func (e *endpoint) answerPlainCall(w http.ResponseWriter, r *http.Request, caller *admission.Caller, body []byte) (answered bool) {
	call, ok := readPlainCall(r, body)
	if !ok {
		return false
	}
	params := &mcp.CallToolParamsRaw{Name: call.Params.Name, Arguments: []byte(call.Params.Arguments)}
	if parent := call.Params.Meta.Traceparent; parent != "" {
		params.Meta = mcp.Meta{telemetry.Header: parent}
	}
	answer, err := e.call(r.Context(), traced(*caller, params.Meta), &mcp.CallToolRequest{Params: params})
	if err == nil {
		answer, err = mcpraw.StatelessResult(self, answer)
	}
	status, member := http.StatusOK, `,"result":`
	if err != nil {
		refusal := mcpraw.Error(err)
		if refusal.Code == jsonrpc.CodeInvalidParams {
			status = http.StatusBadRequest
		}
		member = `,"error":`
		answer, _ = json.Marshal(refusal) // only text and a Status
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.WriteHeader(status)
	_, _ = w.Write(slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), call.ID, []byte(member), answer, []byte("}")))
	return true
}
