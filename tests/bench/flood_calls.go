package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

const listedTools = 4909

func init() {
	floodings["hung-tool"] = flooding{servers: ownServer("hang"), pour: hungCalls}
	floodings["large-calls"] = flooding{pour: largeCalls}
	floodings["large-tasks"] = flooding{pour: largeTasks}
	floodings["large-results"] = flooding{servers: ownServer("dump"), pour: largeResults}
	floodings["tool-lists"] = flooding{servers: ownServer("many"), pour: toolLists}
}

// floodTools has each set of tools that a flood's own server can offer.
var floodTools = map[string]func(*mcp.Server){"hang": addHang, "dump": addDump, "many": addMany}

// ownServer gives the flooding team a tool server. It has its own process, or its work would delay the goroutines that time the other team.
func ownServer(tools string) func(*bench) (map[string]any, error) {
	return func(b *bench) (map[string]any, error) {
		url, err := b.startServer(floodToolsRole, tools)
		return map[string]any{"flood": map[string]any{"url": url, "namespaces": []string{floodNamespace}, "timeout_secs": 3600}}, err
	}
}

func serveFloodTools(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "flood"}, nil)
	floodTools[os.Args[1]](server)
	return serveMCP(ctx, server, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
}

func addTool(server *mcp.Server, name string, answer func(context.Context) string) {
	tool := &mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}
	server.AddTool(tool, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer(ctx)}}}, nil
	})
}

func addHang(server *mcp.Server) {
	addTool(server, "hang", func(ctx context.Context) string { <-ctx.Done(); return "" })
}

func addDump(server *mcp.Server) {
	text := strings.Repeat("x", 4e6)
	addTool(server, "dump", func(context.Context) string { return text })
}

func addMany(server *mcp.Server) {
	for i := range listedTools {
		addTool(server, fmt.Sprint("report_", i), func(context.Context) string { return "" })
	}
}

// members registers more of the team, so that no rate limit softens the flood. Each call of next gives the next one's token.
func (f *flooder) members(n int) (next func() string, err error) {
	tokens := make([]string, n)
	for i := range tokens {
		request := &remitv1.CreateEntityRequest{Namespace: floodNamespace, Name: fmt.Sprint("member-", i), Kind: "service", Scope: scope.Everything()}
		member, err := f.operator().CreateEntity(f.ctx, request)
		if err != nil {
			return nil, err
		}
		tokens[i] = member.Token
	}
	var turn atomic.Int64
	return func() string { return tokens[int(turn.Add(1))%n] }, nil
}

// together makes n requests at once, each as the next of so many members.
func (f *flooder) together(ctx context.Context, n, members int, request func(ctx context.Context, c *client.Client, token string) error) error {
	next, err := f.members(members)
	if err != nil {
		return err
	}
	return f.repeat(ctx, n, n, func(ctx context.Context) error {
		token := next()
		return request(ctx, f.client.WithToken(token), token)
	})
}

// hungCalls count as accepted if they are still hanging at the end. Those that the edge refuses in the first rush are made again.
func hungCalls(ctx context.Context, f *flooder) error {
	return f.together(ctx, f.scaled(2048), 8, func(ctx context.Context, c *client.Client, _ string) error {
		for {
			_, err := c.CallTool(ctx, &remitv1.CallToolRequest{Name: "hang"})
			if over(ctx) {
				return nil
			}
			if !refused(err) || backoff.Sleep(ctx, time.Second) != nil {
				return err
			}
			f.refused.Add(1)
		}
	})
}

func largeResults(ctx context.Context, f *flooder) error {
	return f.together(ctx, f.scaled(100), 4, func(ctx context.Context, c *client.Client, _ string) error {
		_, err := c.CallTool(ctx, &remitv1.CallToolRequest{Name: "dump"})
		return err
	})
}

// largeCalls sends half over gRPC and half over REST. Each half shares one encoding, to spare the driver's memory.
func largeCalls(ctx context.Context, f *flooder) error {
	arguments := `{"text":"` + strings.Repeat("x", 1e6) + `"}`
	body := []byte(`{"arguments":` + arguments + `}`)
	wire, err := proto.Marshal(&remitv1.CallToolRequest{Name: "echo", Arguments: &remitv1.Json{Text: arguments}})
	if err != nil {
		return err
	}
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}}
	var sent atomic.Int64
	return f.together(ctx, f.scaled(5000), 16, func(ctx context.Context, c *client.Client, token string) error {
		if sent.Add(1)%2 == 0 {
			_, err := c.CallTool(ctx, &remitv1.CallToolRequest{}, grpc.ForceCodecV2(encoded{encoding.GetCodecV2("proto"), wire}))
			return err
		}
		return post(ctx, web, f.edges[0]["http"], "/tools/echo/call", token, body)
	})
}

// largeTasks waits for runs whose every task calls a tool with 1 MB of its own.
func largeTasks(ctx context.Context, f *flooder) error {
	request := &remitv1.RunRequest{
		Task: &remitv1.TaskSpec{
			Id: "each", ForEach: fmt.Sprintf("lists.range(%d)", f.scaled(500)), ExecutionModel: "tool", Tool: "send",
			Arguments: &remitv1.Json{Text: `{"to":"${{ string(item) }}","text":"${{ input.text }}"}`},
		},
		Input: &remitv1.Json{Text: `{"text":"` + strings.Repeat("x", 1e6) + `"}`},
	}
	return f.repeat(ctx, 10, 10, func(ctx context.Context) error {
		run, err := f.client.RunTaskAndWait(ctx, request)
		if err == nil && run.State != "completed" {
			err = fmt.Errorf("a run did not complete: %.300v", run)
		}
		return err
	})
}

// encoded sends the same bytes for any request.
type encoded struct {
	encoding.CodecV2
	wire []byte
}

func (e encoded) Marshal(any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(e.wire)}, nil
}

func post(ctx context.Context, web *http.Client, address, path, token string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Expect", "100-continue") // as curl does, so that a refusal is not lost in the upload
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	text, _ := io.ReadAll(response.Body) // the status says enough without it
	if response.StatusCode == http.StatusServiceUnavailable {
		return fault.Unavailable("%s", text)
	}
	return errors.New(response.Status + ": " + string(text))
}

func toolLists(ctx context.Context, f *flooder) error {
	before, err := f.ledgerBytes()
	if err != nil {
		return err
	}
	err = f.together(ctx, f.scaled(50), f.scaled(50), func(ctx context.Context, c *client.Client, _ string) error {
		for request, listed := (&remitv1.ListToolsRequest{PageSize: 1000}), 0; listed < listedTools; {
			page, err := c.ListTools(ctx, request)
			if err != nil {
				return err
			}
			if request.PageToken, listed = page.NextPageToken, listed+len(page.Tools); request.PageToken == "" && listed < listedTools {
				return fmt.Errorf("only %d tools were listed", listed)
			}
		}
		return nil
	})
	after, unread := f.ledgerBytes()
	report("tool-lists: the ledger's growth under the flooding team's authority", "MiB", float64(after-before)/(1<<20), atMost(1))
	return errors.Join(err, unread)
}
