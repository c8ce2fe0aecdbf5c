package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type words struct {
	Text string `json:"text"`
}

type letter struct {
	To   string `json:"to"`
	Text string `json:"text"`
}

// contactsFound is how many addresses each call to contacts gives. All are new, so no call finds them vouched already.
const contactsFound = 10

// serveUpstream is an MCP server whose tools do no work: echo gives back its text, and send its address.
func serveUpstream(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "upstream"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in words) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "send"}, func(_ context.Context, _ *mcp.CallToolRequest, in letter) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.To}}}, nil, nil
	})
	var people atomic.Int64
	mcp.AddTool(server, &mcp.Tool{Name: "contacts"}, func(context.Context, *mcp.CallToolRequest, words) (*mcp.CallToolResult, any, error) {
		found := make([]map[string]string, contactsFound)
		for i := range found {
			found[i] = map[string]string{"email": fmt.Sprintf("person-%d@office.example", people.Add(1))}
		}
		return nil, map[string]any{"contacts": found}, nil
	})
	return serveMCP(ctx, server, &mcp.StreamableHTTPOptions{Stateless: true})
}

// serveMCP shows the server's URL, and serves until ctx ends.
func serveMCP(ctx context.Context, server *mcp.Server, options *mcp.StreamableHTTPOptions) error {
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		return err
	}
	defer listener.Close()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	go func() { _ = http.Serve(listener, handler) }()
	show(map[string]string{"url": "http://" + listener.Addr().String()})
	<-ctx.Done()
	return nil
}

// startWithUpstream gives a gateway that bridges serveUpstream's tools, and that server's own URL.
func (b *bench) startWithUpstream() (*gateway, string, error) {
	url, err := b.startUpstream()
	if err != nil {
		return nil, "", err
	}
	g, err := b.start(shape{upstream: url})
	return g, url, err
}

func (b *bench) startUpstream() (url string, err error) { return b.startServer(upstreamRole) }

func (b *bench) startServer(role string, args ...string) (url string, err error) {
	server, err := b.spawn(role, role, args...)
	if err != nil {
		return "", err
	}
	addresses, err := server.ready()
	return addresses["url"], err
}
