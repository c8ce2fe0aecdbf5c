//go:build linux

package deploy_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"net/http"

	"github.com/coder/websocket"
	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/examples/flows"
	"github.com/remit/remit/internal/app/demo"
	"github.com/remit/remit/internal/app/demo/agents"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/natsclient"
	"github.com/remit/remit/tests/internal/process"
)

func TestCompose(t *testing.T) {
	t.Parallel()
	traces := newReceiver(t)
	c := load(t, map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": traces.URL}, "docker-compose.yml")
	hook := c.addWebhook()
	nodes, replicas := c.up()
	c.everyListenerHasTLS(replicas[0])
	c.runReference(c.operator(replicas[0]))
	c.webhookIsServed(hook, c.operator(replicas[0]))
	traces.awaitConnected(t, six)
	c.forbiddenIsRefused()
	c.certificatesAreWatched(replicas)
	c.reloadsAreWatched(replicas[slices.Index(six, "bidding")])
	c.aNewReleaseStartsFromSharedSnapshots(replicas)
	if out := replicas[len(six)-1].exec("key", "recover"); !strings.Contains(out, c.token()) || strings.Contains(out, "Violation") || strings.Contains(out, "WARN") {
		t.Errorf("remit key recover, as authority: %s", out)
	}

	c.create("setup").start().succeed() // as every `docker compose up` does
	c.create("streams").start().succeed()
	replicas = append(replicas, c.add("execution", "execution", "edge", "edge")...)
	listed := c.create("streams").exec("status", "--wait", "2s")
	if strings.Count(listed, "\nedge ") != 3 || strings.Count(listed, "\nexecution ") != 3 {
		t.Errorf("remit status:\n%s", listed)
	}
	reloaded := c.create("streams").exec("reload", "--wait", "2s")
	if strings.Count(reloaded, " reloaded\n") != len(replicas) || strings.Contains(reloaded, "different configs") {
		t.Errorf("remit reload:\n%s", reloaded)
	}

	work := c.startLoad(replicas)
	for _, r := range replicas {
		work.progress()
		r.stop()
		r.start().FirstLine()
	}
	work.progress()
	nodes[0].stop()
	nodes[0].start()
	work.finish()
	for _, r := range replicas {
		eventually(t, r.name+" is healthy", func() error { return r.command(r.service.Healthcheck.Test[2:]...).Run() })
	}
	c.noneWasDenied(replicas)
	c.loseAndRestore(nodes[0], replicas)
}

func TestComposeWithACluster(t *testing.T) {
	t.Parallel()
	c := load(t, nil, "docker-compose.yml", "docker-compose.cluster.yml")
	hook := c.addWebhook()
	notes := c.addPersonalServer()
	c.addTrimming()
	nodes, replicas := c.up()
	c.everyListenerHasTLS(replicas[0])
	c.runReference(c.operator(replicas[0]))
	c.webhookIsServed(hook, c.operator(replicas[0]))
	c.connectionIsServed(notes, c.operator(replicas[0]))
	c.ledgerIsTrimmed(c.operator(replicas[0]))
	nodes[0].Kill()
	eventually(t, "two nodes take a write", func() error {
		_, err := c.operator(replicas[0]).DeriveToken(t.Context(), &remitv1.DeriveTokenRequest{Scope: &remitv1.Scope{Actions: []string{"observe"}}})
		return err
	})
	c.noneWasDenied(replicas)
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), process.Patience)
	defer cancel()
	var pause backoff.Backoff
	for err := check(); err != nil; err = check() {
		if pause.Wait(ctx) != nil {
			t.Fatalf("waiting until %s: %v", what, err)
		}
	}
}

func (c *compose) token() string {
	return strings.TrimSpace(string(must.Get(os.ReadFile(c.file("authority", "operator.token")))))
}

func (c *compose) client(url string) *client.Client {
	gateway := must.Get(client.New(url, c.token(), client.WithTLS(must.Get(config.TrustCA(c.file("public", "ca.crt"))))))
	c.t.Cleanup(func() { _ = gateway.Close() })
	return gateway
}

func (c *compose) operator(edge *container) *client.Client {
	return c.client("https://" + edge.env["REMIT_LISTEN_HTTP"])
}

func (c *compose) everyListenerHasTLS(edge *container) {
	t, ca := c.t, c.file("public", "ca.crt")
	ctx, cancel := context.WithTimeout(t.Context(), process.Patience)
	defer cancel()
	// A large message crosses between the edge's account and the services' in parts, each way.
	grpc, large := c.client("grpcs://"+edge.env["REMIT_LISTEN_GRPC"]), `"`+strings.Repeat("x", 2<<20)+`"`
	must.Get(grpc.CreateChannel(ctx, &remitv1.CreateChannelRequest{Name: "news"}))
	must.Get(grpc.Publish(ctx, &remitv1.PublishRequest{Name: "news", Payload: &remitv1.Json{Text: large}}))
	native := must.Get(natsclient.Connect(c.address("nats-1:4222"), c.token(), nats.RootCAs(ca)))
	defer native.Close()
	for item, err := range native.Stream(ctx, "channel.news", nil) {
		if !strings.Contains(string(item), large) {
			t.Errorf("over NATS: %.100s, %v", item, err)
		}
		break
	}

	web := &http.Client{Transport: &http.Transport{TLSClientConfig: must.Get(config.TrustCA(ca))}}
	socket, _, err := websocket.Dial(ctx, "wss://"+edge.env["REMIT_LISTEN_WS"]+"/ws", &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	_ = socket.CloseNow()

	cli := &container{compose: c, env: map[string]string{
		"REMIT_URL": "https://" + edge.env["REMIT_LISTEN_HTTP"], "REMIT_MCP_URL": "https://" + edge.env["REMIT_LISTEN_MCP"] + "/mcp", "REMIT_TOKEN": c.token(),
	}}
	if out, err := cli.command("whoami").CombinedOutput(); err == nil || !strings.Contains(string(out), "certificate") {
		t.Errorf("without the CA: %v, %s", err, out)
	}
	cli.env["REMIT_CA_FILE"] = ca
	cli.exec("whoami")
	cli.exec("mcp") // it checks its token at the MCP endpoint, and ends with its input
}

func (c *compose) runReference(operator *client.Client) {
	t := c.t
	ctx, cancel := context.WithTimeout(t.Context(), process.Patience)
	var working sync.WaitGroup
	defer working.Wait()
	defer cancel()
	must.Get(operator.ListTools(ctx, &remitv1.ListToolsRequest{}))
	cast := must.Get(demo.Prepare(ctx, operator, false))
	for _, a := range []agent.Agent{{Client: cast.Scorer, Handle: agents.Score}, {Client: cast.Writer, Handle: agents.Write}} {
		a.Log = slog.New(slog.DiscardHandler)
		working.Go(func() { _ = a.Run(ctx) })
	}
	traced := telemetry.Continue(ctx, "00-"+traceID+"-"+callerSpan+"-01")
	run := must.Get(cast.Analyst.RunFlow(traced, &remitv1.RunRequest{Flow: demo.Flow, Input: &remitv1.Json{Text: `{"region":"EMEA"}`}}))
	var last *remitv1.Event
	for event, err := range cast.Analyst.Events(traced, run.RunId) {
		if err != nil {
			t.Fatal(err)
		}
		if last = event; event.Type == "VERIFICATION_PENDING" {
			must.Get(cast.Director.Verify(ctx, &remitv1.VerifyRequest{Id: event.TaskId, Digest: event.Digest, Passed: new(true)}))
		}
	}
	if last.GetType() != "RUN_COMPLETED" {
		t.Fatalf("the reference flow ended with %v", last)
	}
}

func (c *compose) noneWasDenied(replicas []*container) {
	for _, r := range replicas {
		if log := r.Log(); strings.Contains(strings.ToLower(log), "permissions violation") {
			c.t.Errorf("%s lacks a permission:\n%s", r.name, log)
		}
	}
}

// traffic keeps a run going through each edge.
type traffic struct {
	t                   *testing.T
	accepted, completed atomic.Int64
	ending              atomic.Bool
	submitters          sync.WaitGroup
}

func (c *compose) startLoad(replicas []*container) *traffic {
	t, load := c.t, &traffic{t: c.t}
	ctx, cancel := context.WithTimeout(t.Context(), 2*process.Patience)
	var working sync.WaitGroup
	t.Cleanup(func() { cancel(); working.Wait(); load.submitters.Wait() })
	spec := must.Get(flow.Parse("three-stages.yaml", must.Get(flows.FS.ReadFile("three-stages.yaml"))))
	for i, edge := range slices.DeleteFunc(slices.Clone(replicas), func(r *container) bool { return r.name != "edge" }) {
		operator := c.operator(edge)
		echo := must.Get(operator.CreateEntity(ctx, &remitv1.CreateEntityRequest{
			Name: fmt.Sprint("echo-", i), Kind: "agent", Scope: &remitv1.Scope{Actions: []string{"bid"}, Capabilities: []string{"echo"}},
		}))
		working.Go(func() {
			_ = agent.Agent{Client: operator.WithToken(echo.Token), Log: slog.New(slog.DiscardHandler),
				Handle: func(context.Context, *agent.Task) (any, error) { return map[string]string{"text": "hello"}, nil },
			}.Run(ctx)
		})
		load.submitters.Go(func() {
			for n := 0; !load.ending.Load() && ctx.Err() == nil; n++ {
				if err := load.one(ctx, operator, &remitv1.RunRequest{Spec: spec, IdempotencyKey: fmt.Sprint(i, "-", n)}); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return load
}

func (l *traffic) one(ctx context.Context, operator *client.Client, request *remitv1.RunRequest) error {
	run, err := operator.RunFlow(ctx, request)
	for status.Code(err) == codes.Unavailable && backoff.Sleep(ctx, 50*time.Millisecond) == nil {
		run, err = operator.RunFlow(ctx, request)
	}
	if err != nil {
		return err
	}
	l.accepted.Add(1)
	for id := run.RunId; run.GetState() != "completed"; run, err = operator.GetRun(ctx, &remitv1.GetRunRequest{Id: id}) {
		if going := run.GetState() == "running" || status.Code(err) == codes.Unavailable; !going || backoff.Sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("run %s was lost: %v, %w", id, run, err)
		}
	}
	l.completed.Add(1)
	return nil
}

// progress waits for one more run to complete.
func (l *traffic) progress() {
	before := l.completed.Load()
	eventually(l.t, "a run completes", func() error {
		if l.completed.Load() == before {
			return fmt.Errorf("%d of %d have", before, l.accepted.Load())
		}
		return nil
	})
}

func (l *traffic) finish() {
	l.progress()
	l.ending.Store(true)
	l.submitters.Wait()
	l.t.Logf("%d runs were accepted, and %d completed", l.accepted.Load(), l.completed.Load())
}
