package ledgerstore

import (
	"context"
	"encoding/json"
	"errors"
	"math"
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

// selection is the commits of one subject or of many, up to a sequence.
type selection struct {
	namespace, topic string
	through          uint64
}

func (s selection) subject() string { return ledger.Subject(s.namespace, s.topic) }

// all reports whether it is the whole ledger. That is read with its barriers, so a missing message shows as a gap.
func (s selection) all() bool {
	return s.namespace == ledger.AnyNamespace && s.topic == ledger.AnyTopic
}

// filter is the subject that NATS is asked for.
func (s selection) filter() string {
	if s.all() {
		return "ledger.>"
	}
	return s.subject()
}

// single reports whether it is one chain. A run is in one namespace, even if a reader does not know which.
func (s selection) single() bool {
	return !strings.ContainsAny(s.topic, "*>") && (s.namespace != ledger.AnyNamespace || ledger.IsRun(s.topic))
}

// Read gives one topic's commits after a ledger sequence, oldest first: at least all that were acknowledged
// before it was called, trimmed or not. It uses no consumer. A break in a chain is DATA_LOSS.
// With AnyNamespace and AnyTopic, it reads the whole ledger. A wildcard topic reads all of the archive after that sequence.
func (l *Ledger) Read(ctx context.Context, namespace, topic string, after uint64) Commits {
	return l.ReadTo(ctx, namespace, topic, after, math.MaxUint64)
}

// ReadTo is Read that looks no further than a sequence.
func (l *Ledger) ReadTo(ctx context.Context, namespace, topic string, after, through uint64) Commits {
	s := selection{namespace, topic, through}
	return func(yield func(*ledger.Commit, error) bool) {
		chains := l.newChains(s, after)
		for commit, err := range l.commits(ctx, s, after) {
			if err == nil && commit.Sequence > through {
				return
			}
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
		if err := chains.end(); err != nil && through >= l.Sequence() {
			yield(nil, l.damaged(ctx, "ledger", err))
		}
	}
}

// commits is Read without its checks. Its caller must stop at an error.
func (l *Ledger) commits(ctx context.Context, s selection, after uint64) Commits {
	return func(yield func(*ledger.Commit, error) bool) {
		last, err := l.mustReach(ctx, s)
		for more, promised := true, false; err == nil && after < s.through && (more || l.clustered && after < last); {
			if !more { // a replica that is behind has answered
				if err = backoff.Sleep(ctx, retryAfter); err != nil {
					break
				}
			}
			var page []*jetstream.RawStreamMsg
			var trim *ledger.Commit
			if page, more, trim, err = l.pageOrTrim(ctx, s, after); err != nil {
				break
			}
			if trim != nil {
				for commit, err := range l.history(ctx, trim, s, after) {
					if !yield(commit, err) {
						return
					}
				}
				after, promised = through(trim), false
				continue
			}
			if len(page) == 0 && promised {
				yield(nil, l.damaged(ctx, "ledger", errTail(after)))
				return
			}
			for _, msg := range page {
				if s.all() && after < s.through && msg.Sequence > after+1 {
					yield(nil, l.damaged(ctx, "ledger", errMissing(after+1)))
					return
				}
				after = msg.Sequence
				if commit, err := l.decode(ctx, msg); (commit != nil || err != nil) && !yield(commit, err) {
					return
				}
			}
			promised = more && !s.all() && !l.clustered // NATS counts a damaged message, and then skips it
		}
		if err != nil {
			l.log.DebugContext(ctx, "a ledger read failed", "error", err)
			yield(nil, errUnavailable)
		} else if after < min(last, s.through) {
			yield(nil, l.damaged(ctx, "ledger", errTail(after)))
		}
	}
}

// pageOrTrim gives the next page, or else a trim whose purge may have taken a part of it, before or during the read.
func (l *Ledger) pageOrTrim(ctx context.Context, s selection, after uint64) (page []*jetstream.RawStreamMsg, more bool, trim *ledger.Commit, err error) {
	if trim = l.Trimmed(); !s.single() && after < through(trim) {
		return nil, true, trim, nil
	}
	if page, more, err = l.page(ctx, s.filter(), after); err != nil {
		return nil, false, nil, err
	}
	if trim, err = l.newestTrim(ctx); err != nil || after >= through(trim) {
		return page, more, nil, err
	}
	if s.single() && len(page) > 0 && page[0].Sequence > through(trim) {
		if first, _ := ledger.Decode(page[0].Subject, page[0].Sequence, "", page[0].Data); first != nil && first.Number == 1 {
			return page, more, nil, nil // it began after the trim, so it needs no archive
		}
	}
	return nil, true, trim, nil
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
	for trim, missed := l.Trimmed(), false; ; {
		if sequence <= through(trim) {
			return l.historyAt(ctx, sequence)
		}
		asking, done := context.WithTimeout(ctx, publishFor)
		msg, err := l.stream.GetMsg(asking, sequence)
		done()
		if err == nil {
			return l.decode(ctx, msg)
		}
		absent := errors.Is(err, jetstream.ErrMsgNotFound)
		if trim, err = l.newestTrim(ctx); absent && err == nil && sequence > through(trim) && !l.clustered {
			if missed { // twice, since a server that is closing finds nothing either
				return nil, l.damaged(ctx, "ledger", errMissing(sequence))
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

// mustReach gives how far a read must get, where no chain shows that. In a cluster, any replica may answer a direct get.
func (l *Ledger) mustReach(ctx context.Context, s selection) (uint64, error) {
	if l.clustered {
		sequence, _, err := lastOf(ctx, l.reader, s.filter())
		return sequence, err
	}
	if s.all() {
		return l.Sequence(), nil
	}
	return 0, nil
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
