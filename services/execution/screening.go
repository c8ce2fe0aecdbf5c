package execution

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/screen"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

const (
	// quickVerdict is how long a result waits for its checks, so that both share a commit.
	quickVerdict = 2 * time.Second
	// watchAfter spares a quick check the cost of watching its run.
	watchAfter = 250 * time.Millisecond
	// A replica has so many checks at verification, for each namespace and in all. The rest wait here, where their requests share the spec.
	checksAtOnce, allChecksAtOnce = 32, 1024
)

// screenings are the checks of artifacts that this replica is waiting for.
type screenings struct {
	calls singleflight.Group
	turns *turns.Gate
	// effects holds a screened for each Screen effect under way.
	effects sync.Map
}

type screened struct {
	run, task string
	attempt   uint32
}

// screen performs the effect, which comes round again for as long as the check takes.
func (s *server) screen(ctx context.Context, ref runner.Ref, effect run.Effect) error {
	key := screened{ref.ID, effect.Task, effect.Attempt}
	if _, busy := s.screenings.effects.LoadOrStore(key, true); busy {
		return nil
	}
	defer s.screenings.effects.Delete(key)
	request, err := runner.See(ctx, s.runs, ref, func(r *run.Reader) (*meshv1.ScreenRequest, error) {
		return r.Unscreened(effect.Task, effect.Attempt)
	})
	var judgement *meshv1.Judgement
	switch {
	case (fault.Code(err) == codes.Internal || fault.Code(err) == codes.DataLoss) && ctx.Err() == nil: // what the rules need cannot be shown to them
		judgement, err = &meshv1.Judgement{Fatal: true, Reason: "verification: " + err.Error()}, nil
	case request != nil && err == nil:
		judgement, err = s.judgement(ctx, ref, key, request)
	}
	if judgement != nil {
		_, err = s.runs.Do(ctx, ref, func(tx *run.Tx) error { return tx.Screened(effect.Task, effect.Attempt, judgement) })
	}
	return err
}

// judgement begins an artifact's check, or joins it. The check outlives ctx, and ends when the run no longer wants it.
func (s *server) judgement(ctx context.Context, ref runner.Ref, of screened, request *meshv1.ScreenRequest) (*meshv1.Judgement, error) {
	if screen.Slight(request) { // less work than the call would be
		return screen.Screen(ctx, request, func() ([]byte, error) { return request.Output.Data, nil })
	}
	digest := request.Output.Ref.GetDigest()
	outcome := s.screenings.calls.DoChan(fmt.Sprint(of, string(digest)), func() (any, error) {
		wanted, stop := context.WithCancelCause(context.WithoutCancel(ctx))
		defer stop(nil)
		defer time.AfterFunc(watchAfter, func() {
			s.runs.Wait(wanted, ref, func(state *run.State) bool {
				return wanted.Err() != nil || !state.WantsScreened(of.task, of.attempt, digest)
			})
			stop(run.ErrNoVerdictWanted)
		}).Stop()
		if err := s.screenings.turns.Await(wanted, ref.Namespace); err != nil {
			return nil, err
		}
		defer s.screenings.turns.Leave(ref.Namespace)
		request.Namespace = ref.Namespace
		judgement, err := mesh.Call[meshv1.Judgement](wanted, s.Mesh, request)
		if err != nil && wanted.Err() != nil {
			err = context.Cause(wanted)
		}
		return judgement, err
	})
	select {
	case result := <-outcome:
		judgement, _ := result.Val.(*meshv1.Judgement)
		return judgement, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
