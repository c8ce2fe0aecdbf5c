//go:build browser

package console

import (
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/oidctest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestAPersonChoosesATeam(t *testing.T) {
	t.Parallel()
	provider := oidctest.New(t)
	g := newStage(t, func(c *config.Config) {
		c.OIDC = provider.Config(config.OIDCGroup{Name: "finance", Scope: &remitv1.Scope{Actions: []string{"verify"}}},
			config.OIDCGroup{Name: "research", Namespace: "lab", Scope: &remitv1.Scope{Actions: []string{"audit"}}})
	})
	b := open(t, g.URL+"/ui/#/authority").signIn(provider.Token(oidctest.Person("ada", "finance", "research")))
	b.sees("Approvals", "in default")
	b.choose("lab")
	b.sees("Record", "in lab")

	must.Get(g.Operator.BlockPerson(t.Context(), &remitv1.BlockRequest{Name: "ada@example.com", Namespace: "lab"}))
	b.sees("Approvals", "in default")
	b.counts(".me select", 0)
}
