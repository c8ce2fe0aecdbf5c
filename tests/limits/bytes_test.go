//go:build linux

package limits_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// flood is a JSON string that goes on for 4 GiB, unless its reader stops first.
type flood struct{ taken atomic.Int64 }

func (f *flood) Read(into []byte) (int, error) {
	if f.taken.Add(int64(len(into))) > 4<<30 {
		return 0, io.EOF
	}
	for i := range into {
		into[i] = 'x'
	}
	return len(into), nil
}

// refusesFlood shows a quick refusal by how little was read, which no load on the machine can change.
func (g *gateway) refusesFlood(token, path, opening, naming string) {
	g.Helper()
	body := &flood{}
	status, reply := g.post(token, path, io.MultiReader(strings.NewReader(opening), body))
	if status != http.StatusRequestEntityTooLarge || !strings.Contains(reply, naming) || body.taken.Load() > 128*mib {
		g.Errorf("4 GiB to %s: got %d %.300s after %d MiB", path, status, reply, body.taken.Load()/mib)
	}
}

// text is a JSON string of exactly this size.
func text(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }

func TestTheSizeOfASpec(t *testing.T) {
	g := start(t, nil)
	const opening, closing = `{"name":"large","tasks":[{"id":"a","context_prompt":`, `}]}`
	put := func(bytes int) (int, string) {
		return g.post(g.token, "/flows", strings.NewReader(opening+text(bytes-len(opening+closing))+closing))
	}
	g.refusesFlood(g.token, "/flows", opening+`"`, "4 MiB")
	if status, reply := put(4*mib + 1); status != http.StatusRequestEntityTooLarge || !strings.Contains(reply, "4 MiB") {
		t.Errorf("one byte more: got %d %.300s", status, reply)
	}
	g.peakedUnder(whileRefusing)

	if status, reply := put(4 * mib); status != http.StatusOK {
		t.Fatalf("4 MiB: got %d %.300s", status, reply)
	}
	g.serve(relay)
	if run := must.Get(g.RunFlowAndWait(g.ctx, &remitv1.RunRequest{Flow: "large"})); run.State != "completed" {
		t.Errorf("its run is %s: %.300s", run.State, run.Reason)
	}
	g.peakedUnder(whileWorking)
}

func TestTheSizeOfAnArtifact(t *testing.T) {
	g := start(t, nil)
	largest := &remitv1.Json{Text: text(32 * mib)}
	g.serve(func(ctx context.Context, task *agent.Task) (any, error) {
		g.refusesFlood(task.Assignment.Token, "/task/"+task.ID+"/result", `{"output":"`, "32 MiB")
		_, err := task.Client.SubmitResult(ctx, &remitv1.SubmitResultRequest{Id: task.ID, Output: &remitv1.Json{Text: text(32*mib + 1)}})
		g.refused("one byte more", err, "TOO_LARGE", "32 MiB")
		g.peakedUnder(whileRefusing)
		return largest, nil
	})
	if g.output(g.run(`tasks: [{id: a, max_attempts: 1}]`, "{}", "completed", "")) != largest.Text {
		t.Error("the artifact came back changed")
	}
	g.peakedUnder(whileWorking)
}

func TestTheSizeOfAToolsResult(t *testing.T) {
	type size struct {
		Bytes int `json:"bytes"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "mill"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "make"}, func(_ context.Context, _ *mcp.CallToolRequest, want size) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("x", want.Bytes)}}}, nil, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { upstream.CloseClientConnections(); upstream.Close() })
	g := start(t, object{"mcpServers": object{"mill": object{"url": upstream.URL, "timeout_secs": 240}}})
	call := func(bytes int) (*remitv1.CallToolResponse, error) {
		return g.CallTool(g.ctx, &remitv1.CallToolRequest{Name: "make", Arguments: must.Get(client.JSON(size{bytes}))})
	}

	_, err := call(128 * mib)
	g.refused("128 MiB", err, "OUTCOME_UNKNOWN", "32 MiB")
	g.peakedUnder(whileRefusing)

	const wrapping = 1 << 10
	if got := len(must.Get(call(32*mib - wrapping)).Result.Text); got < 32*mib-wrapping {
		t.Errorf("only %d bytes came back", got)
	}
	g.peakedUnder(whileWorking)
}
