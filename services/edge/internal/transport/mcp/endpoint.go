package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/platform/mcpraw"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
	"github.com/remit/remit/services/edge/internal/web"
)

// endpoint serves MCP with sessions and stateless MCP on one URL.
type endpoint struct {
	*Server
	instructions string
	operations   func() []*operation
	// toolsOnly is set for an endpoint that stands in for a plain tool server: it announces changes to its tools, and
	// words its refusals for a model.
	toolsOnly bool
	// sessions holds each *session by its id.
	sessions sync.Map
}

// The keys of a request's context.
type (
	callerKey struct{}
	serverKey struct{}
)

var self = &mcp.Implementation{Name: "remit", Title: "Remit", Version: string(api.Package.Name())}

func (e *endpoint) newServer() *mcp.Server {
	server := mcp.NewServer(self, &mcp.ServerOptions{
		Instructions: e.instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: e.toolsOnly}},
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler { return e.receive(server, next) }, mcpraw.ToolsOnly)
	return server
}

// protocol hands a request to the SDK, which needs one handler for sessions and one for stateless requests.
//
// The SDK announces a change to all the clients of a server, and each token has its own tools. So each session, and
// each stateless client that listens, has a server to itself.
func (e *endpoint) protocol() http.Handler {
	shared := e.newServer()
	serverOf := func(r *http.Request) *mcp.Server {
		if own, ok := r.Context().Value(serverKey{}).(*mcp.Server); ok {
			return own
		}
		return shared
	}
	withOwnServer := func(r *http.Request) *http.Request {
		return r.WithContext(context.WithValue(r.Context(), serverKey{}, e.newServer()))
	}
	// The guard has checked Host, and admit has checked the body's size.
	stateless := mcp.NewStreamableHTTPHandler(serverOf, &mcp.StreamableHTTPOptions{
		Stateless: true, PropagateRequestCancellation: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: api.MaxBytes,
	})
	sessions := mcp.NewStreamableHTTPHandler(serverOf, &mcp.StreamableHTTPOptions{
		SessionTimeout: sessionIdle, DisableLocalhostProtection: true, MaxRequestBodyBytes: api.MaxBytes,
	})
	// TokenInfo is the only way to pass the caller to a session's handlers.
	withCaller := auth.RequireBearerToken(func(ctx context.Context, _ string, _ *http.Request) (*auth.TokenInfo, error) {
		caller := ctx.Value(callerKey{}).(*admission.Caller)
		return &auth.TokenInfo{UserID: caller.Key(), Extra: map[string]any{"caller": caller}}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	return withCaller(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch session := e.sessionOf(r); {
		case r.Method == http.MethodGet && e.toolsOnly && session != nil:
			e.announceChanges(w, r, session.server, sessions)
		case r.Method == http.MethodGet:
			w.Header().Set("Allow", "POST, DELETE")
			w.WriteHeader(http.StatusMethodNotAllowed)
		case isStateless(r) && e.toolsOnly && r.Header.Get("Mcp-Method") == mcpraw.Listen: // the SDK compares it with the body's
			r = withOwnServer(r)
			e.announceChanges(w, r, serverOf(r), stateless)
		case isStateless(r):
			unwrapName(r.Header)
			stateless.ServeHTTP(w, r)
		case session == nil:
			sessions.ServeHTTP(w, withOwnServer(r))
		default:
			sessions.ServeHTTP(w, r)
		}
	}))
}

func isStateless(r *http.Request) bool {
	return r.Header.Get("Mcp-Protocol-Version") >= mcpraw.Stateless
}

// admit checks a request's Host and Origin, token, size and session.
func (e *endpoint) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := e.guard.Check(r); err != nil {
			web.Fail(w, r, err)
			return
		}
		if web.AllowOrigin(w, r, "Mcp-Session-Id, Retry-After, WWW-Authenticate") {
			return
		}
		var body []byte
		from := web.Origin(admission.MCP, r)
		from.Resource = e.audience(r)
		caller, err := e.admission.Authenticate(r.Context(), from, api.Lookup(toolMethod), func(admitted *admission.Request) (err error) {
			body, err = web.ReadBody(r, api.MaxBytes, api.Lookup(toolMethod).ErrTooLarge(), admitted)
			return err
		})
		if err != nil {
			e.challenge(w, r)
			web.Fail(w, r, err)
			return
		}
		defer caller.Done()
		// Another token's session must look like a missing one, and the SDK would answer them differently.
		if r.Header.Get(sessionHeader) != "" && !isStateless(r) {
			if session := e.sessionOf(r); session == nil || session.owner != caller.Key() {
				web.NotFound(w, r)
				return
			}
		}
		if e.refuseMismatch(w, r, caller, body) || e.answerPlainCall(w, r, caller, body) {
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}
