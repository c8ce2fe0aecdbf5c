package mesh_test

import (
	"context"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/remit/remit/internal/platform/mesh"
)

// homeReplica answers with its name and the request, whose text is its key.
func homeReplica(t *testing.T, conn *mesh.Conn, name string) (homes *mesh.Homes, stop func()) {
	text := func(call mesh.Request) string {
		request := &wrapperspb.StringValue{}
		_ = proto.Unmarshal(call.Body, request)
		return request.Value
	}
	s := mesh.NewServer(conn, "test")
	s.Add(subject, mesh.Quick, func(_ context.Context, call mesh.Request) (proto.Message, error) {
		return wrapperspb.String(name + " did " + text(call)), nil
	})
	homes = mesh.NewHomes(s)
	homes.Gather("Method", text)
	ctx, cancel := context.WithCancel(t.Context())
	ready := make(chan struct{})
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.Serve(ctx, func() { close(ready) }) })
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	<-ready
	return homes, stop
}

func TestAContendedKeyHasOneHomeUntilThatStops(t *testing.T) {
	conn := serve(t, echo, func(s *mesh.Server) { s.Remove(subject) })
	a, stopA := homeReplica(t, conn, "a")
	b, stopB := homeReplica(t, conn, "b")
	answers := func(key string) map[string]bool {
		seen := map[string]bool{}
		for range 40 {
			answer, err := invoke(t, conn, key)
			if err != nil {
				t.Fatal(err)
			}
			seen[answer] = true
		}
		return seen
	}
	seen := answers("run")
	for races := 0; len(seen) > 1; seen = answers("run") {
		if races++; races > 50 {
			t.Fatal("both replicas still do the key's calls")
		}
		a.Lost("run")
		b.Lost("run")
	}
	if other := answers("other"); len(other) != 2 {
		t.Errorf("another key's calls gave %v", other)
	}
	stop, heir := stopA, "b did run"
	if seen[heir] {
		stop, heir = stopB, "a did run"
	}
	stop()
	if seen = answers("run"); !seen[heir] {
		t.Errorf("after the home stopped: %v", seen)
	}
}
