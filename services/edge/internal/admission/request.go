package admission

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/api"
)

// submissionSlotTime is how long a submitter that waits for its run keeps its submission slot. So new runs
// are admitted as fast as quick ones finish, and slow ones do not keep them out.
const submissionSlotTime = 2 * time.Second

// Request is an admitted request. It is good for one call of its method.
type Request struct {
	ctx         context.Context
	control     *Controller
	method      *api.Method
	resolution  *meshv1.Resolution
	chosen      string      // the namespace that it chose, or ""
	class       *turns.Pool // the slots that its method draws on
	slot        slot
	reservation reservation
	// replied, if set, tells the service that its reply has been passed on.
	replied func()
}

// Sink is a transport's end of a stream.
type Sink interface {
	// Accept is called once the service has accepted the stream, before any item.
	Accept() error
	// Send passes on an item. If more is set, another follows at once.
	Send(item proto.Message, more bool) error
}

// Invoke forwards a unary request.
func (r *Request) Invoke(request, reply proto.Message) error {
	defer r.slot.release() // a slow reader of the reply holds no slot
	if err := r.accept(request); err != nil {
		return err
	}
	ctx := r.ctx
	if waits(r.method, request) {
		if r.class == r.control.submissions {
			defer r.slot.keepFor(submissionSlotTime)()
		}
		waiting, stop, err := r.beginWait()
		if err != nil {
			return err
		}
		defer stop()
		ctx = waiting
	}
	forward := func() (err error) {
		r.releaseReply()
		r.replied, err = r.control.mesh.Fetch(ctx, mesh.Subject(r.resolution.Subject), r.resolution.Caller, request, reply)
		return err
	}
	if submission, ok := request.(*remitv1.RunRequest); ok {
		return r.submit(ctx, submission, forward)
	}
	if call, ok := request.(*remitv1.CallToolRequest); ok {
		return r.callTool(ctx, call, func() error { return r.markUnknownOutcome(forward()) })
	}
	return forward()
}

func (r *Request) releaseReply() {
	if r.replied != nil {
		r.replied()
	}
}

// Stream forwards a streaming request, and its items to the sink.
func (r *Request) Stream(request proto.Message, sink Sink) error {
	if err := r.accept(request); err != nil {
		return err
	}
	ctx, stop, err := r.beginWait()
	if err != nil {
		return err
	}
	defer stop()
	accept := sync.OnceValue(sink.Accept)
	if call, ok := request.(*remitv1.CallToolRequest); ok {
		return r.callTool(ctx, call, func() error { return r.relay(ctx, call, accept, sink) })
	}
	return r.relay(ctx, request, accept, sink)
}

func (r *Request) relay(ctx context.Context, request proto.Message, accept func() error, sink Sink) error {
	stream, err := r.control.mesh.Open(ctx, mesh.Subject(r.resolution.Subject), r.resolution.Caller, request)
	if err != nil {
		return r.markUnknownOutcome(err)
	}
	defer stream.Close()
	for lost := accept(); lost == nil; {
		item := r.method.NewReply()
		if err := stream.Recv(item); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.markUnknownOutcome(err)
		}
		lost = sink.Send(item, stream.Buffered())
	}
	return context.Canceled // the reader has gone, or was dropped
}

func (r *Request) accept(request proto.Message) error {
	if err := r.Reserve(proto.Size(request)); err != nil {
		return err
	}
	r.applyChoice(request)
	return r.Parse(func() error { return check(request) })
}

// waits reports whether a unary call lasts as long as an agent, a person or a tool server takes.
func waits(m *api.Method, request proto.Message) bool {
	asked, ok := request.(interface{ GetWait() bool })
	return ok && asked.GetWait() || strings.HasSuffix(m.Name, "AndWait") || callsTool(m)
}

// Reader fills in a request. It runs only once the token has resolved.
type Reader func(request proto.Message) error

// Given is the Reader of a request that a transport has built itself.
func Given(request proto.Message) Reader {
	return func(into proto.Message) error { proto.Merge(into, request); return nil }
}

// Call takes a request down the whole path. A unary method gives its reply; a
// streaming one sends its items to the sink, and gives nil.
func (c *Controller) Call(ctx context.Context, from Origin, m *api.Method, read Reader, sink Sink) (reply proto.Message, err error) {
	err = c.Admit(ctx, from, m, func(r *Request) error {
		request := m.NewRequest()
		if err := read(request); err != nil {
			return err
		}
		if m.Streams() {
			return r.Stream(request, sink)
		}
		reply = m.NewReply()
		return r.Invoke(request, reply)
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// CallJSON is Call for a transport that carries a method's name and its request as JSON.
func (c *Controller) CallJSON(ctx context.Context, from Origin, name string, params []byte, sink Sink) (proto.Message, error) {
	m := api.Lookup(name)
	if m == nil {
		return nil, NotFound(ctx, time.Now())
	}
	return c.Call(ctx, from, m, func(request proto.Message) error {
		if len(params) > m.RequestBytes() {
			return m.ErrTooLarge()
		}
		return codec.Unmarshal(params, request)
	}, sink)
}
