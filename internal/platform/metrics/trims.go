package metrics

import "github.com/prometheus/client_golang/prometheus"

// What can keep old commits in NATS.
const (
	// ByArchive means that the archive is away or behind, and ByCopy that what it holds is damaged or differs.
	ByArchive   = "archive"
	ByCopy      = "copy"
	BySnapshots = "snapshots"
	ByWebhook   = "webhook"
	ByPurge     = "purge"
	ByLedger    = "ledger"
)

// WatchTrims adds monitoring's metrics of trimming, and gives the function that sets what blocks it, or "".
func (s *Set) WatchTrims(trimmed func() uint64) (report func(cause string)) {
	s.gauge("trimmed_commits", "How many of the record's commits have been trimmed from NATS.", func() float64 { return float64(trimmed()) })
	blocked := s.factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "trim_blocked", Help: "1 while this cause keeps commits in NATS past retention.ledger_secs.",
	}, []string{"cause"})
	report = func(cause string) {
		for _, each := range []string{ByArchive, ByCopy, BySnapshots, ByWebhook, ByPurge, ByLedger} {
			blocked.WithLabelValues(each).Set(truth(each == cause))
		}
	}
	report("")
	return report
}
