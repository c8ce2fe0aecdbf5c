package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/pkg/remitv1"
)

// progressBacklog is how many reports may wait for a slow caller. Later ones are dropped.
const progressBacklog = 256

// exchange follows one request below the SDK. The SDK rounds numbers, drops
// members that it does not know, may deliver progress after the result, and
// does not say whether a failed request had left.
type exchange struct {
	ctx   context.Context
	abort context.CancelCauseFunc
	// sent is set while the server may have acted on the request.
	sent atomic.Bool
	// status is that of an HTTP error with no reply in it.
	status  atomic.Int32
	reply   atomic.Pointer[jsonrpc.Response]
	reports chan *remitv1.ToolProgress
	reading func(context.Context, int) error
}

type exchangeKey struct{}

func newExchange(ctx context.Context) *exchange {
	x := &exchange{}
	x.ctx, x.abort = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, x))
	return x
}

// grown returns once more of a reply may be read. x may be nil.
func (x *exchange) grown(bytes int) error {
	if x == nil || x.reading == nil || x.ctx.Err() != nil {
		return nil //nolint:nilerr // the read that follows reports an exchange that has ended
	}
	return x.reading(x.ctx, bytes)
}

// decode reads a message that came for the exchange, in its namespace's turn. x may be nil.
func (x *exchange) decode(data []byte) (jsonrpc.Message, error) {
	if x != nil {
		done, _ := turns.Compute(x.ctx, len(data)) // the stream may have messages for others
		defer done()
	}
	return jsonrpc.DecodeMessage(data)
}

// pacedBody reads a plain reply as its exchange allows.
type pacedBody struct {
	io.Reader
	exchange *exchange
	bytes    int
}

func (b *pacedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.bytes += n
	return n, cmp.Or(b.exchange.grown(b.bytes), err)
}

// exchangeOf gives the exchange that a message is being sent for, or nil. The
// notice of a cancellation keeps the context's values, but is not part of it.
func exchangeOf(ctx context.Context) *exchange {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok && x.ctx.Err() == nil {
		return x
	}
	return nil
}

// run makes a request through the SDK, and gives the server's own reply.
func (x *exchange) run(request func(context.Context) error, progress func(*remitv1.ToolProgress)) (*jsonrpc.Response, error) {
	defer x.abort(nil)
	done := make(chan error, 1)
	go func() { done <- request(x.ctx) }() // a write to a full pipe ignores its context
	var err error
	for waiting := true; waiting; {
		select {
		case report := <-x.reports:
			progress(report)
		case err = <-done:
			waiting = false
		case <-x.ctx.Done():
			waiting = false
		}
	}
	reply := x.reply.Load()
	if reply == nil {
		return nil, cmp.Or(context.Cause(x.ctx), err, errors.New("it gave no reply"))
	}
	for range len(x.reports) {
		progress(<-x.reports)
	}
	return reply, nil
}

// expect gives the exchange that a message is being sent for, or nil, and notes it for a reply that names only the id.
func (s *session) expect(ctx context.Context, message jsonrpc.Message) *exchange {
	request, ok := message.(*jsonrpc.Request)
	x := exchangeOf(ctx)
	if !ok || x == nil {
		return nil
	}
	s.waiting.Store(request.ID, x)
	context.AfterFunc(x.ctx, func() { s.waiting.Delete(request.ID) })
	return x
}

// observe is shown each message before the SDK is, with the exchange that it came for, if known.
// It reports whether the message is an exchange's reply.
func (s *session) observe(message jsonrpc.Message, x *exchange) bool {
	switch message := message.(type) {
	case *jsonrpc.Response:
		if waiting, ok := s.waiting.Load(message.ID); ok {
			x = waiting.(*exchange)
		}
		if x != nil && x.ctx.Err() == nil { // an error that answers a cancellation does not show that the tool did nothing
			x.reply.CompareAndSwap(nil, message)
		}
		return x != nil
	case *jsonrpc.Request:
		var report struct {
			remitv1.ToolProgress
			Token string `json:"progressToken"`
		}
		if message.Method != "notifications/progress" || json.Unmarshal(message.Params, &report) != nil {
			return false
		}
		// It is masked before it is cut, and copied, or the backlog could hold 32 MiB a report.
		report.Message = strings.Clone(limit.Note(s.server.hidden.Load().redact.text(report.Message)))
		if reports, ok := s.reporting.Load(report.Token); ok {
			select {
			case reports.(chan *remitv1.ToolProgress) <- &report.ToolProgress:
			default:
			}
		}
	}
	return false
}
