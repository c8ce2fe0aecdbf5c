package execution

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

// A model's verdict is asked for again after a pause that doubles, which outlasts a restart of verification.
const (
	modelTries = 3
	modelPause = time.Second
)

// perform does what a commit calls for. If it fails, the effect's deadline brings it round again.
func (s *server) perform(ctx context.Context, ref runner.Ref, effect run.Effect) {
	ctx = s.Mesh.Cores.For(ctx, ref.Namespace)
	var err error
	switch effect.Kind {
	case run.Work:
		s.hosted.Work(ctx, ref, effect.Envelope)
	case run.Screen:
		err = s.screen(ctx, ref, effect)
	case run.AskModel:
		err = s.askModel(ctx, ref, effect)
	case run.Erase:
		err = s.erase(ctx, ref)
	}
	if err != nil && ctx.Err() == nil && fault.Code(err) != codes.Aborted {
		s.Log.WarnContext(ctx, "a step of a run was put off", "run", ref.ID, "task", effect.Task, "reason", fault.Reason(err))
	}
}

func (s *server) askModel(ctx context.Context, ref runner.Ref, effect run.Effect) error {
	bytes, err := runner.See(ctx, s.runs, ref, func(r *run.Reader) (int, error) { return r.QuestionSize(effect.Task), nil })
	if err != nil {
		return err
	}
	asking, stop := context.WithCancel(ctx)
	defer stop()
	if !effect.Until.IsZero() {
		defer time.AfterFunc(time.Until(effect.Until), stop).Stop()
	}
	go func() {
		defer stop()
		s.keepAsking(asking, ref, effect)
	}()
	var question *meshv1.AskModelRequest
	judgement, unjudged := s.askInTurn(asking, ref.Namespace, bytes, func() *meshv1.AskModelRequest {
		question, err = runner.See(ctx, s.runs, ref, func(r *run.Reader) (*meshv1.AskModelRequest, error) {
			return r.Question(effect.Task, effect.Attempt, effect.Stage)
		})
		return question
	})
	if question == nil && unjudged == nil {
		return err
	}
	if unjudged != nil {
		judgement = &meshv1.Judgement{Unjudged: true, Reason: unjudged.Error()}
	}
	_, err = s.runs.Do(ctx, ref, func(tx *run.Tx) error {
		if judgement.Unjudged {
			return tx.Unjudged(effect.Task, effect.Attempt, effect.Stage, judgement.Reason, judgement.Usage)
		}
		return tx.Judge(run.Verdict{
			Task: effect.Task, Attempt: effect.Attempt, Stage: effect.Stage, Digest: payload.Digest(question.Output.Ref.Digest),
			Passed: judgement.Passed, Reason: judgement.Reason, Usage: judgement.Usage,
		})
	})
	return err
}

// askInTurn loads a question of so many bytes only once it has room and a turn. If load gives nil, it asks nothing.
func (s *server) askInTurn(ctx context.Context, namespace string, bytes int, load func() *meshv1.AskModelRequest) (*meshv1.Judgement, error) {
	team := turns.Holder{Namespace: namespace, Member: "verdicts"}
	leave, err := s.hosted.ModelRoom.Enter(ctx, team, bytes)
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := s.asking.Wait(ctx, team, 1); err != nil {
		return nil, err
	}
	defer s.asking.Release(team, 1)
	question := load()
	if question == nil {
		return nil, nil
	}
	for tries, pause := 1, modelPause; ; tries, pause = tries+1, 2*pause {
		judgement, err := mesh.Call[meshv1.Judgement](ctx, s.Mesh, question)
		if !fault.IsUnavailable(err) || tries == modelTries || backoff.Sleep(ctx, pause) != nil {
			return judgement, err
		}
	}
}

// keepAsking returns when ctx ends, or the verdict is no longer wanted.
func (s *server) keepAsking(ctx context.Context, ref runner.Ref, effect run.Effect) {
	for backoff.Sleep(ctx, run.AskingInterval) == nil {
		_, err := s.runs.Do(ctx, ref, func(tx *run.Tx) error { return tx.StillAsking(effect.Task, effect.Attempt, effect.Stage) })
		if errors.Is(err, run.ErrNoVerdictWanted) {
			return
		}
	}
}

func (s *server) erase(ctx context.Context, ref runner.Ref) error {
	if _, busy := s.erasing.LoadOrStore(ref.ID, true); busy { // a large run takes longer than the effect's deadline
		return nil
	}
	defer s.erasing.Delete(ref.ID)
	if err := s.Payloads.Erase(ctx, ref.ID); err != nil {
		return err
	}
	_, err := s.runs.Do(ctx, ref, func(tx *run.Tx) error {
		tx.Erased()
		return nil
	})
	return err
}
