//go:build browser

package console

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/provider"
)

const (
	hourSecs       = 3600
	forMaintainers = `{name: gated, tasks: [{id: work, verification_policy: human, validators: ["group:maintainers"]}]}`
)

// withSingleSignOn gives a stage whose people sign in at oidc-provider. To a browser, that is another site than the console.
func withSingleSignOn(t *testing.T, idTokenSecs int, hooks ...config.Webhook) *stage {
	return newStage(t, func(c *config.Config) {
		c.PublicURL = strings.Replace(c.PublicURL, "127.0.0.1", "localhost", 1)
		c.OIDC, _ = provider.Start(t, c.PublicURL+"/ui/", idTokenSecs)
		c.OIDC.Scopes, c.OIDC.AuthParams = []string{"email", "groups", "offline_access"}, map[string]string{"prompt": "consent"}
		c.Webhooks = hooks
		maintainers := c.OIDC.Groups[0].Scope
		maintainers.Actions, maintainers.Flows = []string{"verify", "observe"}, []string{"*"}
	})
}

// clickOn works a control with the pointer, once it would take a press.
func (b *tab) clickOn(label string) {
	b.t.Helper()
	b.reach(label)
	b.click(b.middleOf(label), 1)
}

// signOn goes through the provider's forms.
func (b *tab) signOn(name string) *tab {
	b.t.Helper()
	b.clickOn("Sign in with single sign-on")
	b.write("[name=login]", name)
	b.write("[name=password]", "any\r")
	b.clickOn("Continue")
	return b
}

func TestSigningOnAtOIDCProvider(t *testing.T) {
	t.Parallel()
	s := withSingleSignOn(t, hourSecs)
	open(t, s.URL+"/ui/").signOn("ben").sees("does not admit you")

	b := open(t, s.URL+"/ui/?namespace=default#/runs?state=failed").signOn("ada")
	b.sees("ada@example.com")
	b.until("location.href === %q", s.URL+"/ui/?namespace=default#/runs?state=failed")
	cookies := must.Get(chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})).Cookies
	if len(cookies) != 1 || !cookies[0].Secure || !cookies[0].HTTPOnly {
		t.Errorf("the cookies are %+v, want one that is Secure and HttpOnly", cookies)
	}
	b.do(chromedp.Reload())
	b.press("Sign out")
	b.sees("Sign in to Remit")
}

func TestASessionIsRenewedWhileAReasonIsTyped(t *testing.T) {
	t.Parallel()
	s := withSingleSignOn(t, 4)
	s.hire("worker", 1, giving("{}"))
	started := s.start(forMaintainers, fields{})
	b := open(t, s.URL+"/ui/#/approvals/"+s.await(started, "VERIFICATION_PENDING", 1).TaskId).signOn("ada")
	b.write("#reason", "Half")
	// The second renewal needs the refresh token that the first was given.
	for _, more := range []string{" a", " thought"} {
		b.until(`localStorage["remit.session"] !== %q`, eval[string](b, `localStorage["remit.session"]`))
		b.check(b.driver.keys(more))
	}
	b.press("Reject")
	if got := s.await(started, "VERIFICATION_FAILED", 1); got.Reason != "Half a thought" || got.Actor != "ada@example.com" {
		t.Errorf("the rejection is %v", got)
	}
}

func TestARunIsWatchedWhileItsEdgeStops(t *testing.T) {
	t.Parallel()
	s := withSingleSignOn(t, hourSecs)
	stopped := make(chan struct{})
	s.hire("worker", 1, func(ctx context.Context, task *agent.Task) (any, error) {
		_ = task.Progress(ctx, "Halfway there")
		select {
		case <-stopped:
		case <-ctx.Done():
		}
		return fields{}, nil
	})
	started := s.start("tasks: [{id: first}, {id: second, depends_on: [first]}]", fields{})
	b := open(t, s.URL+"/ui/#/runs/"+started.RunId).signOn("ada")
	b.sees("Halfway there")
	s.front.stopStreamingEdge()
	close(stopped)

	events := 0
	for _, err := range s.Operator.Events(t.Context(), started.RunId) {
		events += must.Get(1, err)
	}
	b.sees("2 of 2 tasks completed", "Run completed", "ada@example.com")
	b.counts(".timeline li", events)
	b.counts(".stale", 0)
}
