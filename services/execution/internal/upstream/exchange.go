package upstream

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit/remit/internal/limit"
)

// progressBacklog is how many reports may wait for a slow caller. Later ones are dropped.
const progressBacklog = 256

// Progress is a tool's report on a call.
type Progress struct {
	Token    string  `json:"progressToken"`
	Progress float64 `json:"progress"`
	Total    float64 `json:"total"`
	Message  string  `json:"message"`
}

// exchange follows one request below the SDK. The SDK rounds numbers, drops
// members that it does not know, may deliver progress after the result, and
// does not say whether a failed request had left.
type exchange struct {
	ctx   context.Context
	abort context.CancelCauseFunc
	// sent is set while the server may have acted on the request.
	sent    atomic.Bool
	reply   atomic.Pointer[jsonrpc.Response]
	reports chan Progress
}

type exchangeKey struct{}

func newExchange(ctx context.Context) *exchange {
	x := &exchange{}
	x.ctx, x.abort = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, x))
	return x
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
func (x *exchange) run(request func(context.Context) error, progress func(Progress)) (*jsonrpc.Response, error) {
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

// observe is shown each message before the SDK is, with the exchange that it came for, if known.
func (s *session) observe(message jsonrpc.Message, x *exchange) {
	switch message := message.(type) {
	case *jsonrpc.Response:
		if x != nil && x.ctx.Err() == nil { // an error that answers a cancellation does not show that the tool did nothing
			x.reply.CompareAndSwap(nil, message)
		}
	case *jsonrpc.Request:
		var report Progress
		if message.Method != "notifications/progress" || json.Unmarshal(message.Params, &report) != nil {
			return
		}
		report.Message = strings.Clone(limit.Note(report.Message)) // or the backlog could hold 32 MiB a report
		if reports, ok := s.reporting.Load(report.Token); ok {
			select {
			case reports.(chan Progress) <- report:
			default:
			}
		}
	}
}
