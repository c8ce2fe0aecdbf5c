package check

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

const (
	pageMessages = 512
	pageBytes    = 4 << 20
	pageFor      = 30 * time.Second
	// lagFor is how long a cluster's replica has to catch up before what it lacks is taken for missing.
	lagFor = time.Second
)

// commits has an error for each damaged thing, which is a Finding, and goes on. Any other error ends it.
type commits = iter.Seq2[*ledger.Commit, error]

// reader reads the ledger past damage, at which a service must stop.
type reader struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	archive *archive.Archive
	trim    archive.Trim
}

// all gives the commits after a sequence and through another, from the archive as far as NATS may have purged them.
func (r *reader) all(ctx context.Context, after, through uint64) commits {
	return func(yield func(*ledger.Commit, error) bool) {
		trimmed := r.trim.GetThrough()
		for _, part := range []commits{r.archived(ctx, after, trimmed), r.stored(ctx, max(after, trimmed), through)} {
			for commit, err := range part {
				if !yield(commit, err) {
					return
				}
			}
		}
	}
}

func (r *reader) archived(ctx context.Context, after, through uint64) commits {
	return func(yield func(*ledger.Commit, error) bool) {
		for after < through {
			end := through
			for m, err := range r.archive.Messages(ctx, after, end) {
				var commit *ledger.Commit
				if err == nil {
					if commit, err = ledger.Decode(m.Subject, m.Sequence, "", m.Data); err != nil {
						err = r.inArchive(err, m.Sequence).hurting(m.Subject)
					}
					after = m.Sequence
				} else if damage, ok := errors.AsType[*archive.Damage](err); ok {
					first := max(damage.First, after+1)
					end = max(damage.Last, first)
					err = r.inArchive(fmt.Errorf("%w, so it lacks some of the ledger's messages %d to %d", err, first, end), first)
				}
				if !yield(commit, err) {
					return
				}
			}
			after = end
		}
	}
}

// stored takes no end of a page for granted: NATS answers for a damaged message as if there were none from there on.
func (r *reader) stored(ctx context.Context, after, through uint64) commits {
	return func(yield func(*ledger.Commit, error) bool) {
		for tried, waited := after, false; tried < through; {
			page, err := r.page(ctx, ">", tried)
			if err == nil && len(page) == 0 && !waited && r.stream.CachedInfo().Config.Replicas > 1 {
				if waited, err = true, backoff.Sleep(ctx, lagFor); err == nil {
					continue
				}
			}
			if tried++; err != nil {
				yield(nil, err)
				return
			}
			for _, msg := range page {
				if msg.Sequence > through {
					tried = through
					break
				}
				if msg.Sequence > after+1 && !yield(nil, lacking(after+1, msg.Sequence-1)) {
					return
				}
				after, tried, waited = msg.Sequence, msg.Sequence, false
				commit, err := ledger.Decode(msg.Subject, msg.Sequence, "", msg.Data)
				if err != nil && !errors.Is(err, ledger.ErrNewerFormat) {
					err = Finding{Part: PartLedger, Problem: err.Error(), Sequence: msg.Sequence, Remedy: restoreLedger}.hurting(msg.Subject)
				}
				if (commit != nil || err != nil) && !yield(commit, err) {
					return
				}
			}
		}
		if after < through {
			yield(nil, lacking(after+1, through))
		}
	}
}

// topic gives what can be read of one topic after a sequence. Reading all reports the rest.
func (r *reader) topic(ctx context.Context, namespace, topic string, after uint64) commits {
	subject := ledger.Subject(namespace, topic)
	return func(yield func(*ledger.Commit, error) bool) {
		send := func(sequence uint64, data []byte) bool {
			commit, _ := ledger.Decode(subject, sequence, "", data)
			return commit == nil || yield(commit, nil)
		}
		if after < r.trim.GetThrough() {
			for m, err := range r.archive.Subject(ctx, r.trim, subject, after) {
				if err != nil && !yield(nil, err) || err == nil && !send(m.Sequence, m.Data) {
					return
				}
			}
		}
		for after = max(after, r.trim.GetThrough()); ; {
			page, err := r.page(ctx, subject, after)
			if err != nil {
				yield(nil, err)
			}
			if len(page) == 0 {
				return
			}
			for _, msg := range page {
				if after = msg.Sequence; !send(after, msg.Data) {
					return
				}
			}
		}
	}
}

func (r *reader) page(ctx context.Context, subject string, after uint64) (page []*jetstream.RawStreamMsg, _ error) {
	ctx, cancel := context.WithTimeout(ctx, pageFor)
	defer cancel()
	messages, err := jetstreamext.GetBatch(ctx, r.js, ledgerstore.Stream, pageMessages,
		jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchMaxBytes(pageBytes))
	if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	for msg, err := range messages {
		if errors.Is(err, jetstreamext.ErrNoMessages) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("read the ledger: %w", err)
		}
		page = append(page, msg)
	}
	return page, ctx.Err()
}

// state asks NATS where the ledger begins and ends now.
func (r *reader) state(ctx context.Context) (jetstream.StreamState, error) {
	info, err := r.stream.Info(ctx)
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("read the ledger: %w", err)
	}
	return info.State, nil
}
