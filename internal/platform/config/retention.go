package config

import "time"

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
