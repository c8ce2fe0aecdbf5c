// Package console tests the web console against a whole gateway. The tests that
// drive a browser need the build tag browser.
package console

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/remit/remit/internal/testkit/hosttest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// userAgent keeps what a browser would: cookies, and the page's half of a session.
type userAgent struct {
	t       *testing.T
	url     string
	header  http.Header
	cookies map[string]*http.Cookie
}

type reply struct {
	status int
	header http.Header
	body   string
}

func visit(t *testing.T, gateway string) *userAgent {
	return &userAgent{t, gateway, http.Header{"Origin": {gateway}}, map[string]*http.Cookie{}}
}

// with gives a copy that sends other headers, as names and values in turn.
func (v *userAgent) with(pairs ...string) *userAgent {
	other := &userAgent{v.t, v.url, v.header.Clone(), maps.Clone(v.cookies)}
	for i := 0; i < len(pairs); i += 2 {
		other.header.Set(pairs[i], pairs[i+1])
	}
	return other
}

func (v *userAgent) send(method, path string, body any) reply {
	v.t.Helper()
	var content io.Reader
	if body != nil {
		content = strings.NewReader(string(must.Get(json.Marshal(body))))
	}
	request := must.Get(http.NewRequestWithContext(v.t.Context(), method, v.url+path, content))
	request.Header = v.header.Clone()
	for _, cookie := range v.cookies {
		request.AddCookie(cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	for _, cookie := range response.Cookies() {
		if v.cookies[cookie.Name] = cookie; cookie.MaxAge < 0 {
			delete(v.cookies, cookie.Name)
		}
	}
	return reply{response.StatusCode, response.Header, string(must.Get(io.ReadAll(response.Body)))}
}

func (v *userAgent) want(status int, method, path string, body any) reply {
	v.t.Helper()
	got := v.send(method, path, body)
	if got.status != status {
		v.t.Fatalf("%s %s answered %d, want %d: %s", method, path, got.status, status, got.body)
	}
	return got
}

type fields = map[string]string

func (r reply) field(name string) string {
	var all fields
	_ = json.Unmarshal([]byte(r.body), &all)
	return all[name]
}

func (v *userAgent) signIn(proof fields) reply {
	v.t.Helper()
	got := v.want(200, "POST", "/ui/session", proof)
	v.header.Set("Remit-Session", got.field("session"))
	return got
}

func TestEveryReplyCarriesThePolicy(t *testing.T) {
	v := visit(t, hosttest.Start(t, nil).URL)
	for path, kind := range map[string]string{
		"/ui/": "text/html", "/ui/main.js": "text/javascript", "/ui/style/base.css": "text/css", "/ui/icon.svg": "image/svg+xml",
		"/ui/lib/": "application/json", "/ui/%2e%2e%2fconsole.go": "application/json", "/ui/api/runs": "application/json",
	} {
		got := v.send("GET", path, nil)
		if !strings.HasPrefix(got.header.Get("Content-Type"), kind) || got.header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: want %s and nosniff, got %v", path, kind, got.header)
		}
		policy := got.header.Get("Content-Security-Policy")
		for _, directive := range []string{"default-src 'none';", "script-src 'self';", "frame-ancestors 'none';", "require-trusted-types-for 'script';", "trusted-types 'none'"} {
			if !strings.Contains(policy, directive) || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: the policy %q lacks %s, or is unsafe", path, policy, directive)
			}
		}
	}
}

func TestALinkWorksOnce(t *testing.T) {
	g := hosttest.Start(t, nil)
	link := must.Get(url.Parse(g.SignInLink()))
	proof := fields{"link": strings.TrimPrefix(link.Fragment, "link=")}
	v := visit(t, g.URL)
	v.want(200, "GET", link.RequestURI(), nil) // a preview of the link does not spend it
	v.want(401, "POST", "/ui/session", fields{"link": "guess"})
	got := v.signIn(proof)
	if shown := link.String() + got.body + got.header.Get("Set-Cookie"); strings.Contains(shown, g.Token.Reveal()) {
		t.Errorf("the token shows in %s", shown)
	}
	if name := v.want(200, "GET", "/ui/api/whoami", nil).field("name"); name != "operator" {
		t.Errorf("signed in as %q", name)
	}
	visit(t, g.URL).want(401, "POST", "/ui/session", proof)
}

func TestASessionNeedsBothItsHalves(t *testing.T) {
	g := hosttest.Start(t, nil)
	v, other := visit(t, g.URL), visit(t, g.URL)
	v.want(401, "POST", "/ui/session", fields{"token": "rmt1.wrong"})
	v.want(413, "POST", "/ui/session", fields{"token": strings.Repeat("a", 50_000)})
	cookie := must.Get(http.ParseSetCookie(v.signIn(fields{"token": " " + g.Token.Reveal() + "\r\n"}).header.Get("Set-Cookie")))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Path != "/ui/" {
		t.Errorf("the cookie is %v", cookie)
	}
	other.signIn(fields{"token": "Bearer " + g.Token.Reveal()})

	v.with("Remit-Session", "").want(401, "GET", "/ui/api/whoami", nil)
	visit(t, g.URL).with("Remit-Session", v.header.Get("Remit-Session")).want(401, "GET", "/ui/api/whoami", nil)
	other.with("Remit-Session", v.header.Get("Remit-Session")).want(401, "GET", "/ui/api/whoami", nil)
	v.want(401, "GET", "/whoami", nil)

	g.Restart() // an edge that never saw the sign-in
	http.DefaultClient.CloseIdleConnections()
	v.want(200, "GET", "/ui/api/whoami", nil)
	v.want(200, "DELETE", "/ui/session", nil)
	v.want(401, "GET", "/ui/api/whoami", nil)

	behindTLS := visit(t, g.URL).with("Origin", "https://remit.example", "Sec-Fetch-Site", "same-origin")
	if set := behindTLS.signIn(fields{"token": g.Token.Reveal()}).header.Get("Set-Cookie"); !strings.Contains(set, "; Secure") {
		t.Errorf("behind TLS the cookie is %s", set)
	}
}

func TestAnotherSiteCannotAct(t *testing.T) {
	g := hosttest.Start(t, nil)
	target := g.Entity("target", "agent", &remitv1.Scope{})
	elsewhere := httptest.NewServer(http.NotFoundHandler())
	defer elsewhere.Close()
	v := visit(t, g.URL)
	v.signIn(fields{"token": g.Token.Reveal()})
	for _, forger := range []*userAgent{v.with("Origin", elsewhere.URL), v.with("Sec-Fetch-Site", "same-site"), v.with("Sec-Fetch-Site", "cross-site")} {
		forger.want(403, "POST", "/ui/api/revoke", fields{"id": target.GrantID})
		forger.want(403, "POST", "/ui/session", fields{"token": target.Token})
		forger.want(403, "DELETE", "/ui/session", nil)
		if allowed := forger.send("OPTIONS", "/ui/api/revoke", nil).header.Get("Access-Control-Allow-Origin"); allowed != "" {
			t.Errorf("a preflight allows %s", allowed)
		}
	}
	v.want(200, "POST", "/ui/api/revoke", fields{"id": target.GrantID}) // so it was still live
}

func TestASessionHasOnlyItsPersonsAuthority(t *testing.T) {
	g := hosttest.Start(t, nil)
	ada := g.Entity("ada", "human", &remitv1.Scope{Actions: []string{"verify"}})
	v := visit(t, g.URL)
	v.signIn(fields{"token": ada.Token})
	v.want(200, "GET", "/ui/api/approvals", nil)
	v.want(404, "GET", "/ui/api/runs", nil)
	v.want(404, "POST", "/ui/api/tokens", fields{})
	v.want(404, "POST", "/ui/api/entities/ada/rotate", fields{})
	must.Get(g.Operator.Revoke(t.Context(), &remitv1.RevokeRequest{Id: ada.GrantID}))
	v.want(401, "GET", "/ui/api/approvals", nil)
}
