package config

import (
	"time"

	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/store/archive"
)

// Retention says how long users' data is kept.
type Retention struct {
	// PayloadSecs is for the payloads of runs with no expire_secs, from their end, and of direct calls. With 0, they are kept for good.
	PayloadSecs int `yaml:"payload_secs"`
	// LedgerSecs is how long commits stay in NATS once the archive has them. With 0, they stay for good.
	LedgerSecs int `yaml:"ledger_secs"`
	// Archive is a file:// or s3:// URL. With none, nothing is archived.
	Archive string `yaml:"archive"`
}

// Payloads gives PayloadSecs as a duration.
func (r Retention) Payloads() time.Duration { return time.Duration(r.PayloadSecs) * time.Second }

// Ledger gives LedgerSecs as a duration.
func (r Retention) Ledger() time.Duration { return time.Duration(r.LedgerSecs) * time.Second }

func (r Retention) check(note checker) {
	period := func(secs int) bool { return secs >= 0 && float64(secs) <= limit.Duration.Seconds() }
	note.unless(period(r.PayloadSecs), "retention.payload_secs", "must be from 1 second to ten years, or 0 to keep payloads for good")
	note.unless(period(r.LedgerSecs), "retention.ledger_secs", "must be from 1 second to ten years, or 0 to keep all of the ledger in NATS")
	note.unless(r.LedgerSecs <= 0 || r.Archive != "", "retention.ledger_secs", "needs retention.archive, since only what is archived may leave NATS")
	if err := archive.CheckURL(r.Archive); err != nil && r.Archive != "" {
		note("retention.archive", "%v", err)
	}
}
