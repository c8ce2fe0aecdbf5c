package edge_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/pkg/remitv1"
)

// stall begins a revocation whose body never comes, and reports whether it got a slot.
func (c caller) stall(token string) bool {
	conn, err := net.Dial("tcp", c.address)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /revoke HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n", c.address, token)
	var status int
	if _, err := fmt.Fscanf(bufio.NewReader(conn), "HTTP/1.1 %d", &status); err != nil {
		c.t.Fatal(err)
	}
	return status == http.StatusContinue
}

func TestAnAdminCanRevokeTokensThatFillTheSlotsForRevoking(t *testing.T) {
	g := newGateway(t, func(c *config.Config) { c.Limits.InFlight = 5 })
	admin := g.Entity("ada", "human", &remitv1.Scope{Actions: []string{"admin", "run"}}).Token
	g.do(admin, "GET /whoami", "").want(t, 200)
	derived := g.do(admin, "POST /tokens", `{"scope":{"actions":["run"]}}`)
	derived.want(t, 200)
	other := g.Entity("bob", "agent", &remitv1.Scope{Actions: []string{"run"}})
	flooding := map[string]string{field(t, derived.body, "grant_id"): field(t, derived.body, "token"), other.GrantID: other.Token}
	for _, token := range flooding {
		for g.stall(token) {
		}
		g.do(token, "POST /revoke", "{}").want(t, 503, "in flight")
	}
	for id, token := range flooding {
		g.do(admin, "POST /revoke", fmt.Sprintf(`{"id":%q}`, id)).want(t, 200)
		g.do(token, "GET /whoami", "").want(t, 401)
	}
}
