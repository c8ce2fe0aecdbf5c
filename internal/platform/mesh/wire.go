package mesh

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/turns"
)

const (
	// partBytes keeps each message well under NATS's default limit of 1 MiB.
	partBytes = 512 << 10
	// partsLifetime is how long a large reply waits to be fetched.
	partsLifetime = 30 * time.Second
)

var (
	// Replicas of the first release know errLost by these words, so they must not change.
	errLost   error = unanswered{fault.Unavailable("a service did not answer; try again")}
	errAbsent       = fault.Unavailable("a service is not running; try again")
)

type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// Unanswered reports whether a call, or one that its handler made, got no reply. The handler may have done anything.
func Unanswered(err error) bool { return errors.As(err, &unanswered{}) }

// failureKind gives the value of headerFailed. errLost has the same public reason as any other outage, so it needs a mark.
func failureKind(err error) string {
	if Unanswered(err) {
		return failedLost
	}
	return failedAnswered
}

// pack makes a message. A large body stays in memory here until the receiver has fetched its parts, or drop is called. A small one has no drop.
func (c *Conn) pack(to string, header nats.Header, body []byte) (msg *nats.Msg, drop func()) {
	if len(body) <= partBytes {
		return &nats.Msg{Subject: to, Header: header, Data: body}, nil
	}
	subject := c.listen(func(msg *nats.Msg) {
		from, err := strconv.Atoi(string(msg.Data))
		if err != nil || from < 0 || from >= len(body) {
			return
		}
		end := min(from+partBytes, len(body))
		if end == len(body) {
			c.direct.Delete(msg.Subject)
		}
		_ = msg.Respond(body[from:end]) // the fetcher times out
	})
	header.Set(headerParts, fmt.Sprint(subject, " ", len(body)))
	return &nats.Msg{Subject: to, Header: header}, func() { c.direct.Delete(subject) }
}

// unpack gives a message's body. A large one takes a turn, which lasts until done is called. done is never nil.
func (c *Conn) unpack(ctx context.Context, header nats.Header, data []byte) (body []byte, done func(), err error) {
	parts := header.Get(headerParts)
	if parts == "" {
		done, err = turns.Transfer(ctx, len(data))
		return data, done, err
	}
	var subject string
	var size uint32
	if _, err := fmt.Sscan(parts, &subject, &size); err != nil || !isPeer(subject) {
		return nil, func() {}, errLost
	}
	if size > limit.MessageBytes {
		return nil, func() {}, fault.TooLarge("a message may be %d MiB at most", limit.MessageBytes>>20)
	}
	if done, err = turns.Transfer(ctx, int(size)); err == nil {
		body, err = c.fetchParts(ctx, subject, int(size))
	}
	return body, done, err
}

func (c *Conn) fetchParts(ctx context.Context, subject string, size int) ([]byte, error) {
	body := make([]byte, 0, size)
	for len(body) < size {
		part, err := c.ask(ctx, &nats.Msg{Subject: subject, Data: strconv.AppendInt(nil, int64(len(body)), 10)})
		if err != nil {
			return nil, err
		}
		if part.Header.Get(headerFailed) != "" {
			return nil, errLost
		}
		body = append(body, part.Data...)
	}
	return body, nil
}

// isPeer must pass any subject that arrives in a header. Otherwise the sender could make this process publish
// to a subject that the sender is not allowed to, such as the ledger's.
func isPeer(subject string) bool { return strings.HasPrefix(subject, peerPrefix) }

// ask is one round trip. NATS's own errors can name subjects, so they stop here.
func (c *Conn) ask(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	trip, cancel := context.WithTimeout(ctx, 2*maxPullWait)
	defer cancel()
	reply, err := c.nats.RequestMsgWithContext(trip, msg)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, nats.ErrNoResponders) && msg.Header.Get(headerCall) != "": // the request that opens a call
		return nil, errAbsent
	default:
		return nil, errLost
	}
}

// A reply's body is a sequence of items, each prefixed with its length.
func appendItem(body, item []byte) []byte { return protowire.AppendBytes(body, item) }

// Item is one of them, with its length. It is never changed.
type Item []byte

// Encode makes an item, which is never empty.
func Encode(message proto.Message) (Item, error) {
	size := proto.Size(message)
	item := protowire.AppendVarint(make([]byte, 0, protowire.SizeBytes(size)), uint64(size))
	item, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(item, message)
	if err != nil {
		return nil, err
	}
	return item, nil
}

func cutItem(body []byte) (item, rest []byte, err error) {
	item, n := protowire.ConsumeBytes(body)
	if n < 0 {
		return nil, nil, errLost
	}
	return item, body[n:], nil
}

func encodeError(err error) []byte {
	encoded, _ := proto.Marshal(fault.Status(err).Proto()) // fault.New has made the text valid
	return encoded
}

// decodeError takes an Unavailable for an answer only if it is marked as one. The first release marks none.
func decodeError(kind string, item []byte) error {
	var s spb.Status
	if proto.Unmarshal(item, &s) != nil {
		return errLost
	}
	err := fault.FromStatus(status.FromProto(&s))
	if fault.IsUnavailable(err) && kind != failedAnswered {
		return unanswered{err}
	}
	return err
}
