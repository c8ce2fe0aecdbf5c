package execution

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/testkit/servicetest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/flows"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

func serveRuns(t *testing.T) (s *server, submitter *grant.Grant) {
	m := servicetest.New(t)
	submitter = m.Entity("default", "ann", grant.Human, scope.Everything())
	m.Start(mesh.Execution, func(ctx context.Context, deps *service.Deps) error {
		s = &server{Deps: deps, flows: flows.New(deps)}
		s.runs = runner.New(deps, s.flows.Compile, s.perform)
		err := deps.Follow(ctx, s.runs.Apply)
		s.runs.CaughtUp()
		return errors.Join(err, deps.Serve(ctx, func(ctx context.Context) error { s.runs.Run(ctx); return nil }))
	})
	return s, submitter
}

func TestARunIsCancelledWhileOtherWorkHasTheTurn(t *testing.T) {
	s, submitter := serveRuns(t)
	ctx, cancel := context.WithTimeout(s.Mesh.Cores.For(t.Context(), "default"), mesh.Quick)
	defer cancel()
	spec := &remitv1.FlowSpec{Tasks: []*remitv1.TaskSpec{{Id: "a"}}}
	ref := runner.Ref{Namespace: "default", ID: ids.Run(submitter.Entity.Id, "default", ids.New("key"))}
	input := []byte(`"` + strings.Repeat("x", 100<<10) + `"`)
	if err := s.start(ctx, ref, run.Submission{
		Submitter: submitter.Actor(), Owners: submitter.Lineage(), Plan: must(plan.Compile(spec)),
		Input: payload.Seal(ref.ID, input, nil), Spec: payload.Seal(ref.ID, must(flows.Encode(spec)), nil),
	}); err != nil {
		t.Fatal(err)
	}
	for range turns.HalfOfCores() {
		_, _ = turns.Compute(ctx, 32<<20)
	}
	before, reading := s.Mesh.Cores.Taken(), make(chan struct{})
	go func() { // the actor loads the input for this reader, and the cancel is behind it
		_, _ = runner.See(context.WithoutCancel(ctx), s.runs, ref, func(r *run.Reader) ([]byte, error) {
			close(reading)
			for range 5 {
				_, _ = r.Payloads.Load(r.Started.Input)
			}
			return nil, nil
		})
	}()
	<-reading
	if _, err := s.runs.Do(ctx, ref, func(tx *run.Tx) error { return tx.Cancel(submitter.Actor(), "", nil) }); err != nil {
		t.Error(err)
	}
	if s.Mesh.Cores.Taken() != before {
		t.Error("the cancel waited until the turn had lapsed")
	}
}

func TestALargeInputIsCheckedReadAndSavedInTurn(t *testing.T) {
	s, submitter := serveRuns(t)
	spec := &remitv1.FlowSpec{InputSchema: &remitv1.Json{Text: `{"type":"string"}`}, Tasks: []*remitv1.TaskSpec{{Id: "a", When: "size(input) < 0"}}}
	ctx, p := s.Mesh.Cores.For(t.Context(), "default"), must(plan.Compile(spec))
	for size, want := range map[int]int64{100: 0, 100 << 10: 3} {
		ref, before := runner.Ref{Namespace: "default", ID: ids.Run(submitter.Entity.Id, "default", ids.New("key"))}, s.Mesh.Cores.Taken()
		input := must(s.flows.Input(ctx, "default", p, `"`+strings.Repeat("x", size)+`"`))
		err := s.start(ctx, ref, run.Submission{
			Submitter: submitter.Actor(), Owners: submitter.Lineage(), Plan: p,
			Input: payload.Seal(ref.ID, input, nil), Spec: payload.Seal(ref.ID, must(flows.Encode(spec)), nil),
		})
		if got := s.Mesh.Cores.Taken() - before; err != nil || got != want {
			t.Errorf("%d bytes took %d turns, %v", size, got, err)
		}
	}
	before := s.Mesh.Cores.Taken()
	for range 2 { // so large that it takes a turn for its memory too, which it must give back
		must(s.flows.Input(ctx, "default", p, `"`+strings.Repeat("x", 300<<10)+`"`))
	}
	if got := s.Mesh.Cores.Taken() - before; got != 2 {
		t.Errorf("two checks took %d turns", got)
	}
}
