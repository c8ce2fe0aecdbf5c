//go:build browser

package console

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/oauthtest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestAPersonConnectsAndDisconnects(t *testing.T) {
	t.Parallel()
	g := newStage(t, func(c *config.Config) {
		c.MCPServers = map[string]config.MCPServer{"notes": {URL: oauthtest.New(t).URL, OAuth: &config.OAuth{Grant: config.AuthorizationCode}}}
	})
	b := open(t, g.URL+"/ui/callback/notes?state=forged&code=any").signIn(g.Token.Reveal())
	b.sees("this tab did not begin", "Missing")
	b.until(`(sessionStorage.setItem("remit.connecting", '{"server": "other", "state": "begun"}'), location.assign("callback/notes?state=begun&code=any"), true)`)
	b.sees("another server's provider", "Missing")
	b.until(`[...document.querySelectorAll("main button")].some((each) => each.innerText === "Connect" && !each.click())`)
	b.until(`((field) => field && (field.value = "ada", field.form.submit(), true))(document.querySelector("[name=login]"))`)
	b.sees("Connect again", "offline_access")
	b.until(`location.hash === "#/connections"`)
	b.look("connections")
	if got := must.Get(g.Operator.CallTool(t.Context(), &remitv1.CallToolRequest{Name: "my_notes"})); !strings.Contains(got.Result.Text, "the notes of ada") {
		t.Errorf("got %s", got)
	}
	b.press("Disconnect")
	b.sees("Disconnect operator from notes in default?")
	b.press("Disconnect")
	b.sees("Missing")
}
