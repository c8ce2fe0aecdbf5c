package verification

import (
	"context"
	"errors"
	"testing"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/pkg/remitv1"
)

func TestANamespacesChecksWaitOnlyForEachOther(t *testing.T) {
	for _, size := range []uint32{2, largeBytes + 1} {
		s := &server{gates: newGates()}
		request := func(namespace string) *meshv1.ScreenRequest {
			return &meshv1.ScreenRequest{
				Namespace: namespace, Task: &remitv1.TaskSpec{Checks: []string{"output == 42"}},
				Output: &meshv1.Content{Ref: &ledgerv1.Payload{Size: size}, Data: []byte("42")},
			}
		}
		gate := s.gates.of(request("busy"))
		for range gate.Each {
			gate.Wait("busy")
		}
		errWaited := errors.New("it waited")
		impatient, leave := context.WithCancelCause(t.Context())
		leave(errWaited)
		if _, err := s.screen(impatient, request("busy")); !errors.Is(err, errWaited) {
			t.Errorf("past its turns: %v", err)
		}
		passes := func(namespace string) {
			if got, err := s.screen(t.Context(), request(namespace)); !got.GetPassed() {
				t.Errorf("%s: %v, %v", namespace, got, err)
			}
		}
		passes("quiet")
		gate.Leave("busy")
		passes("busy") // the one that left has passed its turn on
	}
}
