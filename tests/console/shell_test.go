//go:build browser

package console

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/oauthtest"
	"github.com/remit/remit/internal/testkit/oidctest"
	"github.com/remit/remit/pkg/remitv1"
)

func TestSectionsOnAPhone(t *testing.T) {
	t.Parallel()
	g := newStage(t)
	b := open(t, g.SignInLink())
	shows := func(sections string) {
		t.Helper()
		b.until(`[...document.querySelector("nav").children].filter((each) => each.offsetHeight >= 44 && each.scrollWidth <= each.clientWidth &&
			each.getBoundingClientRect().right <= innerWidth).map((each) => each.innerText.trim()).join(" ") === %q`, sections)
	}
	b.do(chromedp.EmulateViewport(360, 800))
	shows("Runs Approvals Authority Agents More")
	b.press("More")
	shows("Runs Approvals Authority Agents Tools Connections Flows Policy Search Record Less")
	b.look("sections")
	b.do(chromedp.EmulateViewport(360, 800))
	b.press("Policy")
	b.sees("No policy")
	shows("Runs Approvals Authority Policy More")

	b = open(t, g.URL+"/ui/").signIn(g.Entity("gil", "human", &remitv1.Scope{Actions: []string{"govern"}}).Token)
	b.do(chromedp.EmulateViewport(360, 800))
	shows("Authority Tools Policy")
}

func TestConnectingInAChosenNamespace(t *testing.T) {
	t.Parallel()
	provider := oidctest.New(t)
	scope := &remitv1.Scope{Actions: []string{"call"}, Tools: []*remitv1.ToolRule{{Name: "*"}}}
	g := newStage(t, func(c *config.Config) {
		c.MCPServers = map[string]config.MCPServer{"notes": {URL: oauthtest.New(t).URL, OAuth: &config.OAuth{Grant: config.AuthorizationCode}, Namespaces: []string{"default", "lab"}}}
		c.OIDC = provider.Config(config.OIDCGroup{Name: "finance", Scope: scope}, config.OIDCGroup{Name: "research", Namespace: "lab", Scope: scope})
	})
	b := open(t, g.URL+"/ui/#/connections").signIn(provider.Token(oidctest.Person("ada", "finance", "research")))
	b.sees("Your accounts in default")
	b.until(`(sessionStorage.setItem("remit.connecting", '{"server": "notes", "state": "begun", "within": "lab"}'), location.assign("callback/notes?state=begun&error=access_denied"), true)`)
	b.sees("Your accounts in lab", "refused the connection (access_denied)", "Missing")
	b.until(`!document.querySelector("main .primary").click()`)
	b.until(`((field) => field && (field.value = "ada", field.form.submit(), true))(document.querySelector("[name=login]"))`)
	b.sees("Your accounts in lab", "Connect again")
	b.choose("default")
	b.sees("Your accounts in default", "Missing")
	b.choose("lab")
	b.press("Disconnect")
	b.sees("Disconnect ada@example.com from notes in lab?")
	b.press("Disconnect")
	b.counts("main .danger", 0)
	b.sees("Your accounts in lab", "Missing")
}
