package admission

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/api"
)

// check makes sure, for every transport, that a request has no unknown field and no spec over the size
// limit. It also rewrites each Json in canonical form.
func check(request proto.Message) error { return checkMessage(request.ProtoReflect(), "") }

func checkMessage(m protoreflect.Message, path string) error {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fault.Invalid(path, "unknown field number %d in %s", number, m.Descriptor().Name())
	}
	switch known := m.Interface().(type) {
	case *remitv1.Json:
		return canonicalize(known, path)
	case *remitv1.FlowSpec:
		if proto.Size(known) > limit.SpecBytes {
			return api.ErrSpecTooLarge
		}
	}
	for f, value := range m.Range {
		if f.Message() == nil {
			continue
		}
		if err := checkField(f, value, strings.TrimPrefix(path+"."+string(f.Name()), ".")); err != nil {
			return err
		}
	}
	return nil
}

func checkField(f protoreflect.FieldDescriptor, value protoreflect.Value, path string) (err error) {
	switch {
	case f.IsList():
		for i := 0; i < value.List().Len() && err == nil; i++ {
			err = checkMessage(value.List().Get(i).Message(), fmt.Sprintf("%s[%d]", path, i))
		}
	case !f.IsMap():
		err = checkMessage(value.Message(), path)
	case f.MapValue().Message() != nil:
		value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
			err = checkMessage(entry.Message(), path)
			return err == nil
		})
	}
	return err
}

func canonicalize(json *remitv1.Json, path string) error {
	if json.Text == "" { // as the codec shows it
		json.Text = "null"
	}
	text, err := codec.Canonical([]byte(json.Text))
	if fault.Reason(err) == fault.ReasonInvalid {
		return fault.Invalid(path, "%v", err)
	}
	if json.Text != string(text) { // spares a copy
		json.Text = string(text)
	}
	return err
}
