//go:build linux

package deploy_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	traceID    = "0af7651916cd43dd8448eb211c80319c"
	callerSpan = "b7ad6b7169203331"
)

type span struct{ service, name, parent string }

// receiver takes OTLP over HTTP, and keeps the spans of one trace.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	spans map[string]span
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{spans: map[string]span{}}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var export collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(request.Body); err != nil || proto.Unmarshal(body, &export) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range export.ResourceSpans {
		var service string
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				service = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				if hex.EncodeToString(s.TraceId) == traceID {
					r.spans[hex.EncodeToString(s.SpanId)] = span{service, s.Name, hex.EncodeToString(s.ParentSpanId)}
				}
			}
		}
	}
}

// awaitConnected waits until each service has a span in the trace, and every span leads up to the caller's.
func (r *receiver) awaitConnected(t *testing.T, services []string) {
	eventually(t, "the trace is whole", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		seen := map[string]bool{}
		for _, s := range r.spans {
			if _, known := r.spans[s.parent]; !known && s.parent != callerSpan {
				return fmt.Errorf("%s has no parent", s.name)
			}
			seen[s.service] = true
		}
		for _, service := range services {
			if !seen["remit-"+service] {
				return fmt.Errorf("%s has no span", service)
			}
		}
		return nil
	})
}
