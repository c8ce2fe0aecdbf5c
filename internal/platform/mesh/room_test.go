package mesh_test

import (
	"context"
	"encoding/base64"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
)

const largeBytes = 600 << 10

var red, blue = &meshv1.Caller{GrantId: "red"}, &meshv1.Caller{GrantId: "blue"}

func holder(caller *meshv1.Caller) turns.Holder { return turns.Holder{Namespace: caller.GrantId} }

func sharing(replies *turns.Pool) func(*mesh.Server) {
	return func(s *mesh.Server) { s.Holder, s.Replies = holder, replies }
}

func TestALargeReplyHoldsRoomUntilItIsPassedOn(t *testing.T) {
	replies, reads, large := turns.NewPool(2*largeBytes+1024), make(chan string, 8), strings.Repeat("x", largeBytes)
	conn := serve(t, func(ctx context.Context, call mesh.Request) (proto.Message, error) {
		return mesh.ReadInTurn(ctx, func() (proto.Message, error) {
			reads <- call.Caller.GrantId
			return wrapperspb.String(large), nil
		})
	}, sharing(replies))
	fetch := func(caller *meshv1.Caller) (done func()) {
		reply := &wrapperspb.StringValue{}
		done, err := conn.Fetch(t.Context(), subject, caller, reply, reply)
		if err != nil || reply.Value != large {
			t.Errorf("got %d bytes, %v", len(reply.Value), err)
		}
		return done
	}
	first := fetch(red)
	if <-reads; replies.Take(holder(red), largeBytes) {
		t.Fatal("a reply that has not been passed on holds no room")
	}
	second := make(chan func())
	go func() { second <- fetch(red) }()
	<-reads
	fetch(blue)()
	if <-reads; len(reads) > 0 {
		t.Error("a reply past the share did not wait")
	}
	first()
	(<-second)()
	if err := replies.Wait(t.Context(), holder(blue), 10*largeBytes); err != nil { // which it gets only once all is free
		t.Error(err)
	}
}

func TestOneNamespaceLeavesSlotsForOthers(t *testing.T) {
	quick := mesh.PublicSubject("test", "Quick")
	var hanging atomic.Int64
	conn := serve(t, echo, sharing(nil), func(s *mesh.Server) {
		s.Add(quick, mesh.Quick, func(_ context.Context, call mesh.Request) (proto.Message, error) {
			hanging.Add(1)
			call.Outbox.Open()
			<-t.Context().Done()
			return nil, nil
		})
	})
	open := func(caller *meshv1.Caller) error {
		_, err := conn.Open(t.Context(), quick, caller, &wrapperspb.StringValue{})
		return err
	}
	for open(red) == nil && hanging.Load() < 5000 {
	}
	if n, err := hanging.Load(), open(blue); n != 2048 || err != nil {
		t.Errorf("one namespace took %d slots, and another got %v", n, err)
	}
}

func TestALargeRequestThatNobodyFetchesIsNotKept(t *testing.T) {
	conn, large := serve(t, echo), wrapperspb.String(strings.Repeat("x", largeBytes))
	err := conn.Invoke(t.Context(), mesh.PublicSubject("test", "Absent"), nil, large, large)
	if err == nil || conn.Listening() != 0 {
		t.Errorf("got %v, and %d bodies are kept", err, conn.Listening())
	}
}

func TestOneNamespaceLeavesAFetchForOthers(t *testing.T) {
	nc, fetches := serve(t, echo, sharing(nil)).NATS(), make(chan *nats.Msg, 32)
	if _, err := nc.ChanSubscribe("remit.peer.silent.*", fetches); err != nil {
		t.Fatal(err)
	}
	offer := func(caller *meshv1.Caller) {
		encoded, _ := proto.Marshal(caller)
		header := nats.Header{"Remit-Caller": {base64.RawStdEncoding.EncodeToString(encoded)}, "Remit-Parts": {"remit.peer.silent." + caller.GrantId + " 1"}}
		if err := nc.PublishMsg(&nats.Msg{Subject: string(subject), Reply: nats.NewInbox(), Header: header}); err != nil {
			t.Fatal(err)
		}
	}
	for range 20 {
		offer(red)
	}
	for range 4 {
		<-fetches
	}
	offer(blue)
	if next := <-fetches; next.Subject != "remit.peer.silent.blue" {
		t.Errorf("the fifth fetch is from %s", next.Subject)
	}
}

func TestALargeReplyTakesItsCallersTurn(t *testing.T) {
	conn := serve(t, echo)
	for size, want := range map[int]int64{100: 0, 100 << 10: 1, largeBytes: 1} {
		body, before := wrapperspb.String(strings.Repeat("x", size)), conn.Cores.Taken()
		err := conn.Invoke(conn.Cores.For(t.Context(), "red"), subject, red, body, body)
		if got := conn.Cores.Taken() - before; err != nil || got != want {
			t.Errorf("%d bytes took %d turns, %v", size, got, err)
		}
	}
}
