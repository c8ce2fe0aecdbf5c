// Package metrics holds one process's Prometheus metrics.
//
// A label's value is a word of the gateway's own, or a name that an operator or an admin has stored: a tool server, a pinned
// tool, a namespace, a rule or a budget. None comes from a request, so no caller can add a series or put text in a scrape.
package metrics

import (
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/remit/remit/internal/base/fault"
)

// Set is one process's metrics.
type Set struct {
	registry *prometheus.Registry
	own      prometheus.Registerer
	factory  promauto.Factory

	events            events
	requests, denials *prometheus.CounterVec
	damage            *prometheus.CounterVec
	resolve, lag      prometheus.Histogram
	toolTime          *prometheus.HistogramVec
}

// New makes a set with nothing counted.
func New() *Set {
	s := &Set{registry: prometheus.NewRegistry()}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.own = prometheus.WrapRegistererWithPrefix("remit_", s.registry)
	s.factory = promauto.With(s.own)
	s.events = s.newEvents()
	s.requests = s.counter("requests_total", "Requests that an edge has finished.", "transport", "method", "code")
	s.denials = startAtZero(s.counter("denials_total", "Requests turned away for their token, authority or rate.", "reason"),
		fault.ReasonUnauthenticated, fault.ReasonNotFound, fault.ReasonRateLimited)
	s.damage = startAtZero(s.counter("damage_total", "Times that stored data was found to be damaged or missing.", "store"),
		"ledger", "payloads", "archive", "snapshots")
	s.resolve = s.seconds("resolve_seconds", "How long an edge waited for a token to be resolved.")
	s.lag = s.seconds("view_lag_seconds", "Time from a commit's decision until this process's views had it.")
	s.toolTime = s.factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tool_call_seconds", Help: "How long a tool's server took over a call that was sent.",
		Buckets: []float64{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300},
	}, []string{"server", "tool"})
	return s
}

// Handler answers a scrape.
func (s *Set) Handler() http.Handler { return promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}) }

// Request counts a finished request.
func (s *Set) Request(transport, method string, err error) {
	s.requests.WithLabelValues(transport, method, fault.Code(err).String()).Inc()
	switch reason := fault.Reason(err); reason {
	case fault.ReasonUnauthenticated, fault.ReasonNotFound, fault.ReasonRateLimited:
		s.denials.WithLabelValues(reason).Inc()
	}
}

// Damaged counts a read that found damage in a store.
func (s *Set) Damaged(store string) { s.damage.WithLabelValues(store).Inc() }

// Resolved times one resolution, whatever its answer.
func (s *Set) Resolved(took time.Duration) { s.resolve.Observe(took.Seconds()) }

// ToolCalled times a call of a pinned tool.
func (s *Set) ToolCalled(server, tool string, took time.Duration) {
	s.toolTime.WithLabelValues(server, tool).Observe(took.Seconds())
}

// Applied records how long a commit took to reach the views. Clock skew between machines can make that negative.
func (s *Set) Applied(lag time.Duration) { s.lag.Observe(max(lag, 0).Seconds()) }

// WatchLedger adds the gauges of a process that follows the ledger. They are read at each scrape.
func (s *Set) WatchLedger(behind func() (uint64, error), checkpointAge func() time.Duration) {
	s.gauge("view_lag_messages", "Ledger messages that the views have yet to see; NaN if the head is unknown.", func() float64 {
		messages, err := behind()
		if err != nil {
			return math.NaN()
		}
		return float64(messages)
	})
	s.gauge("checkpoint_age_seconds", "Time since the saved checkpoint last covered all that the views had seen.", func() float64 {
		return checkpointAge().Seconds()
	})
}

// WatchReadiness adds a gauge that says what /readyz would.
func (s *Set) WatchReadiness(service string, ready func() error) {
	opts := prometheus.GaugeOpts{Name: "ready", Help: "1 if the process is ready.", ConstLabels: prometheus.Labels{"role": service}}
	s.factory.NewGaugeFunc(opts, func() float64 { return truth(ready() == nil) })
}

// WatchReloads adds a gauge that says whether the last reload was refused.
func (s *Set) WatchReloads(refused func() bool) {
	s.gauge("reload_refused", "1 if the last reload was refused, so that an older config is in force.", func() float64 { return truth(refused()) })
}

func (s *Set) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return s.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (s *Set) gauge(name, help string, read func() float64) {
	s.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// seconds makes a histogram from a quarter of a millisecond to eight seconds.
func (s *Set) seconds(name, help string) prometheus.Histogram {
	return s.factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16)})
}

// startAtZero creates series in advance, so that a rate shows their first increase.
func startAtZero(counter *prometheus.CounterVec, values ...string) *prometheus.CounterVec {
	for _, value := range values {
		counter.WithLabelValues(value)
	}
	return counter
}
