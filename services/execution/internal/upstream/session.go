package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/limit"
)

// frameBytes bounds one message from a server: a result, and the JSON-RPC around it.
const frameBytes = limit.PayloadBytes + 64<<10

var (
	errClosed = errors.New("the connection closed")
	errSilent = errors.New("it did not answer")

	self = &mcp.Implementation{Name: "remit", Version: "1"}
)

// session is one connection, and for stdio one process.
type session struct {
	server *Server
	sdk    *mcp.ClientSession
	child  *child
	link   *link // nil unless it is over HTTP
	// usable ends when it can take no more calls.
	usable context.Context
	retire context.CancelCauseFunc
	// open ends when whatever is still in flight must stop.
	open        context.Context
	sever       context.CancelFunc
	listChanged chan struct{}
	// reporting holds a channel for each call that wants its progress, by its token.
	reporting sync.Map
	// waiting holds exchanges by their requests' ids, where all replies come on one stream.
	waiting sync.Map
	// posting is held for reading by each call that the SDK does not know of. close takes it for good.
	posting sync.RWMutex
	// httpStatus is that of the last reply to a handshake, or 0.
	httpStatus atomic.Int32
	// sse is set once the server has opened a stream of the older HTTP transport.
	sse atomic.Bool
}

func newSession(ctx context.Context, server *Server) *session {
	s := &session{server: server, listChanged: make(chan struct{}, 1)}
	s.open, s.sever = context.WithCancel(context.WithoutCancel(ctx))
	s.usable, s.retire = context.WithCancelCause(ctx)
	return s
}

func (s *session) connect(h handshake) error {
	transport, err := s.transport(h)
	if err != nil {
		return err
	}
	ctx, cancel := s.within(s.server.setupTimeout())
	defer cancel()
	options := &mcp.ClientSessionOptions{}
	switch h {
	case byProbe:
		go s.limitProbe(ctx)
	case byInitialize, bySSE:
		options.ProtocolVersion = lastWithInitialize
	}
	connected := make(chan *mcp.ClientSession)
	go func() { // parts of the SDK's handshake outlast its context
		sdk, err := s.client().Connect(ctx, transport, options)
		if err != nil {
			s.retire(cmp.Or(context.Cause(ctx), credentialsRefused(int(s.httpStatus.Load())), err))
			return
		}
		select {
		case connected <- sdk:
			s.retire(cmp.Or(sdk.Wait(), errClosed))
		case <-ctx.Done():
			_ = sdk.Close()
		}
	}()
	select {
	case s.sdk = <-connected:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) within(timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(s.usable, timeout, fmt.Errorf("%w within %s", errSilent, timeout))
}

func (s *session) transport(h handshake) (_ mcp.Transport, err error) {
	if s.server.config.URL != "" {
		return overHTTP(s, s.server.config, h == bySSE)
	}
	s.child, err = spawn(s, s.server.config)
	return s.child, err
}

// client offers the server nothing: no roots, no sampling, no elicitation.
func (s *session) client() *mcp.Client {
	client := mcp.NewClient(self, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{},
		MultiRoundTrip:         &mcp.MultiRoundTripOptions{Disabled: true}, // it would send a call again
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { notify(s.listChanged) },
	})
	client.AddSendingMiddleware(neverCache)
	return client
}

// neverCache makes each listing ask the server, whatever lifetime the last one claimed.
func neverCache(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

// close gives calls in flight, and then the server, a moment to finish. Over HTTP
// they do not share the session's fate, so until ctx ends they have their full time.
func (s *session) close(ctx context.Context, timeout time.Duration) {
	s.retire(errClosed)
	if s.sdk != nil {
		closing, closed := context.WithCancel(context.Background())
		go func() { _ = s.sdk.Close(); s.posting.Lock(); closed() }()
		if s.child == nil {
			select {
			case <-closing.Done():
			case <-ctx.Done():
			case <-time.After(timeout):
			}
		}
		_ = backoff.Sleep(closing, grace)
	}
	s.sever()
	if s.child != nil {
		s.child.stop()
	}
}
