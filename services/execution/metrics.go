package execution

// watchViews has each scrape read the views. It comes after Follow, so that none shows a ledger that is half read.
func (s *server) watchViews() {
	s.Metrics.WatchRuns(s.Config.Limits.Runs, s.runs.RunningByNamespace)
	s.Metrics.WatchRunMemory(s.runs.MemoryUsed)
	s.tools.WatchViews()
}
