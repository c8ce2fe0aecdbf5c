package mesh

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The six services.
const (
	Authority    = "authority"
	Bidding      = "bidding"
	Execution    = "execution"
	Verification = "verification"
	Monitoring   = "monitoring"
	Edge         = "edge"
)

// HostKey names a replica's machine in its NATS micro metadata.
const HostKey = "host"

// MicroName is what NATS micro knows a service as.
func MicroName(service string) string { return "remit-" + service }

// Subject is an inner address: remit.<api or mesh>.<service>.<method>.
type Subject string

// Format keeps it out of errors and logs.
func (Subject) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[subject]") }

// PublicSubject is where a service answers a method of the public API.
func PublicSubject(service, method string) Subject {
	return Subject("remit.api." + service + "." + method)
}

func (s Subject) target() (service, method string) {
	_, rest, _ := strings.Cut(strings.TrimPrefix(string(s), "remit."), ".")
	service, method, _ = strings.Cut(rest, ".")
	return service, method
}

// subjectFor finds a remit.mesh.v1 method by its request type, which no two share.
func subjectFor(request proto.Message) Subject {
	return meshSubjects()[proto.MessageName(request)]
}

// KeyedSubject gives a remit.mesh.v1 method a subject for each key, so that only the replicas that serve that key answer.
func KeyedSubject(request proto.Message, key string) Subject { return subjectFor(request).keyed(key) }

func (s Subject) keyed(key string) Subject {
	sum := sha256.Sum256([]byte(key)) // a key may be any text
	return s + Subject("-"+hex.EncodeToString(sum[:16]))
}

var meshSubjects = sync.OnceValue(func() map[protoreflect.FullName]Subject {
	subjects := map[protoreflect.FullName]Subject{}
	protoregistry.GlobalFiles.RangeFilesByPackage("remit.mesh.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			name := strings.ToLower(strings.TrimSuffix(string(service.Name()), "Service"))
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				subjects[method.Input().FullName()] = Subject("remit.mesh." + name + "." + string(method.Name()))
			}
		}
		return true
	})
	return subjects
})

func cancelSubject(service string) string { return "remit.cancel." + service }

func broadcastSubject(message proto.Message) string {
	return "remit.cast." + string(proto.MessageName(message).Name())
}
