package route

import (
	"maps"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestEveryPublicMethodHasOneRoute(t *testing.T) {
	unmatched := maps.Clone(table)
	protoregistry.GlobalFiles.RangeFilesByPackage("remit.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				name := string(methods.Get(j).Name())
				if r := unmatched[name]; r.service == "" || !r.everyone && !r.standing && r.channel == "" && len(r.actions) == 0 {
					t.Errorf("no token has a route to %s", methods.Get(j).FullName())
				}
				delete(unmatched, name)
			}
		}
		return true
	})
	for name := range unmatched {
		t.Errorf("%s is not a public method", name)
	}
}
