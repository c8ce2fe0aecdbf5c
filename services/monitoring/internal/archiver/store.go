package archiver

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
)

// clockSkew is how far ahead the clock of the replica that erases may be.
const clockSkew = 10 * time.Second

// store is the payload store, as the archive reads it.
type store struct{ *service.Deps }

func (s store) Messages(ctx context.Context, after, through uint64) archive.Messages {
	return s.scan(ctx, after, through, true)
}

func (s store) Names(ctx context.Context, after, through uint64) archive.Messages {
	return s.scan(ctx, after, through, false)
}

func (s store) scan(ctx context.Context, after, through uint64, withData bool) archive.Messages {
	return func(yield func(archive.Message, error) bool) {
		for chunk, err := range s.Payloads.Scan(ctx, after, through, withData) {
			if !yield(archive.Message{Sequence: chunk.Sequence, Subject: chunk.Subject, Data: chunk.Data}, err) {
				return
			}
		}
	}
}

// Lost keeps damage in NATS from spreading to the archive: NATS answers for a damaged message as it does for an erased one.
func (s store) Lost(ctx context.Context, subject string, through uint64) (bool, error) {
	tokens := strings.Split(subject, ".") // payload.<folder>.<digest>.<chunk>
	if len(tokens) < 4 {
		return false, nil // a slot, which is replaced or removed at any time
	}
	folder, digest := strings.Join(tokens[1:len(tokens)-2], "."), tokens[len(tokens)-2]
	owner := folder
	if r, ok := payload.ParseRetained(folder); ok {
		if owner = r.ID; time.Until(r.Due) < clockSkew {
			return false, nil
		}
	} else if strings.Contains(folder, ".") {
		return false, nil // a mark, or a channel's message that expires
	}
	if moved, err := s.Payloads.Next(ctx, subject, 0); err != nil || moved > 0 && moved <= through {
		return false, err
	}
	if _, err := s.Ledger.Sync(ctx); err != nil || s.Erasures.Requested(owner) { // a deletion is recorded before its bytes go
		return false, err
	}
	if ids.Is("run", folder) {
		named, err := s.find(ctx, ledger.RunTopic(folder), func(e *ledgerv1.Event) bool {
			return slices.ContainsFunc(ledger.OwnPayloads(e), func(ref *ledgerv1.Payload) bool {
				return hex.EncodeToString(ref.Digest) == digest && !payload.Expired(ref, time.Now().Add(clockSkew))
			})
		})
		return named, err
	}
	// A refused call's folder is not named for the id that it is erased by.
	deleted, err := s.find(ctx, erasure.CallsTopic, func(e *ledgerv1.Event) bool { return e.GetPayloadDeleted().GetFolder() == folder })
	return !deleted, err
}

func (s store) find(ctx context.Context, topic string, match func(*ledgerv1.Event) bool) (bool, error) {
	for commit, err := range s.Ledger.Read(ctx, ledger.AnyNamespace, topic, 0) {
		if err != nil || slices.ContainsFunc(commit.Events, match) {
			return err == nil, err
		}
	}
	return false, nil
}
