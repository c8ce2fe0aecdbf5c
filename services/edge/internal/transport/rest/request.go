package rest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/services/edge/internal/api"
	"github.com/remit/remit/services/edge/internal/web"
)

// marshaler is package codec, as grpc-gateway sees it. The methods left to
// JSONBuiltin are for kinds of route that Remit does not have.
type marshaler struct{ *runtime.JSONBuiltin }

func (marshaler) Marshal(reply any) ([]byte, error) {
	text, err := codec.Marshal(reply.(proto.Message))
	return append(text, '\n'), err
}

func (marshaler) NewDecoder(body io.Reader) runtime.Decoder { return body.(*exchange) }

// Decode reads the body into a request or, given a pointer to one, into a field of it.
func (x *exchange) Decode(into any) error {
	message, whole := into.(proto.Message)
	if !whole {
		field := reflect.ValueOf(into).Elem()
		field.Set(reflect.New(field.Type().Elem()))
		message = field.Interface().(proto.Message)
	}
	x.err = x.readBody(message)
	return x.err
}

func (x *exchange) readBody(into proto.Message) error {
	m, r := x.method, x.request
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	// Anything but YAML is read as JSON, since `curl -d` calls everything a form.
	maxBytes, tooLarge, read := m.RequestBytes(), m.ErrTooLarge(), codec.Unmarshal
	if strings.HasSuffix(kind, "yaml") {
		maxBytes, tooLarge, read = limit.SpecBytes, api.ErrSpecTooLarge, readYAML
	}
	body, err := web.ReadBody(r, maxBytes, tooLarge, x.admitted)
	if err != nil {
		return err
	}
	return x.admitted.Parse(func() error { return read(body, into) })
}

// readYAML also takes a policy's own file, in place of a request that holds it.
func readYAML(body []byte, into proto.Message) error {
	err, request := readYAMLAs(body, into), into.ProtoReflect()
	f := request.Descriptor().Fields().ByName("policy")
	if err == nil || f == nil || f.Message() == nil || request.Has(f) {
		return err
	}
	proto.Reset(into)
	return readYAMLAs(body, request.Mutable(f).Message().Interface())
}

func readYAMLAs(body []byte, into proto.Message) error {
	var violations []fault.Violation
	for _, p := range codec.ReadFile("body.yaml", body, into).Problems {
		if p.Line > 0 {
			p.Problem = fmt.Sprintf("line %d: %s", p.Line, p.Problem)
		}
		violations = append(violations, p.Violation)
	}
	if violations != nil {
		return fault.Violations(violations...)
	}
	return nil
}

// readQuery reads a query string into a request. grpc-gateway alone would drop unknown parameters.
func readQuery(m *api.Method, query string, into proto.Message) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fault.Invalid("", "the query string is malformed")
	}
	fields := m.Desc.Input().Fields()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		f := cmp.Or(fields.ByName(protoreflect.Name(key)), fields.ByJSONName(key))
		switch {
		case f == nil || !m.InQuery(f):
			return fault.Invalid(hint.Clip(key, limit.NameBytes), "unknown query parameter%s", hint.Choose(key, queryNames(m)))
		case len(values[key]) > 1 && !f.IsList():
			return fault.Invalid(key, "is given twice")
		case runtime.PopulateFieldFromPath(into, key, values[key][0]) != nil:
			return fault.Invalid(key, "%s is not a valid %s", hint.Quote(values[key][0]), kindOf(f))
		}
	}
	return nil
}

func kindOf(f protoreflect.FieldDescriptor) string {
	if f.Message() != nil && f.Message().FullName() == "google.protobuf.Timestamp" {
		return "time: write it as 2026-03-01T09:00:00Z, with any + as %2B"
	}
	return f.Kind().String()
}

func queryNames(m *api.Method) (names []string) {
	fields := m.Desc.Input().Fields()
	for i := range fields.Len() {
		if f := fields.Get(i); m.InQuery(f) {
			names = append(names, string(f.Name()))
		}
	}
	return names
}
