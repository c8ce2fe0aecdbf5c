package edge_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/admission"
)

// seldom is a rate with a burst of one, which no test outlasts.
const seldom = 0.001

func TestATokenPastItsRateIsRefusedAtTheEdge(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.TokenRate = seldom })
	w.answer("WhoAmI", &remitv1.Identity{})
	w.do(ada, "GET /whoami", "").want(t, 200)
	refused := w.do(ada, "GET /whoami", "")
	refused.want(t, 429, "RATE_LIMITED", "this token")
	if after, _ := strconv.Atoi(refused.header.Get("Retry-After")); after < 900 || after > 1000 || w.resolutions.Load() != 1 {
		t.Errorf("got Retry-After %d after %d resolutions", after, w.resolutions.Load())
	}
	w.do("ada/2", "GET /whoami", "").want(t, 200)
}

func TestAnEntityPastItsRateCanStillRevoke(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.EntityRate = seldom })
	w.answer("WhoAmI", &remitv1.Identity{})
	w.answer("Revoke", &remitv1.Revocation{Kind: "token"})
	w.do(ada, "GET /whoami", "").want(t, 200)
	w.do("ada/2", "GET /whoami", "").want(t, 429, "entity")
	w.stateless("ada/2", "tools/call", "remit_whoami", "{}").want(t, 200, "RATE_LIMITED", `"isError":true`)
	w.do("bob/1", "GET /whoami", "").want(t, 200)
	w.do(ada, "POST /revoke", "").want(t, 200)
	w.stateless(ada, "tools/call", "remit_revoke", "{}").want(t, 200, `"kind":"token"`)
}

// start sends a request that the test does not wait for.
func (c caller) start(token, route string) {
	request := c.request(token, route, nil)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}()
}

func TestWorkInFlightIsBoundedAndShared(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.InFlight = 5 })
	started, _ := w.hang("ListRuns")
	waiting, _ := w.hang("GetRun")
	w.answer("WhoAmI", &remitv1.Identity{})
	w.answer("Revoke", &remitv1.Revocation{})
	for range 10 {
		w.start(ada, "GET /runs/r?wait=true") // a wait holds no ordinary slot
		<-waiting
	}
	for range 4 {
		w.start(ada, "GET /runs")
		<-started
	}
	w.do(ada, "GET /whoami", "").want(t, 503, "in flight")
	w.do("bob/1", "GET /whoami", "").want(t, 200)

	w.start("bob/1", "GET /runs")
	<-started
	resolved := w.resolutions.Load()
	busy := w.do("forged", "GET /whoami", "")
	if busy.want(t, 503); busy.header.Get("Retry-After") == "" || w.resolutions.Load() != resolved {
		t.Errorf("got headers %v, and %d more resolutions", busy.header, w.resolutions.Load()-resolved)
	}
	w.do(ada, "POST /revoke", "").want(t, 200)
	w.do("new/1", "POST /revoke", "").want(t, 200)
}

func TestNewRunsLeaveRoomForOtherWork(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.InFlight = 10 })
	started, _ := w.hang("RunFlow")
	w.answer("WhoAmI", &remitv1.Identity{})
	for range 4 {
		w.start(ada, "POST /task/run")
		<-started
	}
	w.do(ada, "POST /task/run", "").want(t, 503, "in flight")
	w.do(ada, "GET /whoami", "").want(t, 200)
}

func TestLargeRequestsInFlightAreBoundedByTheirSize(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.InFlightMiB = 1 })
	started, _ := w.hang("CallTool")
	w.answer("Publish", &remitv1.PublishResponse{})
	text := func(kib int) string { return `"` + strings.Repeat("x", kib<<10) + `"` }
	publish := func(token string, kib int) reply {
		return w.do(token, "POST /channels/c/publish", `{"payload":`+text(kib)+`}`)
	}
	for range 3 { // each gives its room back
		publish(ada, 600).want(t, 200)
	}
	socket := dialSocket(t, w.edge.Addresses["ws"], ada).send(`{"id":1,"method":"CallTool","params":{"arguments":%s}}`, text(600))
	<-started

	const heavy = "too many large requests"
	wantText(t, socket.send(`{"id":2,"method":"Publish","params":{"payload":%s}}`, text(300)).next("2"), heavy)
	ctx, conn := dialGRPC(t, w.edge.Addresses["grpc"], ada)
	_, err := remitv1.NewChannelServiceClient(conn).Publish(ctx, &remitv1.PublishRequest{Payload: &remitv1.Json{Text: text(300)}})
	wantText(t, fmt.Sprint(err), heavy)
	wantText(t, fmt.Sprint(err), "limits.in_flight_mib")
	for _, route := range []string{"POST /channels/c/publish", "POST /mcp"} {
		never, _ := io.Pipe()
		declared := w.request(ada, route, never)
		declared.ContentLength = 300 << 10
		w.send(declared).want(t, 503, heavy)
		never.Close()
		w.send(w.request(ada, route, io.MultiReader(strings.NewReader(text(257))))).want(t, 503, heavy)
	}
	publish(ada, 60).want(t, 200)
	publish("bob/1", 300).want(t, 200)
}

func TestEverythingMissingOrForbiddenLooksAlike(t *testing.T) {
	g := newGateway(t)
	run := field(t, g.do(g.operator(), "POST /task/run", `{"task":{"id":"a"}}`).body, "run_id")
	runner := g.Entity("runner", "agent", &remitv1.Scope{Actions: []string{"run"}}).Token
	first := g.do(runner, "GET /runs/missing", "")
	for _, route := range []string{"GET /runs/missing", "GET /runs/" + run, "GET /task/" + run + "/stream", "GET /entities", "GET /nowhere", "PUT /runs"} {
		start := time.Now()
		got := g.do(runner, route, "")
		if got.want(t, 404, first.body); time.Since(start) < admission.Floor || len(got.header) != len(first.header) {
			t.Errorf("%s took %v, with headers %v", route, time.Since(start), got.header)
		}
	}
}

func TestEveryTransportContinuesTheCallersTrace(t *testing.T) {
	const trace = "0af7651916cd43dd8448eb211c80319c"
	parent := "00-" + trace + "-b7ad6b7169203331-01"
	w := newWorld(t)
	w.on("WhoAmI", func(ctx context.Context, _ string, _ proto.Message, _ *mesh.Outbox) (proto.Message, error) {
		return &remitv1.Identity{Name: telemetry.Traceparent(ctx)}, nil
	})
	w.do(ada, "GET /whoami", "", "traceparent", parent).want(t, 200, trace)
	wantText(t, dialSocket(t, w.edge.Addresses["ws"], ada).send(`{"id":1,"method":"WhoAmI","traceparent":%q}`, parent).next("1"), trace)
	session := w.postMCP(ada, initialize).header.Get("Mcp-Session-Id")
	call := strings.Replace(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"remit_whoami","_meta":{"traceparent":"?"}}}`, "?", parent, 1)
	w.postMCP(ada, call, "Mcp-Session-Id", session).want(t, 200, trace)
	ctx, conn := dialGRPC(t, w.edge.Addresses["grpc"], ada)
	who, _ := remitv1.NewAuthorityServiceClient(conn).WhoAmI(metadata.AppendToOutgoingContext(ctx, "traceparent", parent), &remitv1.WhoAmIRequest{})
	wantText(t, who.GetName(), trace)
}
