package monitoring

import (
	"context"

	"github.com/remit/remit/services/monitoring/internal/trimmer"
)

// trim moves old commits out of NATS, if the config asks for that.
func (s *server) trim(ctx context.Context) error {
	report := s.Metrics.WatchTrims(func() uint64 { return s.Ledger.Trimmed().Trim().GetSize() })
	keep := s.Config.Retention.Ledger()
	if keep == 0 || !s.Ledger.Purgeable() {
		return nil
	}
	t := &trimmer.Trimmer{
		Ledger: s.Ledger, Archive: s.Archive, Keep: keep, Prove: s.record.BeginsWith, Covered: s.SnapshotsCover, Dial: s.DialTrimmer, Log: s.Log,
	}
	t.Run(ctx, report)
	return nil
}
