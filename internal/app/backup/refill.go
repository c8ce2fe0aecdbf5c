package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/payloadstore"
)

func (m message) isSlot() bool { return strings.HasPrefix(m.Subject, "payload.slot.") }

// refill stores the payloads that NATS lacks, unless skip says no, and counts them. A payload
// is named by its digest, so any copy will do. A slot changes, so the one that NATS has stays.
func refill(ctx context.Context, js jetstream.JetStream, from source, skip func(message) (bool, error)) (n int64, _ error) {
	stream, err := js.Stream(ctx, payloadstore.Stream)
	if err != nil {
		return 0, err
	}
	before := stream.CachedInfo().State
	err = load(ctx, js, func(each func(message) error) error {
		return from(func(m message) error {
			if before.Msgs > 0 {
				held, err := stream.GetLastMsgForSubject(ctx, m.Subject)
				if err == nil && (bytes.Equal(held.Data, m.Data) || m.isSlot() && held.Sequence <= before.LastSeq) {
					return nil
				} else if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
					return fmt.Errorf("read the payload store: %w", err)
				}
			}
			if skipped, err := skip(m); skipped || err != nil {
				return err
			}
			n++
			return each(m)
		})
	})
	return n, err
}
