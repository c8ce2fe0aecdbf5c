package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// origin is one copy of the ledger and the payloads: a backup, the archive, or what NATS holds.
type origin struct {
	name string
	header
	// ledger gives the messages after a sequence, in order. Some may be missing.
	ledger   func(after uint64) source
	payloads source
	// epoch is that of Trim's commit, in NATS.
	epoch uint32
}

func openNATS(ctx context.Context, js jetstream.JetStream) (*origin, error) {
	o := &origin{
		name: "the ledger in NATS",
		ledger: func(after uint64) source {
			return func(each func(message) error) error { return readStream(ctx, js, ledgerstore.Stream, after, each) }
		},
		payloads: func(each func(message) error) error { return readStream(ctx, js, payloadstore.Stream, 0, each) },
	}
	stream, err := js.Stream(ctx, ledgerstore.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return o, nil
	} else if err != nil {
		return nil, err
	}
	o.Last = stream.CachedInfo().State.LastSeq
	if o.Queues, err = ledgerstore.QueuePositions(ctx, js); err != nil { // before the ledger, so that none is past the copy's end
		return nil, err
	}
	trimmed, err := stream.GetLastMsgForSubject(ctx, ledger.TrimSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return o, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the ledger's last trim: %w", err)
	}
	// A survey finds any damage in it.
	if commit, _ := ledger.Decode(trimmed.Subject, trimmed.Sequence, "", trimmed.Data); commit != nil && len(commit.Events) > 0 {
		o.Trim, o.epoch = commit.Events[0].GetLedgerTrimmed(), commit.Epoch
	}
	return o, nil
}

func openArchive(ctx context.Context, a *archive.Archive) (*origin, error) {
	end, _, err := a.Extent(ctx)
	if err != nil {
		return nil, err
	}
	queues, err := a.Queues(ctx)
	return &origin{
		name: "the archive", header: header{Last: end, Queues: queues}, payloads: fromArchive(a.Payloads(ctx)),
		ledger: func(after uint64) source { return withBarriers(fromArchive(a.Messages(ctx, after, end)), after, end) },
	}, err
}

func fromArchive(messages archive.Messages) source {
	return func(each func(message) error) error {
		for m, err := range messages {
			if errors.Is(err, archive.ErrDamaged) {
				return damage{err}
			}
			if err == nil {
				err = each(message(m))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// withBarriers puts back the empty messages that the archive leaves out.
func withBarriers(commits source, after, end uint64) source {
	return func(each func(message) error) error {
		next := after + 1
		upTo := func(sequence uint64) (err error) {
			for ; next < sequence && err == nil; next++ {
				err = each(message{Sequence: next, Subject: "ledger.barrier"})
			}
			next++
			return err
		}
		if err := commits(func(m message) error {
			if err := upTo(m.Sequence); err != nil {
				return err
			}
			return each(m)
		}); err != nil {
			return err
		}
		return upTo(end + 1)
	}
}

var errEnough = errors.New("the reader has enough")

// between gives the ledger's messages after one sequence and through another.
func (o *origin) between(after, through uint64) source {
	return func(each func(message) error) error {
		if after >= through {
			return nil
		}
		err := o.ledger(after)(func(m message) error {
			if m.Sequence > through {
				return errEnough
			}
			if err := each(m); err != nil || m.Sequence < through {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	}
}
