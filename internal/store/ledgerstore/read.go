package ledgerstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/telemetry"
	"github.com/remit/remit/internal/store/ledger"
)

const (
	pageCommits = 256
	pageBytes   = 4 << 20
)

// ReadOn gives reads a connection that has no other use, before the first of them. A server
// answers a get in its connection's read loop, and not while it syncs, so all that follows a get waits with it.
func (l *Ledger) ReadOn(ctx context.Context, nc *nats.Conn) (err error) {
	nc.Opts.SubChanLen = 2 * pageCommits // each page makes such a queue, which by default is half a megabyte
	if l.reader, err = jetstream.New(nc); err == nil {
		l.stream, err = l.reader.Stream(ctx, Stream)
	}
	return err
}

// Read gives one topic's commits after a ledger sequence, oldest first: at
// least all that were acknowledged before it was called. It uses no consumer.
// With AnyNamespace and AnyTopic, it reads the whole ledger. A break in a chain is DATA_LOSS.
func (l *Ledger) Read(ctx context.Context, namespace, topic string, after uint64) iter.Seq2[*ledger.Commit, error] {
	return func(yield func(*ledger.Commit, error) bool) {
		chains := l.newChains(namespace, topic, after)
		for commit, err := range l.commits(ctx, namespace, topic, after) {
			if err == nil {
				if err = chains.add(commit); err != nil {
					err = l.damaged(ctx, "ledger", err)
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(l.hide(commit), nil) {
				return
			}
		}
		if err := chains.end(); err != nil {
			yield(nil, l.damaged(ctx, "ledger", err))
		}
	}
}

// commits is Read without its checks. Its caller must stop at an error.
func (l *Ledger) commits(ctx context.Context, namespace, topic string, after uint64) iter.Seq2[*ledger.Commit, error] {
	subject := ledger.Subject(namespace, topic)
	return func(yield func(*ledger.Commit, error) bool) {
		last, err := l.lastOnLeader(ctx, subject)
		for more, promised := true, false; err == nil && (more || after < last); promised = more {
			if !more { // a replica that is behind has answered
				if err = backoff.Sleep(ctx, retryAfter); err != nil {
					break
				}
			}
			var page []*jetstream.RawStreamMsg
			if page, more, err = l.page(ctx, subject, after); err != nil {
				break
			}
			if len(page) == 0 && promised && !l.clustered && !strings.ContainsAny(topic, "*>") {
				yield(nil, l.damaged(ctx, "ledger", errTail(after)))
				return
			}
			for _, msg := range page {
				after = msg.Sequence
				if commit, err := l.decode(ctx, msg); (commit != nil || err != nil) && !yield(commit, err) {
					return
				}
			}
		}
		if err != nil {
			l.log.DebugContext(ctx, "a ledger read failed", "error", err)
			yield(nil, errUnavailable)
		}
	}
}

// At gives the commit at a sequence that the views have seen.
func (l *Ledger) At(ctx context.Context, sequence uint64) (*ledger.Commit, error) {
	commit, err := l.at(ctx, sequence)
	if commit == nil {
		return nil, err
	}
	return l.hide(commit), nil
}

func (l *Ledger) at(ctx context.Context, sequence uint64) (*ledger.Commit, error) {
	ctx, cancel := context.WithTimeout(ctx, appendFor)
	defer cancel()
	for missed := false; ; {
		asking, done := context.WithTimeout(ctx, publishFor)
		msg, err := l.stream.GetMsg(asking, sequence)
		done()
		if err == nil {
			return l.decode(ctx, msg)
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) && !l.clustered {
			if missed { // twice, since a server that is closing finds nothing either
				return nil, l.damaged(ctx, "ledger", fmt.Errorf("ledger message %d is missing or damaged", sequence))
			}
			missed = true
		}
		if backoff.Sleep(ctx, retryAfter) != nil { // a replica that is behind may have answered
			return nil, errUnavailable
		}
	}
}

// HideWith has Read and At give what hide makes of each commit. It comes before the first of them.
func (l *Ledger) HideWith(hide func(*ledger.Commit) *ledger.Commit) { l.hide = hide }

func (l *Ledger) decode(ctx context.Context, msg *jetstream.RawStreamMsg) (*ledger.Commit, error) {
	commit, err := ledger.Decode(msg.Subject, msg.Sequence, msg.Header.Get(telemetry.Header), msg.Data)
	if err != nil {
		return nil, l.damaged(ctx, "ledger", err)
	}
	return commit, nil
}

// page is read whole before any of it is used, so a slow reader holds no subscription open.
func (l *Ledger) page(ctx context.Context, subject string, after uint64) (page []*jetstream.RawStreamMsg, more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, appendFor)
	defer cancel()
	messages, err := jetstreamext.GetBatch(ctx, l.reader, Stream, pageCommits,
		jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchMaxBytes(pageBytes))
	if err != nil {
		return nil, false, err
	}
	for msg, err := range messages {
		if errors.Is(err, jetstreamext.ErrNoMessages) {
			return page, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		page, more = append(page, msg), msg.Header.Get("Nats-Num-Pending") != "0"
	}
	return page, more, ctx.Err()
}

// lastOnLeader gives how far a read in a cluster must get, since any replica may answer a direct get.
func (l *Ledger) lastOnLeader(ctx context.Context, subject string) (uint64, error) {
	if !l.clustered {
		return 0, nil
	}
	sequence, _, err := lastOf(ctx, l.reader, subject)
	return sequence, err
}

// lastOf asks the stream's leader for a subject's last message. It gives zeros if there is none.
func lastOf(ctx context.Context, js jetstream.JetStream, subject string) (sequence uint64, data []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, publishFor)
	defer cancel()
	question, err := json.Marshal(map[string]string{"last_by_subj": subject})
	if err != nil {
		return 0, nil, err
	}
	msg, err := js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+Stream, question)
	if err != nil {
		return 0, nil, err
	}
	var answer struct {
		Message struct {
			Seq  uint64
			Data []byte
		}
		Error *jetstream.APIError
	}
	if err := json.Unmarshal(msg.Data, &answer); err != nil {
		return 0, nil, err
	}
	if answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return 0, nil, answer.Error
	}
	return answer.Message.Seq, answer.Message.Data, nil
}
