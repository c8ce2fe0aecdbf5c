package payloadstore

import (
	"cmp"
	"context"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/payload"
)

// WatchLosses has loads ask erased whether a missing payload was meant to go, and tell lost of each that was not. It comes before the first of them.
func (s *Store) WatchLosses(erased func(context.Context, *ledgerv1.Payload) (bool, error), lost func()) {
	s.erased, s.lost = erased, lost
}

// missing gives the error for a payload that the stream lacks. NATS answers for a damaged message as it does for an erased one.
func (s *Store) missing(ctx context.Context, ref *ledgerv1.Payload) error {
	if s.erased != nil {
		if erased, err := s.erased(ctx, ref); erased || err != nil {
			return cmp.Or(err, fault.ErrNotFound)
		}
	}
	return s.loss(ctx, ref, "is damaged or missing")
}

func (s *Store) loss(ctx context.Context, ref *ledgerv1.Payload, problem string) error {
	if s.lost != nil {
		s.lost()
	}
	digest := payload.Digest(ref.Digest)
	s.log.ErrorContext(ctx, "a payload "+problem+": run `remit audit check`", "digest", digest, "folder", ref.Folder)
	return fault.DataLoss("payload %s %s; an operator can run `remit audit check`", digest, problem)
}
