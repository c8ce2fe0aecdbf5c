package metrics

import "time"

// Archive is read at each scrape.
type Archive struct {
	Lag    func() time.Duration
	Forked func() bool
}

// WatchArchive adds monitoring's metrics of the archive, and gives the function that counts a failure.
func (s *Set) WatchArchive(a Archive) (failed func()) {
	s.gauge("archive_lag_seconds", "Time since the archive last had all that this replica had seen; 0 with no archive.", func() float64 { return a.Lag().Seconds() })
	s.gauge("archive_forked", "1 if the archive holds another ledger, so that nothing is written to it.", func() float64 { return truth(a.Forked()) })
	return s.counter("archive_failures_total", "Rounds of copying to the archive, erasing in it or checking it that failed.").WithLabelValues().Inc
}
