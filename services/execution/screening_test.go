package execution

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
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

func TestASlowCheckIsMadeOnceAndEndsWithItsRun(t *testing.T) {
	m, ctx := servicetest.New(t), t.Context()
	submitter := m.Entity("default", "ann", grant.Human, scope.Everything())
	var checks atomic.Int64
	begun, stopped := make(chan *meshv1.ScreenRequest, 8), make(chan struct{}, 8)
	m.Start(mesh.Verification, func(ctx context.Context, deps *service.Deps) error {
		mesh.Handle(deps.Server, mesh.NoDeadline, func(ctx context.Context, request *meshv1.ScreenRequest) (*meshv1.Judgement, error) {
			checks.Add(1)
			begun <- request
			<-ctx.Done()
			stopped <- struct{}{}
			return nil, ctx.Err()
		})
		return errors.Join(deps.Follow(ctx), deps.Serve(ctx))
	})
	var s *server
	m.Start(mesh.Execution, func(ctx context.Context, deps *service.Deps) error {
		s = &server{Deps: deps, screenings: screenings{turns: &turns.Gate{Each: checksAtOnce, All: allChecksAtOnce}}}
		s.runs = runner.New(deps, flows.New(deps).Compile, s.perform)
		err := deps.Follow(ctx, s.runs.Apply)
		s.runs.CaughtUp()
		return errors.Join(err, deps.Serve(ctx, func(ctx context.Context) error { s.runs.Run(ctx); return nil }))
	})

	// A pipeline's output is screened, and this one needs no agent.
	spec := &remitv1.FlowSpec{Tasks: []*remitv1.TaskSpec{{Id: "a", ExecutionModel: "pipeline", Checks: []string{"true"}, Tasks: []*remitv1.TaskSpec{{Id: "b", When: "false"}}}}}
	ref := runner.Ref{Namespace: "default", ID: ids.Run(submitter.Entity.Id, "default", "key")}
	if err := s.start(ctx, ref, run.Submission{
		Submitter: submitter.Actor(), Owners: submitter.Lineage(), Plan: must(plan.Compile(spec)),
		Input: payload.Seal(ref.ID, []byte(`{}`), nil), Spec: payload.Seal(ref.ID, must(flows.Encode(spec)), nil),
	}); err != nil {
		t.Fatal(err)
	}
	request := <-begun
	attempt := must(runner.See(ctx, s.runs, ref, func(r *run.Reader) (uint32, error) { return r.Task("a").Attempt, nil }))
	s.perform(ctx, ref, run.Effect{Kind: run.Screen, Task: "a", Attempt: attempt}) // as its deadline does
	impatient, leave := context.WithCancel(ctx)
	leave()
	_, _ = s.judgement(impatient, ref, screened{ref.ID, "a", attempt}, request) // as a repeated result does

	must(s.runs.Do(ctx, ref, func(tx *run.Tx) error { return tx.Cancel(submitter.Actor(), "", nil) }))
	<-stopped
	if checks.Load() != 1 || request.Namespace != "default" {
		t.Errorf("%d checks, for the namespace %q", checks.Load(), request.Namespace)
	}
}
