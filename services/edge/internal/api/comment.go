package api

import (
	_ "embed"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// commented is the API's descriptors with their comments, which generated Go
// code leaves out. `make generate` writes it.
//
//go:embed comments.binpb
var commented []byte

var commentedFiles = sync.OnceValue(func() *protoregistry.Files {
	var set descriptorpb.FileDescriptorSet
	_ = proto.Unmarshal(commented, &set) // a test finds a comment for every method
	files, _ := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	return files
})

// Comment gives what the protos say of a service, method, message or field, on one line.
func Comment(of protoreflect.Descriptor) string {
	found, err := commentedFiles().FindDescriptorByName(of.FullName())
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(found.ParentFile().SourceLocations().ByDescriptor(found).LeadingComments), " ")
}
