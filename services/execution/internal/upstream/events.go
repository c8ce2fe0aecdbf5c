package upstream

import (
	"bytes"
	"errors"
	"io"
)

// eventStream shows the session each server-sent event as the SDK reads it.
type eventStream struct {
	io.ReadCloser
	session *session
	// exchange is nil for a stream that answers no call.
	exchange *exchange
	release  func()
	posted   bool

	line, data []byte
}

func (e *eventStream) Read(p []byte) (int, error) {
	if err := e.exchange.grown(len(e.line) + len(e.data)); err != nil {
		return 0, err
	}
	n, err := e.ReadCloser.Read(p)
	for part := range bytes.Lines(p[:n]) {
		if e.line = append(e.line, part...); bytes.HasSuffix(part, []byte("\n")) {
			e.endLine()
		}
	}
	if err == io.EOF { //nolint:errorlint // readers return it bare
		e.endLine()
		e.endLine()
	}
	if len(e.line)+len(e.data) > frameBytes {
		if e.exchange != nil {
			e.exchange.abort(errTooLarge)
		}
		e.line, e.data = nil, nil
		e.release()
		return 0, errTooLarge
	}
	return n, err
}

func (e *eventStream) endLine() {
	line := bytes.TrimRight(e.line, "\r\n")
	e.line = e.line[:0]
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		e.data = append(append(e.data, data...), '\n')
	} else if name, ok := bytes.CutPrefix(line, []byte("event:")); ok && string(bytes.TrimSpace(name)) == "endpoint" {
		e.endpoint()
	} else if len(line) == 0 && len(e.data) > 0 {
		if message, err := e.exchange.decode(e.data); err == nil {
			e.session.observe(message, e.exchange)
		}
		e.data = nil
	}
}

// endpoint notes the event that opens a stream of the older transport. Some
// servers open one for a POST too, and would never answer the request.
func (e *eventStream) endpoint() {
	if e.session.sse.Store(true); e.posted {
		e.session.retire(errors.New("it speaks the older HTTP+SSE transport"))
	}
}

func (e *eventStream) Close() error {
	defer e.release()
	return e.ReadCloser.Close()
}
