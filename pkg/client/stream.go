package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	typeEvents = "text/event-stream"
	typeLines  = "application/x-ndjson"
	typeJSON   = "application/json"
)

// restStream is a server stream read from an HTTP response.
type restStream struct {
	rest    *rest
	ctx     context.Context
	method  string
	request proto.Message

	response *http.Response
	format   string
	body     *bufio.Reader
	// err ends the stream. As in gRPC, a refusal shows when the first message is asked for.
	err error
}

func (s *restStream) Context() context.Context { return s.ctx }
func (s *restStream) Trailer() metadata.MD     { return nil }

func (s *restStream) Header() (metadata.MD, error) {
	if s.response == nil {
		return nil, nil
	}
	md := metadata.MD{}
	for key, values := range s.response.Header {
		md.Set(key, values...)
	}
	return md, nil
}

func (s *restStream) SendMsg(request any) error {
	s.request = request.(proto.Message)
	return nil
}

func (s *restStream) CloseSend() error {
	if s.response != nil || s.err != nil {
		return nil //nolint:nilerr // RecvMsg gives it
	}
	s.response, s.err = s.rest.send(s.ctx, s.method, s.request, typeEvents+", "+typeLines+", "+typeJSON) //nolint:bodyclose // by RecvMsg, or with ctx
	if s.err == nil {
		s.format, _, _ = mime.ParseMediaType(s.response.Header.Get("Content-Type"))
		s.body = bufio.NewReaderSize(s.response.Body, 32<<10)
	}
	return nil
}

func (s *restStream) RecvMsg(reply any) error {
	if s.err != nil {
		return s.err
	}
	if s.err = s.next(reply.(proto.Message)); s.err != nil {
		s.response.Body.Close()
	}
	return s.err
}

func (s *restStream) next(reply proto.Message) error {
	switch s.format {
	case typeEvents:
		return s.nextEvent(reply)
	case typeLines:
		return s.nextLine(reply)
	case typeJSON: // a unary route stands in for the stream
		body, err := io.ReadAll(s.body)
		if err != nil {
			return broken(s.ctx, err)
		}
		if len(body) == 0 {
			return io.EOF
		}
		return decode(body, reply)
	}
	return status.Errorf(codes.Internal, "the reply is not a Remit gateway's: its type is %q", s.format)
}

// line reads one line of any length. It gives io.EOF only if the response ended cleanly, between lines.
func (s *restStream) line() ([]byte, error) {
	line, err := s.body.ReadBytes('\n')
	switch {
	case err == nil:
		return bytes.TrimRight(line, "\r\n"), nil
	case errors.Is(err, io.EOF) && len(line) == 0:
		return nil, io.EOF
	}
	return nil, broken(s.ctx, err)
}

func (s *restStream) nextLine(reply proto.Message) error {
	for {
		line, err := s.line()
		if err != nil {
			return err
		}
		if len(line) > 0 {
			return decode(line, reply)
		}
	}
}

func (s *restStream) nextEvent(reply proto.Message) error {
	for {
		name, data, err := s.event()
		if err != nil {
			return err
		}
		if name == "error" {
			return cmp.Or(statusIn(data), status.Error(codes.Unknown, "the stream failed without saying why"))
		}
		m := reply.ProtoReflect()
		oneof := m.Descriptor().Oneofs().ByName("event")
		if oneof == nil {
			return decode(data, reply)
		}
		// A kind of event that a newer gateway added is passed over.
		if field := oneof.Fields().ByName(protoreflect.Name(name)); field != nil {
			return decode(data, m.Mutable(field).Message().Interface())
		}
	}
}

// event reads up to the end of the next server-sent event that has data.
func (s *restStream) event() (name string, data []byte, err error) {
	for {
		line, err := s.line()
		if errors.Is(err, io.EOF) && data != nil {
			err = broken(s.ctx, io.ErrUnexpectedEOF)
		}
		if err != nil {
			return "", nil, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0 && data != nil:
			return name, data, nil
		case len(line) == 0:
			name = ""
		case string(field) == "event":
			name = string(value)
		case string(field) == "data" && data == nil:
			data = value
		case string(field) == "data":
			data = append(append(data, '\n'), value...)
		}
	}
}
