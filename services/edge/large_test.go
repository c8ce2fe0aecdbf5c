package edge_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/pkg/remitv1"
)

func TestAnA2ARequestThatMakesNoCallGivesItsRoomBack(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.InFlightMiB = 1 })
	unknown := `{"jsonrpc":"2.0","id":1,"method":"NoSuchMethod","params":{"text":"` + strings.Repeat("x", 200<<10) + `"}}`
	for range 10 {
		w.do(ada, "POST /a2a", unknown).want(t, 200, "-32601")
	}
}

func TestALargeGRPCRequestIsRefusedUnread(t *testing.T) {
	w := newWorld(t, func(c *config.Config) { c.Limits.InFlightMiB = 1 })
	started, _ := w.hang("CallTool")
	w.answer("Publish", &remitv1.PublishResponse{})
	dialSocket(t, w.edge.Addresses["ws"], ada).send(`{"id":1,"method":"CallTool","params":{"arguments":"%s"}}`, strings.Repeat("x", 600<<10))
	<-started

	never, _ := io.Pipe()
	defer never.Close()
	const declaresOneMiB = "\x00\x00\x10\x00\x00"
	body := struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader(declaresOneMiB), never), never}
	url := "http://" + w.edge.Addresses["grpc"] + remitv1.ChannelService_Publish_FullMethodName
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
	request.Header = http.Header{"Authorization": {"Bearer " + ada}, "Content-Type": {"application/grpc"}}
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	wantText(t, fmt.Sprint(response.Header), "limits.in_flight_mib")
}
