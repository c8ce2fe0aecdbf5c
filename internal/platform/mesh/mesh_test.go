package mesh_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/natsd"
)

var subject = mesh.PublicSubject("test", "Method")

func serve(t *testing.T, handle mesh.Handler, settings ...func(*mesh.Server)) *mesh.Conn {
	t.Helper()
	server, err := natsd.Start(natsd.Options(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	join := func() *mesh.Conn {
		nc, err := server.Dial("test")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(nc.Close)
		conn, err := mesh.Join(nc, "test", slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		return conn
	}
	replica := mesh.NewServer(join(), "test")
	replica.Add(subject, mesh.NoDeadline, handle)
	for _, set := range settings {
		set(replica)
	}
	ready := make(chan struct{})
	var serving sync.WaitGroup
	serving.Go(func() { _ = replica.Serve(t.Context(), func() { close(ready) }) })
	t.Cleanup(serving.Wait)
	<-ready
	return join()
}

func invoke(t *testing.T, conn *mesh.Conn, text string) (string, error) {
	reply := &wrapperspb.StringValue{}
	err := conn.Invoke(t.Context(), subject, nil, wrapperspb.String(text), reply)
	return reply.Value, err
}

func echo(_ context.Context, call mesh.Request) (proto.Message, error) {
	request := &wrapperspb.StringValue{}
	return request, proto.Unmarshal(call.Body, request)
}

func TestBodiesOfAnySizeCrossWhole(t *testing.T) {
	conn := serve(t, echo)
	for _, size := range []int{0, 1, 512 << 10, 5<<20 + 1} {
		sent := strings.Repeat("0123456", size/7+1)[:size]
		if got, err := invoke(t, conn, sent); err != nil || got != sent {
			t.Errorf("%d bytes came back as %d, %v", size, len(got), err)
		}
	}
}

func TestHandlersRunConcurrently(t *testing.T) {
	var arrived, callers sync.WaitGroup
	arrived.Add(8)
	conn := serve(t, func(ctx context.Context, call mesh.Request) (proto.Message, error) {
		arrived.Done()
		arrived.Wait()
		return echo(ctx, call)
	})
	for i := range 8 {
		callers.Go(func() {
			if got, err := invoke(t, conn, strconv.Itoa(i)); err != nil || got != strconv.Itoa(i) {
				t.Errorf("caller %d got %q, %v", i, got, err)
			}
		})
	}
	callers.Wait()
}

func TestOnlyFaultsReachTheCaller(t *testing.T) {
	conn := serve(t, func(_ context.Context, call mesh.Request) (proto.Message, error) {
		switch {
		case strings.Contains(string(call.Body), "panic"):
			panic("inner detail")
		case strings.Contains(string(call.Body), "plain"):
			return nil, errors.New("inner detail")
		}
		return nil, fault.ErrNotFound
	})
	for _, kind := range []string{"panic", "plain"} {
		if _, err := invoke(t, conn, kind); fault.Code(err) != codes.Internal || strings.Contains(err.Error(), "inner") {
			t.Errorf("%s gave %v", kind, err)
		}
	}
	if _, err := invoke(t, conn, "fault"); !errors.Is(err, fault.ErrNotFound) {
		t.Errorf("a fault came back as %v", err)
	}
}

func TestAnAbsentServiceIsUnavailableAndUnnamed(t *testing.T) {
	err := serve(t, echo).Invoke(t.Context(), mesh.PublicSubject("absent", "Method"), nil, wrapperspb.String(""), &wrapperspb.StringValue{})
	if fault.Code(err) != codes.Unavailable || strings.Contains(err.Error(), "absent") {
		t.Fatalf("got %v", err)
	}
}

func TestAStreamArrivesInOrder(t *testing.T) {
	const items = 5000
	padding := strings.Repeat("x", 1000)
	conn := serve(t, func(_ context.Context, call mesh.Request) (proto.Message, error) {
		for i := range items {
			if err := call.Outbox.Send(wrapperspb.String(strconv.Itoa(i) + padding)); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	stream, err := conn.Open(t.Context(), subject, nil, wrapperspb.String(""))
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	item := &wrapperspb.StringValue{}
	for i := range items {
		if err := stream.Recv(item); err != nil || item.Value != strconv.Itoa(i)+padding {
			t.Fatalf("item %d: %.8q, %v", i, item.Value, err)
		}
	}
	if err := stream.Recv(item); !errors.Is(err, io.EOF) {
		t.Fatalf("after the last item: %v", err)
	}
}

func TestALastItemComesWithTheEndOfItsStream(t *testing.T) {
	conn := serve(t, func(_ context.Context, call mesh.Request) (proto.Message, error) {
		return nil, call.Outbox.SendLast(wrapperspb.String("last"))
	})
	if text, err := invoke(t, conn, ""); text != "last" || err != nil {
		t.Fatalf("got %q, %v", text, err)
	}
	if sent := conn.NATS().Stats().OutMsgs; sent != 1 {
		t.Errorf("the caller sent %d messages", sent)
	}
}

func TestClosingAStreamCancelsItsHandler(t *testing.T) {
	ended := make(chan error)
	conn := serve(t, func(ctx context.Context, call mesh.Request) (proto.Message, error) {
		call.Outbox.Open()
		<-ctx.Done()
		ended <- context.Cause(ctx)
		return nil, ctx.Err()
	})
	stream, err := conn.Open(t.Context(), subject, nil, wrapperspb.String(""))
	if err != nil {
		t.Fatal(err)
	}
	stream.Close()
	if cause := <-ended; !errors.Is(cause, context.Canceled) {
		t.Fatalf("the handler ended with %v", cause)
	}
}

func TestAnUnansweredCallIsKnownAcrossAHopButNotByItsText(t *testing.T) {
	for failure, want := range map[error]bool{
		fmt.Errorf("ask a peer: %w", mesh.ErrLost): true,
		fault.Unavailable("%v", mesh.ErrLost):      false,
	} {
		conn := serve(t, func(context.Context, mesh.Request) (proto.Message, error) { return nil, failure })
		if _, err := invoke(t, conn, ""); !fault.IsUnavailable(err) || mesh.Unanswered(err) != want {
			t.Errorf("%v came back as %v, and Unanswered is %v", failure, err, !want)
		}
	}
}
