package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// ToolServer is one of a replica's own.
type ToolServer struct {
	Name string
	Up   bool
	// New and Changed count the tools that it offers, and that cannot be called until they are pinned.
	New, Changed int
}

// WatchToolServers adds the gauges of the servers that read gives at each scrape.
func (s *Set) WatchToolServers(read func() []ToolServer) {
	up := prometheus.NewDesc("tool_server_up", "1 if this replica is connected to the tool server.", []string{"server"}, nil)
	unpinned := prometheus.NewDesc("tools_unpinned", "Tools that a server offers, and that wait for a pin.", []string{"server", "state"}, nil)
	s.watch(func(set setter) {
		for _, server := range read() {
			set(up, truth(server.Up), server.Name)
			set(unpinned, float64(server.New), server.Name, "new")
			set(unpinned, float64(server.Changed), server.Name, "changed")
		}
	}, up, unpinned)
}

// WatchRuns adds the gauges of runs in progress. read counts them by namespace.
func (s *Set) WatchRuns(limit int, read func() map[string]int) {
	s.gauge("runs_limit", "How many runs one namespace may have in progress.", func() float64 { return float64(limit) })
	running := prometheus.NewDesc("runs_in_progress", "Runs that have started and not ended.", []string{"namespace"}, nil)
	s.watch(func(set setter) {
		for namespace, count := range read() {
			set(running, float64(count), namespace)
		}
	}, running)
}

// WatchRunMemory adds the gauge of limits.runs_mib. read gives the part that is used, by namespace.
func (s *Set) WatchRunMemory(read func() map[string]float64) {
	used := prometheus.NewDesc("runs_memory_used_ratio", "The memory that runs hold, where 1 is the amount at which new runs are refused.", []string{"namespace"}, nil)
	s.watch(func(set setter) {
		for namespace, part := range read() {
			set(used, part, namespace)
		}
	}, used)
}

// WatchApprovals adds the gauges of one kind of approval. read gives the times at which they began to wait, by namespace.
func (s *Set) WatchApprovals(kind string, read func() map[string][]time.Time) {
	labels, fixed := []string{"namespace"}, prometheus.Labels{"kind": kind}
	waiting := prometheus.NewDesc("approvals_waiting", "Held calls and artifacts that wait for a person.", labels, fixed)
	oldest := prometheus.NewDesc("approval_oldest_seconds", "How long the oldest of them has waited.", labels, fixed)
	s.watch(func(set setter) {
		for namespace, began := range read() {
			var longest time.Duration
			for _, at := range began {
				longest = max(longest, time.Since(at))
			}
			set(waiting, float64(len(began)), namespace)
			set(oldest, longest.Seconds(), namespace)
		}
	}, waiting, oldest)
}

// WatchBudgets adds the gauge of budgets. read gives the part of each that is spent, by namespace and then by id.
func (s *Set) WatchBudgets(read func() map[string]map[string]float64) {
	used := prometheus.NewDesc("budget_used_ratio", "The part of a budget that is spent, by the key that has spent most.", []string{"namespace", "budget"}, nil)
	s.watch(func(set setter) {
		for namespace, budgets := range read() {
			for id, part := range budgets {
				set(used, part, namespace, id)
			}
		}
	}, used)
}

// WatchCertificate adds the time at which a certificate ends. read gives the zero time while there is none.
func (s *Set) WatchCertificate(use string, read func() time.Time) {
	expiry := prometheus.NewDesc("certificate_expiry_timestamp_seconds", "When a certificate in use expires.", nil, prometheus.Labels{"use": use})
	s.watch(func(set setter) {
		if end := read(); !end.IsZero() {
			set(expiry, float64(end.Unix()))
		}
	}, expiry)
}

type setter func(gauge *prometheus.Desc, value float64, labels ...string)

// watched is gauges that are read at each scrape, so that a series goes when its subject does.
type watched struct {
	gauges []*prometheus.Desc
	read   func(setter)
}

func (s *Set) watch(read func(setter), gauges ...*prometheus.Desc) {
	s.own.MustRegister(&watched{gauges, read})
}

func (w *watched) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range w.gauges {
		out <- gauge
	}
}

func (w *watched) Collect(out chan<- prometheus.Metric) {
	w.read(func(gauge *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	})
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
