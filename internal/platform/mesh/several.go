package mesh

import (
	"context"
	"encoding/base64"
	"errors"
	"io"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
)

// CallSeveral is Call for requests of one method, in one round trip. It gives the replies to the first few, in order, or else the
// first one's error. The caller asks again for the rest. A replica of the first release answers only the first.
func CallSeveral[T any, Reply Message[T], Req proto.Message](ctx context.Context, c *Conn, requests []Req) (replies []Reply, err error) {
	var more []byte
	for _, request := range requests[1:] {
		item, err := Encode(request)
		if err != nil {
			return nil, err
		}
		more = append(more, item...)
	}
	header := nats.Header{}
	if more != nil {
		header.Set(headerMore, base64.RawStdEncoding.EncodeToString(more))
	}
	stream, err := c.open(ctx, subjectFor(requests[0]), header, requests[0])
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for range requests {
		reply := Reply(new(T))
		if err = stream.Recv(reply); err != nil {
			break
		}
		replies = append(replies, reply)
	}
	if len(replies) > 0 {
		return replies, nil
	}
	if errors.Is(err, io.EOF) {
		err = errLost
	}
	return nil, err
}

// HandleSeveral is Handle for a quick method that changes nothing, and serves CallSeveral too.
// It stops before a request that fails, and once the replies are no longer small.
func HandleSeveral[T any, Req Message[T], Reply proto.Message](s *Server, handle func(context.Context, Req) (Reply, error)) {
	one := decoding(handle)
	answer := func(ctx context.Context, call Request) (int, error) {
		reply, err := one(ctx, call)
		if err != nil {
			return 0, err
		}
		return call.Outbox.hold(reply)
	}
	s.Add(subjectFor(Req(new(T))), Quick, func(ctx context.Context, call Request) (proto.Message, error) {
		held, err := answer(ctx, call)
		if err != nil {
			return nil, err
		}
		more, err := base64.RawStdEncoding.DecodeString(call.more)
		for err == nil && len(more) > 0 && held < SmallBytes {
			if call.Body, more, err = cutItem(more); err == nil {
				held, err = answer(ctx, call)
			}
		}
		return nil, nil // the caller meets that error when it asks again
	})
}
