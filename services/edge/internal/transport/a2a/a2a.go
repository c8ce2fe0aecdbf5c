// Package a2a serves A2A over JSON-RPC. A skill is a stored flow and an A2A task is a run, so it keeps no state:
// the library reads and writes the protocol, and each operation is made of the gateway's own methods.
package a2a

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	a2alog "github.com/a2aproject/a2a-go/v2/log"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
	"github.com/remit/remit/services/edge/internal/web"
)

const (
	path = "/a2a"
	// maxRequestBytes is far below an input's limit, since the library holds a request for as long as its stream lasts.
	maxRequestBytes = 1 << 20
	keepAlive       = 15 * time.Second
)

var errTooLarge = fault.TooLarge("an A2A request may have %d MiB at most; send a larger input to POST /task/run", maxRequestBytes>>20)

type server struct {
	admission *admission.Controller
	guard     web.Guard
}

// Mount adds the endpoint and the agent card to a mux.
func Mount(mux *http.ServeMux, control *admission.Controller, guard web.Guard) {
	s := &server{control, guard}
	mux.Handle(path, s.guarded(http.MethodPost, s.serveCall))
	mux.Handle(a2asrv.WellKnownAgentCardPath, s.guarded(http.MethodGet, s.serveCard))
}

// guarded checks a request's Host, Origin and verb.
func (s *server) guarded(verb string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		switch err := s.guard.Check(r); {
		case err != nil:
			web.Fail(w, r, err)
		case web.AllowOrigin(w, r, "Retry-After, WWW-Authenticate"):
		case r.Method != verb:
			w.Header().Set("Allow", verb)
			w.WriteHeader(http.StatusMethodNotAllowed)
		default:
			next(w, r)
		}
	}
}

// admit authenticates a request, and only then reads its body.
func (s *server) admit(r *http.Request) (x *exchange, body []byte, err error) {
	caller, err := s.admission.Authenticate(r.Context(), web.Origin(admission.A2A, r), api.Lookup("RunFlow"), func(admitted *admission.Request) (err error) {
		body, err = web.ReadBody(r, maxRequestBytes, errTooLarge, admitted)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return &exchange{admission: s.admission, caller: caller, site: siteOf(r)}, body, nil
}

func (s *server) serveCall(w http.ResponseWriter, r *http.Request) {
	x, body, err := s.admit(r)
	if err != nil {
		web.Fail(w, r, err)
		return
	}
	defer x.caller.Done()
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	_ = json.Unmarshal(body, &x.sent) // the library reads it again, and names what is wrong
	protocol := a2asrv.NewJSONRPCHandler
	if strings.Contains(x.sent.Method, "/") { // as in message/send, of A2A 0.3
		protocol = a2av0.NewJSONRPCHandler
	}
	// Admission logs each call. The library would add an error for every reader that leaves.
	r = r.WithContext(a2alog.AttachLogger(r.Context(), slog.New(slog.DiscardHandler)))
	r.Body = io.NopCloser(bytes.NewReader(body))
	protocol(x, a2asrv.WithTransportKeepAlive(keepAlive)).ServeHTTP(flusher{w}, r)
}

// flusher is the http.Flusher that the library asks for.
type flusher struct{ http.ResponseWriter }

// Flush ignores a failure, which ends the request's context.
func (f flusher) Flush() { _ = http.NewResponseController(f.ResponseWriter).Flush() }
