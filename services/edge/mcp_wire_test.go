package edge_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mcpraw"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/api"
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`

func (c caller) postMCP(token, body string, headers ...string) reply {
	c.t.Helper()
	return c.do(token, "POST /mcp", body, slices.Concat([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers)...)
}

func (c caller) stateless(token, method, name, arguments string) reply {
	c.t.Helper()
	return c.postMCP(token, fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":{"name":%q,"arguments":%s,"_meta":{
		"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`, method, name, arguments, mcpraw.Stateless),
		"Mcp-Protocol-Version", mcpraw.Stateless, "Mcp-Method", method, "Mcp-Name", name)
}

func TestMCPKeepsDefinitionsArgumentsAndResultsExact(t *testing.T) {
	g := newGateway(t)
	token := g.toolUser(&remitv1.ToolRule{Name: "echo"})
	g.stateless(token, "tools/list", "", "{}").want(t, 200, echoSchema, `"cacheScope":"private"`, `"resultType":"complete"`)
	g.stateless(token, "tools/call", "echo", exact).want(t, 200, `"structuredContent":`+exact, `"example.test/kept":true`, `"resultType":"complete"`)
	g.stateless(token, "tools/call", "secret", exact).want(t, 400, `"id":7,"error":{"code":-32602`)

	session := g.postMCP(token, initialize).header.Get("Mcp-Session-Id")
	g.postMCP(token, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"echo","arguments":`+exact+`}}`, "Mcp-Session-Id", session).
		want(t, 200, `"structuredContent":`+exact)
}

func TestAnMCPSessionIsBoundToItsToken(t *testing.T) {
	g := newGateway(t)
	const list = `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`
	session := g.postMCP(g.operator(), initialize).header.Get("Mcp-Session-Id")
	other := g.toolUser()
	missing := g.postMCP(other, list, "Mcp-Session-Id", "missing")
	g.postMCP(other, list, "Mcp-Session-Id", session).want(t, 404, missing.body)
	g.do(other, "DELETE /mcp", "", "Mcp-Session-Id", session).want(t, 404)
	g.postMCP("forged", list, "Mcp-Session-Id", session).want(t, 401)
	g.postMCP(g.operator(), list, "Mcp-Session-Id", session).want(t, 200, "remit_run")
	g.do(g.operator(), "DELETE /mcp", "", "Mcp-Session-Id", session).want(t, 204)
	g.postMCP(g.operator(), list, "Mcp-Session-Id", session).want(t, 404)
}

func TestAToolCallOverMCPIsResolvedAndChargedOnce(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.TokenRate = seldom })
	w.stream("StreamToolCall", nil, &remitv1.ToolCallEvent{Event: &remitv1.ToolCallEvent_Result{Result: &remitv1.Json{Text: `{"content":[],"x":1}`}}})
	w.stateless(ada, "tools/call", "echo", "{}").want(t, 200, `"x":1`)
	w.stateless(ada, "tools/call", "echo", "{}").want(t, 429)
	if got := w.resolutions.Load(); got != 1 {
		t.Errorf("resolved %d times", got)
	}
}

func TestEachCallInAnMCPBatchIsCharged(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.TokenRate = 2 })
	w.answer("WhoAmI", &remitv1.Identity{Name: "ada"})
	session := w.postMCP(ada, initialize).header.Get("Mcp-Session-Id")
	var calls []string
	for id := range 100 {
		calls = append(calls, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"remit_whoami"}}`, id))
	}
	w.postMCP(ada, "["+strings.Join(calls, ",")+"]", "Mcp-Session-Id", session).want(t, 200, `"name":"ada"`, "RATE_LIMITED")
}

func TestMalformedMCPCallsAreAnswered(t *testing.T) {
	w := newWorld(t)
	w.stream("StreamFeed", nil)
	w.stream("StreamToolCall", nil)
	session := w.postMCP(ada, initialize).header.Get("Mcp-Session-Id")
	for params, want := range map[string]string{
		`null`:                        `"error":`,
		`{"name":5}`:                  `"error":`,
		`{"name":"remit_with_token"}`: "must be token, tool",
		`{"name":"remit_with_token","arguments":{"token":"forged"}}`:          "UNAUTHENTICATED",
		`{"name":"remit_with_token","arguments":{"tool":"remit_with_token"}}`: "another tool",
		`{"name":"remit_feed","arguments":{"wait_secs":51}}`:                  "from 0 to 50",
		`{"name":"remit_feed","arguments":[]}`:                                "INVALID_ARGUMENT",
		`{"name":"remit_feed","arguments":null}`:                              `{"events":[],"done":true}`,
		`{"name":"echo","arguments":{"a":1,"a":2}}`:                           "INVALID_ARGUMENT",
	} {
		w.postMCP(ada, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":`+params+`}`, "Mcp-Session-Id", session).want(t, 200, want)
	}
}

func TestAPollEndsAtItsWaitOrItsSize(t *testing.T) {
	w := newWorld(t)
	_, ended := w.hang("StreamFeed")
	w.stateless(ada, "tools/call", "remit_feed", `{"wait_secs":0}`).want(t, 200, `{"events":[],"done":false}`)
	<-ended
	w.stream("StreamEvents", nil, &remitv1.Event{Message: strings.Repeat("x", 1<<20)}, &remitv1.Event{Type: "LATER"})
	got := w.stateless(ada, "tools/call", "remit_events", `{"id":"r"}`)
	if got.want(t, 200, `x"}],"done":false}`); strings.Contains(got.body, "LATER") {
		t.Error("the batch went past its size")
	}
}

func TestMCPRefusesForeignSitesAndLargeBodies(t *testing.T) {
	w := newWorld(t, func(c *config.Config) {
		c.Edge = config.Edge{AllowedOrigins: []string{"https://App.example.test/"}, AllowedHosts: []string{"remit.example.test"}}
	})
	listener := caller{t, w.edge.Addresses["mcp"]}
	listener.postMCP(ada, initialize, "Origin", "https://other.example.test").want(t, 403, "edge.allowed_origins")
	listener.postMCP(ada, initialize, "Origin", "null").want(t, 403)
	listener.postMCP(ada, initialize, "Host", "other.example.test", "Origin", "http://other.example.test").want(t, 403, "edge.allowed_hosts")
	listener.postMCP(ada, initialize, "Host", "remit.example.test:443", "Origin", "https://app.example.test").want(t, 200)
	preflight := listener.do("", "OPTIONS /mcp", "", "Origin", "https://app.example.test", "Access-Control-Request-Headers", "authorization")
	preflight.want(t, 204)
	wantText(t, preflight.header.Get("Access-Control-Allow-Headers"), "authorization")
	listener.do(ada, "GET /whoami", "").want(t, 404)
	listener.do("", "GET /.well-known/oauth-protected-resource/mcp", "").want(t, 404)

	endless, writer := io.Pipe()
	defer writer.Close()
	large := listener.request(ada, "POST /mcp", endless)
	large.ContentLength = api.MaxBytes + 1
	listener.send(large).want(t, 413, "32 MiB")
}

// The edge answers a plain call itself. An Accept header in another order sends the same request through the SDK.
func TestAPlainCallGetsTheAnswerThatTheSDKWouldGive(t *testing.T) {
	g := newGateway(t)
	token := g.toolUser(&remitv1.ToolRule{Name: "echo"})
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + mcpraw.Stateless + `","io.modelcontextprotocol/clientCapabilities":{}}`
	const good = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo","arguments":{"a":1},` + meta + `}}`
	for _, c := range []struct{ old, new, name string }{
		{"", "", "echo"}, {`7`, `"seven"`, "echo"}, {`7`, `7.5`, "echo"}, {`7`, `null`, "echo"}, {`"2.0"`, `"1.0"`, "echo"},
		{`{"a":1}`, `null`, "echo"}, {`{"a":1}`, `[]`, "echo"}, {`{"a":1}`, `{"a":1,"a":2}`, "echo"}, {`"arguments":{"a":1},`, ``, "echo"},
		{`echo`, `secret`, "secret"}, {`echo`, `secret`, "echo"}, {`"name"`, `"Name"`, "echo"}, {`echo`, `remit_whoami`, "remit_whoami"},
		{mcpraw.Stateless, "2027-01-01", "echo"}, {`Capabilities":{}`, `Capabilities":null`, "echo"}, {`Capabilities":{}`, `Capabilities":[]`, "echo"},
		{`tools/call`, `tools/list`, "echo"},
	} {
		body := strings.Replace(good, c.old, c.new, 1)
		ask := func(accept string) (reply, string) {
			got := g.do(token, "POST /mcp", body, "Content-Type", "application/json", "Accept", accept,
				"Mcp-Protocol-Version", mcpraw.Stateless, "Mcp-Method", "tools/call", "Mcp-Name", c.name)
			return got, strings.TrimSpace(strings.TrimPrefix(got.body, "event: message\ndata: "))
		}
		own, ownText := ask("application/json, text/event-stream")
		sdk, sdkText := ask("text/event-stream, application/json")
		if own.status != sdk.status || ownText != sdkText {
			t.Errorf("%s\ngot  %d %s\nwant %d %s", body, own.status, ownText, sdk.status, sdkText)
		}
		if body == good && own.header.Get("Content-Type") == sdk.header.Get("Content-Type") {
			t.Error("both requests took the same way")
		}
	}
}
