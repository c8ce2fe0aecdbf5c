package grpc

import (
	"encoding/binary"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
)

// writeWait is how long a large reply holds up its call. It is less than the mesh waits for the next pull.
const writeWait = 10 * time.Second

var errCutShort = fault.Invalid("", "the request was cut short, or sent too slowly")

// framed is the stream under a grpc.ServerStream. Only it gives a message's size before the message is in memory.
type framed interface {
	RecvCompress() string
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// receive reads a request's bytes, once there is room for them.
func (s pacedStream) receive(m *api.Method, admitted *admission.Request) ([]byte, error) {
	defer s.watch().Stop()
	frames, ok := grpc.ServerTransportStreamFromContext(s.Context()).(framed)
	if !ok || frames.RecvCompress() != "" && frames.RecvCompress() != encoding.Identity {
		var raw emptypb.Empty // keeps every field as bytes
		if err := s.RecvMsg(&raw); err != nil {
			return nil, fault.FromStatus(status.Convert(err)) // grpc has sent it already
		}
		return raw.ProtoReflect().GetUnknown(), nil
	}
	var header [5]byte // whether it is compressed, and its size
	if frames.ReadMessageHeader(header[:]) != nil || header[0] != 0 {
		return nil, s.cutShort()
	}
	size := int(binary.BigEndian.Uint32(header[1:]))
	if size < 0 || size > m.RequestBytes() {
		return nil, m.ErrTooLarge()
	}
	if err := admitted.Reserve(size); err != nil {
		return nil, err
	}
	parts, err := frames.Read(size)
	if err != nil {
		return nil, s.cutShort()
	}
	defer parts.Free()
	return parts.Materialize(), nil
}

func (s pacedStream) cutShort() error {
	if err := s.Context().Err(); err != nil {
		return err
	}
	return errCutShort
}

// send passes on a reply. gRPC only queues it, so a large one is waited for, to count against memory until it has left.
func (s pacedStream) send(reply proto.Message) error {
	if proto.Size(reply) <= mesh.SmallBytes {
		return s.SendMsg(reply)
	}
	large := largeReply{reply, make(written)}
	if err := s.SendMsg(large); err != nil {
		return err
	}
	select {
	case <-large.written:
	case <-s.Context().Done():
	case <-time.After(min(writeWait, s.timeout)):
	}
	return nil
}

type largeReply struct {
	message proto.Message
	written written
}

// written is the pool of one buffer. It is closed when gRPC gives that back.
type written chan struct{}

func (written) Get(length int) *[]byte { return new(make([]byte, length)) }
func (w written) Put(*[]byte)          { close(w) }

// codec adds largeReply to gRPC's own.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	large, ok := v.(largeReply)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	data, err := proto.Marshal(large.message)
	return mem.BufferSlice{mem.NewBuffer(&data, large.written)}, err
}
