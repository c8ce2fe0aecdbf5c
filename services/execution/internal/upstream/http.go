package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/config"
)

const (
	idleConnections = 128
	mostRedirects   = 3
)

// link carries one session's HTTP requests. It taps them here because wrapping
// the SDK's connection would hide a hook that the SDK needs.
type link struct {
	session *session
	headers map[string]secret.Text
	next    *http.Transport
	origin  *url.URL
	// sse is set for the older transport, whose replies come on a stream that a GET opens.
	sse bool
}

func overHTTP(s *session, cfg config.MCPServer, sse bool) (mcp.Transport, error) {
	origin, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, err
	}
	next := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: 4 * time.Second, // Node and uvicorn hang up after five
	}
	context.AfterFunc(s.open, next.CloseIdleConnections)
	l := &link{s, cfg.Headers, next, origin, sse}
	s.link = l
	client := l.client()
	// Our own limit must be reached first: the SDK's gives up the whole session.
	const eventBytes = 2 * frameBytes
	if sse {
		return &sseConnection{session: s, transport: &mcp.SSEClientTransport{Endpoint: cfg.URL, HTTPClient: client, MaxEventSize: eventBytes}}, nil
	}
	return &mcp.StreamableClientTransport{Endpoint: cfg.URL, HTTPClient: client, MaxEventSize: eventBytes}, nil
}

func (l *link) client() *http.Client {
	return &http.Client{Transport: l, CheckRedirect: l.checkRedirect}
}

// sameOrigin keeps the credentials from going to another server, which a redirect or an SSE endpoint may name.
func (l *link) sameOrigin(u *url.URL) bool {
	return u.Scheme == l.origin.Scheme && u.Host == l.origin.Host
}

func (l *link) checkRedirect(next *http.Request, via []*http.Request) error {
	if !l.sameOrigin(next.URL) || len(via) > mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if !l.sameOrigin(request.URL) {
		return nil, errors.New("it asks for its messages at another origin")
	}
	answered, err := turns.Transfer(request.Context(), int(request.ContentLength))
	if err != nil {
		return nil, err
	}
	defer answered()
	x := exchangeOf(request.Context())
	sending := x != nil && request.Method == http.MethodPost // a GET resumes a reply
	if sending {
		x.sent.Store(true) // before the check, so that a call cancelled meanwhile is never taken for unsent
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	ctx, release := l.lifetime(request.Context(), x)
	var connected atomic.Bool
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // net/http starts again only if it wrote nothing
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	for name, value := range l.headers {
		request.Header.Set(name, value.Reveal())
	}
	response, err := l.send(request)
	if answered(); err != nil {
		defer release()
		if !sending {
			x = nil
		}
		if !l.noteNoToken(ctx, err, x) && sending {
			x.sent.Store(connected.Load())
		}
		return nil, err
	}
	if sending {
		l.noteRefusal(request, response, x)
	} else if l.sse || request.Method == http.MethodPost {
		l.session.httpStatus.Store(int32(response.StatusCode))
	}
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind == "text/event-stream" && response.StatusCode == http.StatusOK {
		if x == nil && request.Method == http.MethodGet { // a change announced while this stream was down is lost
			notify(l.session.listChanged)
		}
		response.Body = &eventStream{
			ReadCloser: response.Body, session: l.session, exchange: x, release: release, posted: request.Method == http.MethodPost,
		}
		return response, nil
	}
	defer release()
	if l.sse { // a reply to a POST is only a receipt
		x = nil
	}
	return l.readWhole(response, x)
}

// lifetime ends a request with its caller or its session. Once it has been
// answered, its stream has a moment to end, so that the connection is used again.
func (l *link) lifetime(caller context.Context, x *exchange) (context.Context, func()) {
	ctx, cancel := context.WithCancel(l.session.open)
	stop := context.AfterFunc(caller, func() {
		if x != nil && x.reply.Load() != nil {
			time.AfterFunc(grace, cancel)
		} else {
			cancel()
		}
	})
	return ctx, func() { stop(); cancel() }
}

// noteRefusal recognises the statuses that turn a request away unread.
func (l *link) noteRefusal(request *http.Request, response *http.Response, x *exchange) {
	refusal := fmt.Errorf("it answered HTTP %d", response.StatusCode)
	switch response.StatusCode {
	case http.StatusNotFound, http.StatusBadRequest: // servers use both for a session that they have forgotten
		if request.Header.Get("Mcp-Session-Id") == "" && !l.sse {
			return
		}
		l.session.retire(errors.New("it has forgotten the session"))
	case http.StatusUnauthorized, http.StatusForbidden:
		refusal = credentialsRefused(response.StatusCode)
		l.session.retire(refusal)
	case http.StatusRequestEntityTooLarge:
		refusal = ErrRequestTooLarge
	case http.StatusTooManyRequests:
	default:
		return
	}
	x.sent.Store(false)
	x.abort(refusal)
}

// credentialsRefused gives the error for a status that refuses the gateway itself, or nil.
func credentialsRefused(status int) error {
	if status != http.StatusUnauthorized && status != http.StatusForbidden {
		return nil
	}
	return fmt.Errorf("%w (HTTP %d %s)", ErrCredentials, status, http.StatusText(status))
}

// readWhole reads a plain reply here, where a failure costs one request. The
// SDK would read without a limit, and give up the whole session on an error.
func (l *link) readWhole(response *http.Response, x *exchange) (*http.Response, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(&pacedBody{Reader: response.Body, exchange: x}, frameBytes+1))
	if err == nil && len(body) > frameBytes {
		err = errTooLarge
	}
	if err == nil && x != nil && x.ctx.Err() == nil {
		switch message, malformed := x.decode(body); {
		case malformed == nil:
			l.session.observe(message, x)
		case response.StatusCode == http.StatusOK:
			err = errMalformed
		case response.StatusCode >= http.StatusBadRequest:
			x.status.Store(int32(response.StatusCode))
		}
	}
	if err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}
