//go:build linux

// Package limits_test tries each stated limit, at it and far past it, on a real
// `remit dev` process, and holds that process to a ceiling on memory.
package limits_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/process"
)

const (
	mib = 1 << 20
	// The ceilings on the peak resident memory of all six services and NATS, in MiB.
	whileRefusing = 512
	whileWorking  = 1024
)

func TestMain(m *testing.M) { process.Main(m) }

type object = map[string]any

type gateway struct {
	*testing.T
	*client.Client
	ctx        context.Context
	dev        *process.Process
	url, token string
}

func start(t *testing.T, settings object) *gateway {
	t.Parallel()
	data := t.TempDir()
	g := &gateway{T: t, dev: process.Remit(t, "dev", "dev", "--config", process.Config(t, data, settings))}
	g.url = g.dev.Ready()["url"]
	g.Client, g.token = process.Operator(t, data, g.url)
	ctx, cancel := context.WithTimeout(t.Context(), 2*process.Patience)
	t.Cleanup(cancel)
	g.ctx = ctx
	return g
}

// peakedUnder checks the most memory that the process has held so far.
func (g *gateway) peakedUnder(ceiling int) {
	g.Helper()
	_, line, _ := strings.Cut(string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", g.dev.PID())))), "VmHWM:")
	var kib int
	must.Get(fmt.Sscan(line, &kib))
	g.Logf("peak memory %d MiB", kib>>10)
	build, _ := debug.ReadBuildInfo()
	if raced := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}); kib>>10 > ceiling && !raced {
		g.Errorf("that is over the ceiling of %d MiB", ceiling)
	}
}

func (g *gateway) refused(what string, err error, reason, naming string) {
	g.Helper()
	if client.Reason(err) != reason || !strings.Contains(client.Message(err), naming) {
		g.Errorf("%s: got %.300v (%s), want %s with %q", what, err, client.Reason(err), reason, naming)
	}
}

// post sends a body as it is, and gives the status and the reply.
func (g *gateway) post(token, path string, body io.Reader) (int, string) {
	request := must.Get(http.NewRequestWithContext(g.ctx, http.MethodPost, g.url+path, body))
	request.Header.Set("Authorization", "Bearer "+token)
	response := must.Get(http.DefaultClient.Do(request)) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body)))
}

func (g *gateway) entity(name string, scope *remitv1.Scope) *client.Client {
	return g.WithToken(must.Get(g.CreateEntity(g.ctx, &remitv1.CreateEntityRequest{Name: name, Kind: "agent", Scope: scope})).Token)
}

// serve runs an agent until the test ends.
func (g *gateway) serve(handle agent.Handler) {
	a := agent.Agent{
		Client: g.entity("worker", &remitv1.Scope{Actions: []string{"bid"}, Capabilities: []string{"*"}}),
		Handle: handle, Standing: &agent.Bid{}, Concurrency: 128, Log: slog.New(slog.DiscardHandler),
	}
	done := make(chan struct{})
	go func() { defer close(done); _ = a.Run(g.ctx) }()
	g.Cleanup(func() { <-done })
}

func (g *gateway) submit(yaml, input string) (*remitv1.Run, error) {
	return g.RunFlowAndWait(g.ctx, &remitv1.RunRequest{Spec: must.Get(flow.Parse("test.yaml", []byte(yaml))), Input: &remitv1.Json{Text: input}})
}

// run waits for a run to end in a state, with words in its reason.
func (g *gateway) run(yaml, input, state, words string) *remitv1.Run {
	g.Helper()
	run := must.Get(g.submit(yaml, input))
	if run.State != state || !strings.Contains(run.Reason, words) {
		g.Fatalf("the run is %s (%.300s), want %s (%s)", run.State, run.Reason, state, words)
	}
	return run
}

func (g *gateway) output(run *remitv1.Run) string {
	return must.Get(g.GetArtifact(g.ctx, &remitv1.GetArtifactRequest{Id: run.Tasks[0].TaskId})).Output.Text
}

func relay(_ context.Context, task *agent.Task) (any, error) { return task.Input, nil }

// list is a JSON list of n zeros.
func list(n int) string { return "[" + strings.Repeat("0,", n-1) + "0]" }
