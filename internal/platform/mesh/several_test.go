package mesh_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
)

func mint(ctx context.Context, request *meshv1.MintDctRequest) (*meshv1.MintDctResponse, error) {
	switch request.EnvelopeId {
	case "missing":
		return nil, fault.ErrNotFound
	case "slow":
		mesh.Tick(ctx)
	}
	return &meshv1.MintDctResponse{Token: strings.Replace(request.EnvelopeId, "large", strings.Repeat("x", 1<<20), 1)}, nil
}

func TestSeveralCallsShareARoundTrip(t *testing.T) {
	current := serve(t, echo, func(s *mesh.Server) { mesh.HandleSeveral(s, mint) })
	older := serve(t, echo, func(s *mesh.Server) { mesh.Handle(s, mesh.Quick, mint) })
	for _, c := range []struct {
		conn  *mesh.Conn
		ids   []string
		sizes []int
		err   error
	}{
		{current, []string{"a"}, []int{1}, nil},
		{current, []string{"a", "", "ccc"}, []int{1, 0, 3}, nil},
		{current, []string{"a", "missing", "ccc"}, []int{1}, nil},
		{current, []string{"missing", "a"}, nil, fault.ErrNotFound},
		{current, []string{"a", "large", "ccc"}, []int{1, 1 << 20}, nil},
		{current, []string{"a", "slow", "ccc"}, []int{1, 4, 3}, nil},
		{older, []string{"a", "bb"}, []int{1}, nil},
	} {
		var requests []*meshv1.MintDctRequest
		for _, id := range c.ids {
			requests = append(requests, &meshv1.MintDctRequest{EnvelopeId: id})
		}
		replies, err := mesh.CallSeveral[meshv1.MintDctResponse](t.Context(), c.conn, requests)
		var sizes []int
		for _, reply := range replies {
			sizes = append(sizes, len(reply.Token))
		}
		if !slices.Equal(sizes, c.sizes) || !errors.Is(err, c.err) {
			t.Errorf("%q: replies of %v bytes, and %v", c.ids, sizes, err)
		}
	}
	if reply, err := mesh.Call[meshv1.MintDctResponse](t.Context(), current, &meshv1.MintDctRequest{EnvelopeId: "a"}); reply.GetToken() != "a" {
		t.Errorf("a plain call got %v, %v", reply, err)
	}
}
