package console

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/testkit/hosttest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestTextIsConvertedOnlyForASession(t *testing.T) {
	g := hosttest.Start(t, nil)
	ada := g.Entity("ada", "human", &remitv1.Scope{Actions: []string{"verify"}})
	v, text := visit(t, g.URL), fields{"text": "@@ -1 +1 @@\n-__a__\n+b", "before": "pay 5", "after": "pay 50"}
	v.with("Authorization", "Bearer "+ada.Token).want(401, "POST", "/ui/text/markdown", text)
	v.signIn(fields{"token": ada.Token})
	for route, want := range map[string]string{
		"markdown": `{"type":"strong","children":[{"type":"text","text":"a"}]}`,
		"diff":     `{"change":"added","after":1,"spans":[{"text":"pay "},{"text":"50","changed":true}]}`,
		"patch":    `{"change":"removed","before":1,"spans":[{"text":"__a__","changed":true}]}`,
	} {
		if got := v.want(200, "POST", "/ui/text/"+route, text).body; !strings.Contains(got, want) {
			t.Errorf("%s gave %s", route, got)
		}
		large := strings.Repeat("a", 300<<10)
		v.want(413, "POST", "/ui/text/"+route, fields{"text": large, "before": large})
		v.want(400, "POST", "/ui/text/"+route, []int{1})
	}
	must.Get(g.Operator.Revoke(t.Context(), &remitv1.RevokeRequest{Id: ada.GrantID}))
	v.want(401, "POST", "/ui/text/markdown", text)
}

func TestASessionReadsButCannotMakeEntitiesOrPolicy(t *testing.T) {
	g := hosttest.Start(t, nil)
	v := visit(t, g.URL)
	v.signIn(fields{"token": g.Token.Reveal()})
	for _, path := range []string{"/entities", "/policy", "/approvals/calls", "/audit/events"} {
		v.want(200, "GET", "/ui/api"+path, nil)
	}
	for _, path := range []string{"/entities", "/policy", "/entities/operator/rotate"} {
		v.want(404, "POST", "/ui/api"+path, fields{})
	}
	v.want(404, "GET", "/ui/api/task/run_a.b/assignment", nil)
}
