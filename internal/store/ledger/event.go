package ledger

import (
	"reflect"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
)

// EventTypes lists the public type of every event.
func EventTypes() []string {
	fields := bodies()
	types := make([]string, fields.Len())
	for i := range types {
		types[i] = strings.ToUpper(string(fields.Get(i).Name()))
	}
	return types
}

// EventType gives an event's public type, such as TASK_POSTED.
func EventType(e *ledgerv1.Event) string { return eventTypes()[reflect.TypeOf(e.GetBody())] }

// eventTypes is keyed by Go's own type of the body, which is many times quicker to find than protobuf's.
var eventTypes = sync.OnceValue(func() map[reflect.Type]string {
	types, e := map[reflect.Type]string{}, &ledgerv1.Event{}
	for i, name := range EventTypes() {
		e.ProtoReflect().Mutable(bodies().Get(i))
		types[reflect.TypeOf(e.Body)] = name
	}
	return types
})

// Tool names the tool whose call an event is about, or gives "".
func Tool(e *ledgerv1.Event) string {
	if call, ok := body(e).(interface{ GetTool() string }); ok {
		return call.GetTool()
	}
	return ""
}

// Arguments reports whether an event is of a type that has a call's arguments. ref is nil if they were not recorded.
func Arguments(e *ledgerv1.Event) (ref *ledgerv1.Payload, has bool) {
	if call, ok := body(e).(interface{ GetArguments() *ledgerv1.Payload }); ok {
		return call.GetArguments(), true
	}
	return nil, false
}

func bodies() protoreflect.FieldDescriptors {
	return (&ledgerv1.Event{}).ProtoReflect().Descriptor().Oneofs().ByName("body").Fields()
}

// body gives the one message in the wrapper that Go has for each type of body.
func body(e *ledgerv1.Event) any {
	if e.GetBody() == nil {
		return nil
	}
	return reflect.ValueOf(e.Body).Elem().Field(0).Interface()
}

// SourceLabels gives the labels that a TOOL_CALLED or a TOOL_RETURNED gives its caller.
func SourceLabels(event *ledgerv1.Event) label.Set {
	if called := event.GetToolCalled(); called != nil {
		return label.New(label.FromTool, called.Tool, called.CallId, called.SourceLabels)
	}
	returned := event.GetToolReturned()
	return label.New(label.FromTool, returned.GetTool(), returned.GetCallId(), returned.GetSourceLabels())
}
