package mesh

import (
	"context"
	"encoding/base64"
	"errors"
	"io"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/gen/meshv1"
)

// Call invokes the remit.mesh.v1 method that takes this request.
func Call[T any, Reply Message[T]](ctx context.Context, c *Conn, request proto.Message) (Reply, error) {
	reply := Reply(new(T))
	if err := c.Invoke(ctx, subjectFor(request), nil, request, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// Invoke makes a unary call. It lasts as long as the handler does, unless ctx ends first.
func (c *Conn) Invoke(ctx context.Context, to Subject, caller *meshv1.Caller, request, reply proto.Message) error {
	done, err := c.Fetch(ctx, to, caller, request, reply)
	done()
	return err
}

// Fetch is Invoke for a caller that passes the reply on. A large one keeps its room at the replica until done is called.
func (c *Conn) Fetch(ctx context.Context, to Subject, caller *meshv1.Caller, request, reply proto.Message) (done func(), err error) {
	stream, err := c.Open(ctx, to, caller, request)
	if err != nil {
		return func() {}, err
	}
	if err = stream.Recv(reply); errors.Is(err, io.EOF) {
		err = errLost
	}
	return stream.Close, err
}

// Stream is the caller's side of an exchange. It is for one goroutine.
type Stream struct {
	ctx     context.Context
	conn    *Conn
	service string
	id      string
	items   []byte // received and not yet read
	next    string // empty once the last reply is in
	opened  bool
	failed  string // headerFailed, from the last reply
	ended   bool
	// passedOn ends the turn of a large reply. Like its room, that lasts until the next pull or Close, and so covers passing it on.
	passedOn func()
}

// Open starts a call, and returns once the handler has accepted or refused it.
// The stream must be closed.
func (c *Conn) Open(ctx context.Context, to Subject, caller *meshv1.Caller, request proto.Message) (*Stream, error) {
	header := nats.Header{}
	if caller != nil {
		encoded, err := proto.Marshal(caller)
		if err != nil {
			return nil, err
		}
		header.Set(headerCaller, base64.RawStdEncoding.EncodeToString(encoded))
	}
	return c.open(ctx, to, header, request)
}

func (c *Conn) open(ctx context.Context, to Subject, header nats.Header, request proto.Message) (*Stream, error) {
	body, err := proto.Marshal(request)
	if err != nil {
		return nil, fault.Invalid("", "the request holds text that is not valid UTF-8")
	}
	s := &Stream{ctx: ctx, conn: c, id: ids.New("c"), passedOn: func() {}}
	s.service, _ = to.target()
	header.Set(headerCall, s.id)
	if parent := telemetry.Traceparent(ctx); parent != "" {
		header.Set(telemetry.Header, parent)
	}

	msg, drop := c.pack(string(to), header, body)
	if drop != nil {
		defer drop() // it may wait long for its turn to be fetched, or be refused unread
	}
	err = s.exchange(msg)
	for err == nil && !s.opened && !s.ended {
		err = s.pull()
	}
	if err == nil && !s.opened && s.failed != "" {
		err = s.Recv(nil)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Recv reads the next item, and returns io.EOF after the last.
func (s *Stream) Recv(into proto.Message) error {
	for len(s.items) == 0 {
		if s.ended {
			return io.EOF
		}
		if err := s.pull(); err != nil {
			return err
		}
	}
	item, rest, err := cutItem(s.items)
	if err != nil {
		return err
	}
	if s.failed != "" && len(rest) == 0 {
		return decodeError(s.failed, item)
	}
	if s.items = rest; len(rest) == 0 {
		s.items = nil // or an idle stream would keep its last reply
	}
	return proto.Unmarshal(item, into)
}

// Buffered reports whether Recv would return without waiting.
func (s *Stream) Buffered() bool { return len(s.items) > 0 }

// Close cancels the handler if it is still running.
func (s *Stream) Close() {
	s.passedOn()
	if !s.ended {
		s.ended = true
		_ = s.conn.nats.Publish(cancelSubject(s.service), []byte(s.id)) // if lost, the replica notices that pulls have stopped
	}
}

func (s *Stream) pull() error { return s.exchange(&nats.Msg{Subject: s.next}) }

func (s *Stream) exchange(msg *nats.Msg) error {
	s.passedOn()
	reply, err := s.conn.ask(s.ctx, msg)
	if err != nil {
		return err
	}
	s.next = reply.Header.Get(headerNext)
	if s.next != "" && !isPeer(s.next) {
		return errLost
	}
	s.ended = s.next == ""
	s.opened = s.opened || reply.Header.Get(headerOpen) != ""
	s.failed = reply.Header.Get(headerFailed)
	s.items, s.passedOn, err = s.conn.unpack(s.ctx, reply.Header, reply.Data)
	return err
}
