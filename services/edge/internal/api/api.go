// Package api lists the public methods, as the remit.v1 descriptors give them.
// Every transport is driven by this list.
package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	_ "github.com/remit/remit/pkg/remitv1" // registers the descriptors
)

const (
	// Package holds the public API.
	Package protoreflect.FullName = "remit.v1"
	// JSON is the message that carries users' JSON.
	JSON     = Package + ".Json"
	flowSpec = Package + ".FlowSpec"
)

// slackBytes is room for the fields around a payload.
const slackBytes = 1 << 20

// MaxBytes is the size limit of the method that allows the most.
const MaxBytes = limit.PayloadBytes + limit.SpecBytes + slackBytes

// Method is one public method.
type Method struct {
	// Name is unique across services, such as RunFlow.
	Name string
	Desc protoreflect.MethodDescriptor
	// Verb and Path are its REST route, if it has one. Body is "*", a field's name, or empty.
	Verb, Path, Body string

	undecoded bool
}

// Methods lists them by service, in the order of their definition.
func Methods() []*Method { return methods() }

// Lookup finds a method by name, or gives nil.
func Lookup(name string) *Method { return byName()[name] }

var methods = sync.OnceValue(func() (all []*Method) {
	protoregistry.GlobalFiles.RangeFilesByPackage(Package, func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			defined := file.Services().Get(i).Methods()
			for j := range defined.Len() {
				all = append(all, describe(defined.Get(j)))
			}
		}
		return true
	})
	slices.SortStableFunc(all, func(a, b *Method) int { return cmp.Compare(a.Service(), b.Service()) })
	return all
})

var byName = sync.OnceValue(func() map[string]*Method {
	index := map[string]*Method{}
	for _, m := range methods() {
		index[m.Name] = m
	}
	return index
})

func describe(desc protoreflect.MethodDescriptor) *Method {
	rule, _ := proto.GetExtension(desc.Options(), annotations.E_Http).(*annotations.HttpRule)
	m := &Method{Name: string(desc.Name()), Desc: desc, Body: rule.GetBody()}
	for verb, path := range map[string]string{
		http.MethodGet: rule.GetGet(), http.MethodPost: rule.GetPost(), http.MethodPut: rule.GetPut(),
		http.MethodPatch: rule.GetPatch(), http.MethodDelete: rule.GetDelete(),
	} {
		if path != "" {
			m.Verb, m.Path = verb, path
		}
	}
	return m
}

// Service gives the full name of its gRPC service.
func (m *Method) Service() string { return string(m.Desc.Parent().FullName()) }

// Streams reports whether it replies with a stream.
func (m *Method) Streams() bool { return m.Desc.IsStreamingServer() }

// StreamsLines reports whether its stream is one document in lines, rather than events.
func (m *Method) StreamsLines() bool { return m.Streams() && m.Desc.Output().FullName() == JSON }

// Resumes reports whether its stream can go on after an item's Cursor.
func (m *Method) Resumes() bool { return m.Desc.Input().Fields().ByName("cursor") != nil }

// Cursor gives an item's position in its stream, if it has one.
func Cursor(item proto.Message) string {
	if resumable, ok := item.(interface{ GetCursor() string }); ok {
		return resumable.GetCursor()
	}
	return ""
}

// NewRequest makes an empty request.
func (m *Method) NewRequest() proto.Message { return newMessage(m.Desc.Input()) }

// NewReply makes an empty reply, or an empty item of its stream.
func (m *Method) NewReply() proto.Message {
	if m.undecoded {
		return &emptypb.Empty{} // keeps every field as bytes
	}
	return newMessage(m.Desc.Output())
}

// Undecoded gives the method for a transport that passes its replies on as they were encoded.
func (m Method) Undecoded() *Method {
	m.undecoded = true
	return &m
}

func newMessage(desc protoreflect.MessageDescriptor) proto.Message {
	kind, _ := protoregistry.GlobalTypes.FindMessageByName(desc.FullName()) // registered with its descriptor
	return kind.New().Interface()
}

// InQuery reports whether REST takes a request's field from the query string.
func (m *Method) InQuery(f protoreflect.FieldDescriptor) bool {
	return m.Body != "*" && m.Body != string(f.Name()) && !m.InPath(f)
}

// InPath reports whether REST takes a request's field from the path.
func (m *Method) InPath(f protoreflect.FieldDescriptor) bool {
	return strings.Contains(m.Path, "{"+string(f.Name())+"}")
}

// RequestBytes bounds a request as it is sent.
func (m *Method) RequestBytes() int {
	switch spec, payload := m.takes(flowSpec), m.takes(JSON); {
	case spec && payload:
		return MaxBytes
	case spec:
		return limit.SpecBytes
	default:
		return limit.PayloadBytes + slackBytes
	}
}

// ErrTooLarge refuses a request past RequestBytes.
func (m *Method) ErrTooLarge() error {
	if m.RequestBytes() == limit.SpecBytes {
		return ErrSpecTooLarge
	}
	return errPayloadTooLarge
}

var errPayloadTooLarge = fault.TooLarge("the request is larger than the limit of %d MiB for a payload", limit.PayloadBytes>>20)

// ErrSpecTooLarge refuses a spec past its limit.
var ErrSpecTooLarge = fault.TooLarge("the spec is larger than the limit of %d MiB", limit.SpecBytes>>20)

func (m *Method) takes(message protoreflect.FullName) bool {
	fields := m.Desc.Input().Fields()
	for i := range fields.Len() {
		if held := fields.Get(i).Message(); held != nil && held.FullName() == message {
			return true
		}
	}
	return false
}
