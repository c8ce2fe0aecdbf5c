package tools_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type bearer struct{}

func (bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+credential)
	return http.DefaultTransport.RoundTrip(r)
}

// BenchmarkCall gives the bridge's share of a governed call: it has no edge, and its ledger does not sync.
func BenchmarkCall(b *testing.B) {
	s := serve(b, "stateless", offering("echo"))
	w := started(b, servers{"one": s.config()})
	direct, err := mcp.NewClient(&mcp.Implementation{Name: "peer"}, nil).Connect(w.ctx, &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: &http.Client{Transport: bearer{}}}, nil)
	w.must(err)
	defer direct.Close()
	var plain, governed []time.Duration
	for b.Loop() {
		began := time.Now()
		_, err := direct.CallTool(w.ctx, &mcp.CallToolParams{Name: "echo", Arguments: map[string]int{"a": 1}})
		w.must(err)
		between := time.Now()
		_, err = w.call(w.admin, "echo", `{"a":1}`)
		w.must(err)
		plain, governed = append(plain, between.Sub(began)), append(governed, time.Since(between))
	}
	slices.Sort(plain)
	slices.Sort(governed)
	b.ReportMetric(float64(governed[len(governed)/2])/float64(plain[len(plain)/2]), "x-direct")
}
