package mesh

import (
	"context"
	"encoding/base64"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/base/workers"
	"github.com/remit/remit/internal/gen/meshv1"
)

const (
	// Quick is the deadline of an ordinary method.
	Quick = 10 * time.Second
	// NoDeadline marks a stream or a long wait. Shutdown ends such a call instead of waiting for it.
	NoDeadline time.Duration = 0

	// Each method has slots of its own, so a flood of one cannot starve another. Its callers share them.
	quickSlots     = 2560
	longLivedSlots = 40960
	// mostFetches bounds the large requests being fetched at once, as every other message on the connection queues behind their parts.
	mostFetches = 5
)

var (
	errBusy     = fault.Unavailable("the gateway is overloaded; try again")
	errStopping = fault.Unavailable("the service is restarting; try again")
)

// Request is a call as its handler sees it.
type Request struct {
	Caller *meshv1.Caller // unset between services
	Body   []byte
	Outbox *Outbox

	more string // headerMore
}

// Handler returns a unary reply, or sends a stream through the outbox and returns nil.
type Handler func(context.Context, Request) (proto.Message, error)

type endpoint struct {
	subject  Subject
	deadline time.Duration
	handle   Handler
	slots    *turns.Pool
	// Server.mu guards these.
	sub    *nats.Subscription
	counts counts
}

// Server is one replica of a NATS micro service. It gives handlers concurrency, deadlines, recovery, spans and error mapping.
type Server struct {
	// MaxStopDelay, if set, bounds how long DelayStop can delay a stop.
	MaxStopDelay time.Duration
	// Metadata, if set, adds to what discovery says of the replica.
	Metadata func() map[string]string
	// Reload, if set, is called for each request on ReloadSubject.
	Reload func(ctx context.Context, request string)
	// Holder, if set, says whose share of slots and of Replies a public call takes.
	Holder func(*meshv1.Caller) turns.Holder
	// Replies, if set, bounds the bytes of the large replies to public calls.
	Replies *turns.Pool

	conn     *Conn
	name, id string
	workers  workers.Pool
	fetches  *turns.Pool

	mu        sync.Mutex
	endpoints []*endpoint
	control   []*nats.Subscription
	// accepting is the context of calls. It is nil unless the replica is taking new ones.
	accepting  context.Context
	started    time.Time
	calls      map[*Outbox]*endpoint
	byID       map[string]*Outbox
	stopping   bool
	running    sync.WaitGroup
	stopDelays stopDelays
}

// NewServer prepares a replica of the named service.
func NewServer(conn *Conn, name string) *Server {
	s := &Server{conn: conn, name: name, id: ids.New("rep"), calls: map[*Outbox]*endpoint{}, byID: map[string]*Outbox{}}
	s.fetches = turns.NewPool(mostFetches)
	s.stopDelays.overdue, s.stopDelays.expire = context.WithCancel(context.Background())
	return s
}

// Add registers a handler, before Serve or during it.
func (s *Server) Add(subject Subject, deadline time.Duration, handle Handler) {
	slots := longLivedSlots
	if deadline == Quick {
		slots = quickSlots
	}
	e := &endpoint{subject: subject, deadline: deadline, handle: handle, slots: turns.NewPool(slots)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = append(s.endpoints, e)
	if s.accepting != nil {
		_ = s.subscribe(e) // it fails only if the connection has closed, which ends Serve
	}
}

// Remove stops NATS routing a subject here. Calls that are already on their way are still answered.
func (s *Server) Remove(subject Subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = slices.DeleteFunc(s.endpoints, func(e *endpoint) bool {
		if e.subject == subject && e.sub != nil {
			_ = e.sub.Drain() // it fails only if the connection has closed
		}
		return e.subject == subject
	})
}

// Handle registers the remit.mesh.v1 method that takes handle's request.
func Handle[T any, Req Message[T], Reply proto.Message](s *Server, deadline time.Duration, handle func(context.Context, Req) (Reply, error)) {
	s.Add(subjectFor(Req(new(T))), deadline, decoding(handle))
}

// HandleKeyed is Handle on the method's KeyedSubject.
func HandleKeyed[T any, Req Message[T], Reply proto.Message](s *Server, key string, deadline time.Duration, handle func(context.Context, Req) (Reply, error)) {
	s.Add(KeyedSubject(Req(new(T)), key), deadline, decoding(handle))
}

func decoding[T any, Req Message[T], Reply proto.Message](handle func(context.Context, Req) (Reply, error)) Handler {
	return func(ctx context.Context, call Request) (proto.Message, error) {
		request := Req(new(T))
		if err := proto.Unmarshal(call.Body, request); err != nil {
			return nil, err
		}
		return handle(ctx, request)
	}
}

// Serve answers calls until ctx ends, and then drains. It calls ready once NATS routes to it.
func (s *Server) Serve(ctx context.Context, ready func()) error {
	// First, so that callers can still cancel during the drain.
	cancels, err := s.conn.nats.Subscribe(cancelSubject(s.name), s.cancelled)
	if err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	defer cancels.Unsubscribe() //nolint:errcheck // it fails only if the connection has closed
	closed := make(chan struct{})
	cancels.SetClosedHandler(func(string) { close(closed) })
	defer s.workers.Close()
	defer s.drain()
	defer s.leave()

	if err := s.join(ctx); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	if err := s.conn.nats.Flush(); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	ready()

	select {
	case <-ctx.Done():
		return nil
	case <-closed:
		return fmt.Errorf("%s lost its NATS subscriptions", s.name)
	}
}

func (s *Server) join(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accepting, s.started = context.WithoutCancel(ctx), time.Now().UTC()
	for _, e := range s.endpoints {
		if err := s.subscribe(e); err != nil {
			return err
		}
	}
	return s.answerDiscovery(ctx)
}

func (s *Server) subscribe(e *endpoint) (err error) {
	ctx := s.accepting
	e.sub, err = s.conn.nats.QueueSubscribe(string(e.subject), s.name, func(msg *nats.Msg) { s.accept(ctx, e, msg) })
	return err
}

func (s *Server) accept(ctx context.Context, e *endpoint, msg *nats.Msg) {
	id, began := msg.Header.Get(headerCall), time.Now()
	out := newOutbox(telemetry.Continue(ctx, msg.Header.Get(telemetry.Header)), s.conn, msg.Reply)
	if err := s.begin(id, e, out); err != nil {
		s.count(e, 0, err)
		out.end(nil, err)
		out.cancel(err)
		return
	}
	s.workers.Go(func() {
		defer s.release(id, out)
		reply, err := s.run(e, msg.Header, msg.Data, out)
		s.count(e, time.Since(began), err)
		out.end(reply, err)
		out.Settle()
	})
}

func (s *Server) count(e *endpoint, took time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.counts.end(took, err)
}

func (s *Server) begin(id string, e *endpoint, out *Outbox) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.counts.requests++; s.stopping {
		return errStopping
	}
	s.calls[out], s.byID[id] = e, out
	s.running.Add(1)
	return nil
}

func (s *Server) release(id string, out *Outbox) {
	out.cancel(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, out)
	delete(s.byID, id)
	s.running.Done()
}

func (s *Server) cancelled(msg *nats.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out := s.byID[string(msg.Data)]; out != nil {
		out.cancel(context.Canceled)
	}
}

func (s *Server) run(e *endpoint, header nats.Header, data []byte, out *Outbox) (reply Item, err error) {
	_, method := e.subject.target()
	method, _, _ = strings.Cut(method, "-") // without a key, so that span names stay few
	ctx, span := telemetry.Join(out.ctx, s.name+"/"+method, trace.WithSpanKind(trace.SpanKindServer))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		if err != nil && out.ctx.Err() != nil && !fault.MayHaveActed(err) {
			err = context.Cause(out.ctx)
		}
		if fault.Code(err) == codes.Internal {
			s.conn.log.ErrorContext(ctx, "a call failed", "service", s.name, "method", method, "error", err)
		}
		telemetry.End(span, err)
	}()
	if e.deadline != NoDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.deadline)
		defer cancel()
	}

	call := Request{Outbox: out, more: header.Get(headerMore)}
	if call.Caller, err = decodeCaller(header.Get(headerCaller)); err != nil {
		return nil, err
	}
	var holder turns.Holder
	if call.Caller != nil && s.Holder != nil {
		holder = s.Holder(call.Caller)
		out.countAgainst(s.Replies, holder)
		ctx = s.conn.Cores.For(ctx, holder.Namespace)
	}
	if !e.slots.Take(holder, 1) {
		return nil, errBusy
	}
	defer e.slots.Release(holder, 1)
	if call.Body, err = s.fetch(ctx, holder, header, data); err != nil {
		return nil, err
	}
	message, err := e.handle(context.WithValue(ctx, outboxKey{}, out), call)
	if err != nil || message == nil {
		return nil, err
	}
	return Encode(message)
}

func (s *Server) fetch(ctx context.Context, holder turns.Holder, header nats.Header, data []byte) ([]byte, error) {
	if header.Get(headerParts) == "" {
		return data, nil
	}
	team := turns.Holder{Namespace: holder.Namespace}
	if err := s.fetches.Wait(ctx, team, 1); err != nil {
		return nil, err
	}
	defer s.fetches.Release(team, 1)
	body, done, err := s.conn.unpack(ctx, header, data)
	done()
	return body, err
}

func decodeCaller(header string) (*meshv1.Caller, error) {
	if header == "" {
		return nil, nil
	}
	encoded, err := base64.RawStdEncoding.DecodeString(header)
	if err != nil {
		return nil, err
	}
	caller := &meshv1.Caller{}
	return caller, proto.Unmarshal(encoded, caller)
}
