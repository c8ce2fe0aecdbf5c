// Package console serves the web console at /ui/. It has no authority and no
// stored state: what a page asks goes through the public REST routes, under the
// token of the person who signed in.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/oidcclient"
	"github.com/remit/remit/services/edge/internal/web"
)

//go:embed ui
var files embed.FS

const (
	home = "/ui/"

	// policy allows only the console's own files. With no Trusted Types policy
	// allowed, no script can turn a string into markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

var errCrossOrigin = fault.New(codes.PermissionDenied, "ORIGIN_NOT_ALLOWED", "only the console's own pages may ask this")

// routes are those that a session reaches. None gives out a token, so a page cannot trade its session for one.
func routes() []string {
	return []string{
		"GET /whoami", "GET /namespaces", "GET /grants", "POST /revoke", "GET /agents", "GET /audit/checkpoint",
		"GET /runs", "GET /runs/{id}", "POST /runs/{id}/cancel",
		"GET /approvals", "GET /task/{id}/stream", "GET /task/{id}/artifact", "POST /task/{id}/verify",
		"GET /tools", "POST /tools/{name}/pin", "GET /flows", "GET /flows/{name}", "POST /flows/plan",
		"GET /connections", "POST /connections/{server}/begin", "POST /connections/{server}/finish", "DELETE /connections/{server}",
		"GET /approvals/calls", "POST /approvals/calls/{id}/decide", "GET /policy", "POST /policy/replay", "POST /flows/plan/draft",
		"GET /audit/events", "POST /runs/{id}/retry", "GET /task/{id}", "GET /entities",
	}
}

// Redeem trades a sign-in link's code for a token, once.
type Redeem func(code string) (token secret.Text, ok bool)

// Console signs people in, and serves their pages.
type Console struct {
	admission *admission.Controller
	rest      http.Handler
	provider  *oidcclient.Client
	redeem    Redeem // nil except under `remit dev`
}

// New makes a console in front of the REST routes. redeem may be nil.
func New(control *admission.Controller, rest http.Handler, provider *oidcclient.Client, redeem Redeem) *Console {
	return &Console{admission: control, rest: rest, provider: provider, redeem: redeem}
}

// Mount adds the console to a listener's routes.
func (c *Console) Mount(outer *http.ServeMux) {
	mux := http.NewServeMux()
	mux.HandleFunc("/", web.NotFound)
	mux.HandleFunc("GET /ui/", serveFile)
	mux.HandleFunc("GET /ui/callback/{server}", handOn)
	mux.Handle("GET /ui/session", answer(c.describeSignIn))
	mux.Handle("POST /ui/session", answer(c.signIn))
	mux.Handle("DELETE /ui/session", answer(signOut))
	mux.Handle("POST /ui/session/oidc", answer(c.beginOIDC))
	mux.Handle("POST /ui/session/renew", answer(c.renew))
	c.mountText(mux)
	for _, route := range routes() {
		verb, rest, _ := strings.Cut(route, " ")
		mux.Handle(verb+" /ui/api"+rest, http.StripPrefix("/ui/api", http.HandlerFunc(c.forward)))
	}
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { web.Fail(w, r, errCrossOrigin) }))
	outer.Handle(home, withHeaders(sameOrigin.Handler(mux)))
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[1:]
	if r.URL.Path == home {
		name += "index.html"
	}
	content, err := fs.ReadFile(files, name)
	if err != nil {
		web.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	_, _ = w.Write(content)
}

// forward passes a request to the REST routes with the session's token. Without a session it has none, and gets their 401.
func (c *Console) forward(w http.ResponseWriter, r *http.Request) {
	signed := r.Clone(r.Context())
	signed.Header.Set("Authorization", "Bearer "+sessionOf(r).token.Reveal())
	c.rest.ServeHTTP(w, signed)
}

// answer is a handler that replies with JSON, or fails as the REST routes do.
type answer func(http.ResponseWriter, *http.Request) (any, error)

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := a(w, r)
	if err != nil {
		web.Fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply)
}
