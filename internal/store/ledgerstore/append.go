package ledgerstore

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
)

const (
	appendFor  = 8 * time.Second
	publishFor = 2 * time.Second
	retryAfter = 25 * time.Millisecond
)

// ErrConflict means that another commit got there first: catch up, and decide again.
var ErrConflict = errors.New("the subject has moved on")

// Append stores a draft durably, if its subject still ends at draft.After and its guard holds.
// After any error but ErrConflict the commit may yet be stored; then nobody
// performs its effects until their deadlines pass.
func (l *Ledger) Append(ctx context.Context, draft ledger.Draft) (*ledger.Commit, error) {
	commit, err := draft.Seal(ids.New("cmt"), l.Epoch())
	if err != nil {
		return nil, err
	}
	msg := nats.NewMsg(ledger.Subject(draft.Namespace, draft.Topic))
	if msg.Data, err = proto.Marshal(&ledgerv1.Record{Body: commit.Body, Attachments: commit.Attachments}); err != nil {
		return nil, err
	}
	if commit.Traceparent = telemetry.Traceparent(ctx); commit.Traceparent != "" {
		msg.Header.Set(telemetry.Header, commit.Traceparent)
	}
	unconfirmed := false
	var tried *ledger.Commit // the trim that the last try knew of
	for began, first := time.Now(), true; ; first = false {
		trim := l.Trimmed()
		expected, err := l.expect(ctx, trim, draft)
		if err != nil && unconfirmed { // the commit that it has found may be this one
			return nil, errUnavailable
		} else if err != nil {
			return nil, err
		}
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expected.own, 10))
		if expected.guard == nil && (first || trim != tried) { // a new trim fails whole batches, and all their commits come again at once
			commit.Sequence, err = l.send(ctx, draft.Namespace, draft.Topic, msg, expected.fence)
		} else {
			commit.Sequence, err = l.publishAlone(ctx, msg, expected.guard, expected.fence)
		}
		if tried = trim; err == nil {
			l.appended(commit)
			return commit, nil
		}
		_, answered := errors.AsType[*jetstream.APIError](err)
		if unconfirmed = unconfirmed || !answered; errors.Is(err, errAlone) {
			_ = l.awaitTrim(ctx) // the next try finds what is wrong
			continue
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			return nil, fault.TooLarge("the change does not fit in one ledger commit of %d KiB", l.writer.Conn().MaxPayload()>>10)
		}
		if refused(err) {
			l.log.ErrorContext(ctx, "NATS refused a commit", "error", err)
			return nil, fault.Unavailable("the ledger cannot store anything now; its disk may be full")
		}
		if draft.Guard != nil && !unconfirmed && unexpected(err) {
			_, err := l.Sync(ctx) // the next decision must see what authority has written
			return nil, cmp.Or(err, ErrConflict)
		}
		// A publish that timed out may have been stored, and a cluster sometimes
		// refuses a correct expectation. What follows in the subject settles both.
		switch next := l.successor(ctx, msg.Subject, draft.After); {
		case next == nil:
		case next.Id == commit.Id:
			l.appended(next)
			return next, nil
		case unconfirmed && next.Number > commit.Number: // what came between has been purged
			return nil, errUnavailable
		default:
			return nil, ErrConflict
		}
		if time.Since(began) > appendFor || l.awaitTrim(ctx) != nil || backoff.Sleep(ctx, retryAfter) != nil {
			l.log.WarnContext(ctx, "a commit was not acknowledged", "error", err)
			return nil, errUnavailable
		}
	}
}

func (l *Ledger) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	ack, err := l.writer.PublishMsg(ctx, msg)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// refused reports a definite "no" that trying again will not change.
func refused(err error) bool {
	const storeFailed, resourcesExceeded, accountExceeded = 10077, 10023, 10002
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == storeFailed || api.ErrorCode == resourcesExceeded || api.ErrorCode == accountExceeded)
}

// successor gives the commit after head, or nil if none can be seen yet.
func (l *Ledger) successor(ctx context.Context, subject string, head ledger.Head) *ledger.Commit {
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	msg, err := l.stream.GetMsg(ctx, head.Sequence+1, jetstream.WithGetMsgSubject(subject))
	if err != nil {
		return nil
	}
	commit, _ := ledger.Decode(msg.Subject, msg.Sequence, msg.Header.Get(telemetry.Header), msg.Data) // the follower reports one that is unreadable
	return commit
}
