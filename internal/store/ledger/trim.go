package ledger

import "github.com/remit/remit/internal/gen/ledgerv1"

// TrimSubject holds the record of each trim. Its last message is never purged, since it comes after all that it covers.
const TrimSubject = "ledger." + Root + "." + TrimTopic

// Trim gives the trim that the commit records, or nil. The commit may be nil.
func (c *Commit) Trim() *ledgerv1.LedgerTrimmed {
	if c == nil || len(c.Events) == 0 {
		return nil
	}
	return c.Events[0].GetLedgerTrimmed()
}
