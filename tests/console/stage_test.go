//go:build browser

package console

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/app/demo/crm"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/hosttest"
	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// stage is a gateway with the sample CRM behind it. Browsers reach it through a balancer.
type stage struct {
	*hosttest.Gateway
	// URL is the balancer's.
	URL   string
	t     *testing.T
	crm   *mcp.Server
	front *balancer
}

func newStage(t *testing.T, configure ...func(*config.Config)) *stage {
	tools := crm.NewServer()
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(upstream.Close)
	front := newBalancer(t)
	g := hosttest.Start(t, func(c *config.Config) {
		c.PublicURL, c.MCPServers = front.URL, map[string]config.MCPServer{"crm": {URL: upstream.URL}}
		for _, change := range configure {
			change(c)
		}
	})
	return &stage{Gateway: g, URL: g.Config.PublicURL, t: t, crm: tools, front: front.serve(g)}
}

func (s *stage) SignInLink() string {
	return s.URL + strings.TrimPrefix(s.Gateway.SignInLink(), s.Gateway.URL)
}

func (s *stage) Restart() {
	s.front.stopAll()
	s.Gateway.Restart()
	s.front.serve(s.Gateway)
}

func (s *stage) employ(as *client.Client, concurrency int, handle agent.Handler) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// An agent that a test revokes stops with an error.
		_ = agent.Agent{Client: as, Handle: handle, Concurrency: concurrency, Log: slog.New(slog.DiscardHandler)}.Run(s.t.Context())
	}()
	s.t.Cleanup(func() { <-done })
}

func (s *stage) hire(name string, concurrency int, handle agent.Handler) {
	s.employ(s.Entity(name, "agent", &remitv1.Scope{Actions: []string{"bid"}, Capabilities: []string{"*"}}).Client, concurrency, handle)
}

func (s *stage) start(spec string, input any) *remitv1.Run {
	return must.Get(s.Operator.RunFlow(s.t.Context(), &remitv1.RunRequest{Spec: must.Get(flow.Parse("flow.yaml", []byte(spec))), Input: must.Get(client.JSON(input))}))
}

// await gives the nth event of a type in a run.
func (s *stage) await(run *remitv1.Run, kind string, nth int) *remitv1.Event {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for event, err := range s.Operator.Events(ctx, run.RunId) {
		if must.Get(event, err).Type == kind {
			if nth--; nth == 0 {
				return event
			}
		}
	}
	s.t.Fatalf("the run ended with no %s", kind)
	return nil
}

// redefine changes what the CRM says of get_account.
func (s *stage) redefine(description string) {
	type arguments struct {
		AccountID string `json:"account_id"`
		Region    string `json:"region" jsonschema:"the region that the account is in"`
	}
	mcp.AddTool(s.crm, &mcp.Tool{Name: "get_account", Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(true)}},
		func(context.Context, *mcp.CallToolRequest, arguments) (*mcp.CallToolResult, crm.Account, error) {
			return nil, crm.Account{}, nil
		})
}
