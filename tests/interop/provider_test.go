//go:build interop

package interop_test

import (
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/hosttest"
	"github.com/remit/remit/tests/internal/provider"
)

// withOIDCProvider starts npm's oidc-provider and a gateway, both over HTTPS. It also gives the environment in which Node trusts them.
func withOIDCProvider(t *testing.T, configure func(*config.OIDC)) (*hosttest.Gateway, []string) {
	g := hosttest.Start(t, func(c *config.Config) {
		// ID tokens of 29 seconds are so near their end that the console renews them when asked.
		c.OIDC, c.TLS = provider.Start(t, "https://"+c.Listen.HTTP+"/ui/", 29)
		configure(&c.OIDC)
	})
	return g, []string{"NODE_EXTRA_CA_CERTS=" + g.Config.TLS.CertFile}
}

func TestTheSDKsClientSignsInOverTLS(t *testing.T) {
	t.Parallel()
	g, trust := withOIDCProvider(t, func(*config.OIDC) {})
	for _, listener := range []string{"mcp", "http"} {
		endpoint := "https://" + g.Addresses[listener] + "/mcp"
		prints(t, command(t, trust, "node", "node/signin.js", "mcp", endpoint), endpoint+" openid email profile groups ada@example.com")
	}
}

func TestTheConsoleRenewsAtOIDCProvider(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]func(*config.OIDC){
		"public":         func(*config.OIDC) {},
		"with an origin": func(o *config.OIDC) { o.SendOrigin = true },
		"with a secret":  func(o *config.OIDC) { o.ClientID, o.ClientSecret = "remit-console-confidential", "not-a-real-secret" },
	} {
		t.Run(name, func(t *testing.T) {
			g, trust := withOIDCProvider(t, func(o *config.OIDC) {
				o.Scopes, o.AuthParams = []string{"email", "groups", "offline_access"}, map[string]string{"prompt": "consent"}
				client(o)
			})
			prints(t, command(t, trust, "node", "node/signin.js", "console", g.URL), "ada@example.com renewed")
		})
	}
}
