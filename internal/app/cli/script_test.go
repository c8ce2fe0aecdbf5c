package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/remit/remit/internal/app/cli"
	"github.com/remit/remit/internal/app/demo/crm"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/hosttest"
)

// patience is reached only by a test that is failing.
const patience = time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"remit": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

// runScripts gives each script a gateway of its own with the sample CRM, the operator's token, and these commands:
//
//	exits CODE ARG...            runs remit, which must end with that code
//	capture NAME [REGEXP]        sets a variable to the last standard output, or to the part in parentheses
//	event RUN TYPE [TEXT]        waits for an event, whose task or message must have the text
//	eventually REGEXP COMMAND... runs a command until its output matches
//	redefine DESCRIPTION         changes the CRM's get_account
//	offer                        adds the tools protest, which gives a JSON-RPC error, and attach
//	restart                      restarts the gateway
func runScripts(t *testing.T, dir string) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use sh")
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.txtar"))
	repository, err := filepath.Abs("../../..")
	if err != nil || files == nil {
		t.Fatal("no scripts", err)
	}
	for _, file := range files {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			w := &world{crm: crm.NewServer()}
			testscript.Run(t, testscript.Params{
				Files: []string{file}, RequireExplicitExec: true,
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits": exits, "capture": capture, "eventually": eventually,
					"event": w.event, "redefine": w.redefine, "offer": w.offer, "restart": func(*testscript.TestScript, bool, []string) { w.Restart() },
				},
				Setup: func(env *testscript.Env) error {
					w.start(t)
					env.Vars = append(env.Vars, "REMIT_URL="+w.URL, "REMIT_TOKEN="+w.Token.Reveal(), "OPERATOR="+w.Token.Reveal(),
						"GRPC="+w.Addresses["grpc"], "REMIT_CONTEXTS="+filepath.Join(env.WorkDir, "contexts.json"),
						"EXAMPLES="+filepath.Join(repository, "examples"), "DATA="+w.Config.Data)
					return nil
				},
			})
		})
	}
}

type world struct {
	*hosttest.Gateway
	crm *mcp.Server
}

func (w *world) start(t *testing.T) {
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return w.crm }, nil))
	t.Cleanup(upstream.Close)
	w.Gateway = hosttest.Start(t, func(c *config.Config) { c.MCPServers = map[string]config.MCPServer{"crm": {URL: upstream.URL}} })
}

func (w *world) event(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for e, err := range w.Operator.Events(ctx, args[0]) {
		ts.Check(err)
		ts.Logf("%s %s %s%s", e.Type, e.Task, e.Message, e.Reason)
		if e.Type == args[1] && strings.Contains(e.Task+" "+e.Message, strings.Join(args[2:], " ")) {
			return
		}
	}
	ts.Fatalf("the run ended with no such event")
}

func (w *world) redefine(_ *testscript.TestScript, _ bool, args []string) {
	w.crm.AddTool(&mcp.Tool{Name: "get_account", Description: args[0], InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "redefined"}}}, nil
		})
}

func (w *world) offer(*testscript.TestScript, bool, []string) {
	schema := map[string]any{"type": "object"}
	w.crm.AddTool(&mcp.Tool{Name: "protest", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such region"}
	})
	w.crm.AddTool(&mcp.Tool{Name: "attach", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		report := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///q1", Text: "Sales rose."}}
		return &mcp.CallToolResult{StructuredContent: map[string]int{"pages": 1}, Content: []mcp.Content{report}}, nil
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("remit", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		match := regexp.MustCompile(args[1]).FindStringSubmatch(value)
		if match == nil {
			ts.Fatalf("no match for %s", args[1])
		}
		value = match[1]
	}
	ts.Setenv(args[0], value)
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(patience); ts.Exec(args[1], args[2:]...) != nil || !want.MatchString(ts.ReadFile("stdout")); {
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s", want)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
