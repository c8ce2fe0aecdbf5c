package ledgerstore

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/ledger"
)

// LastTrim gives the commit that records the newest trim, or nil if there has been none.
func LastTrim(ctx context.Context, js jetstream.JetStream) (*ledger.Commit, error) {
	sequence, data, err := lastOf(ctx, js, ledger.TrimSubject)
	if err != nil {
		return nil, err
	}
	return ledger.Decode(ledger.TrimSubject, sequence, "", data)
}
