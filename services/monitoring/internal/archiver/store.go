package archiver

import (
	"context"
	"encoding/hex"
	"strings"
	"time"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/archive"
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
	if !ids.Is("run", folder) {
		return true, nil
	}
	return s.runKeeps(ctx, folder, digest)
}

// runKeeps reports whether a run names a payload that has not expired. One that it does not name was stored for a commit that never came.
func (s store) runKeeps(ctx context.Context, run, digest string) (bool, error) {
	for commit, err := range s.Ledger.Read(ctx, ledger.AnyNamespace, ledger.RunTopic(run), 0) {
		if err != nil {
			return false, err
		}
		for _, event := range commit.Events {
			for _, ref := range ledger.OwnPayloads(event) {
				if hex.EncodeToString(ref.Digest) == digest {
					return !payload.Expired(ref, time.Now().Add(clockSkew)), nil
				}
			}
		}
	}
	return false, nil
}
