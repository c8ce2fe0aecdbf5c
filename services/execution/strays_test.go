package execution

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/testkit/servicetest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/flows"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnExpiringInputThatStartsNoRunIsErased(t *testing.T) {
	m, ctx := servicetest.New(t), t.Context()
	replica := func() *server {
		return &server{Deps: m.Deps, runs: runner.New(m.Deps, flows.New(m.Deps).Compile, func(context.Context, runner.Ref, run.Effect) {})}
	}
	spec := &remitv1.FlowSpec{ExpireSecs: 3600, Tasks: []*remitv1.TaskSpec{{Id: "a"}}}
	submit := func(id string) ([]*ledgerv1.Payload, error) {
		p := must(plan.Compile(spec))
		s := run.Submission{Submitter: m.Actor(""), Plan: p, Expires: expiry(p)}
		s.Input, s.Spec = payload.Seal(id, []byte(`"private"`), s.Expires), payload.Seal(id, must(flows.Encode(spec)), s.Expires)
		return []*ledgerv1.Payload{s.Input.Ref, s.Spec.Ref}, replica().start(ctx, runner.Ref{Namespace: "default", ID: id}, s)
	}
	want := func(what string, refs []*ledgerv1.Payload, stored bool) {
		t.Helper()
		for _, ref := range refs {
			if must(m.Payloads.Holds(ctx, payload.Alone(ref))) != stored { // no commit names a stray, so nothing ever loads one
				t.Errorf("%s: stored should be %v", what, stored)
			}
		}
	}

	id := ids.New("run")
	first := must(submit(id))
	want("a repeat, on a replica that does not hold the run", must(submit(id)), false)

	nc := must(m.NATS.Dial("test"))
	defer nc.Close()
	js := must(jetstream.New(nc))
	settings := must(js.Stream(ctx, ledgerstore.Stream)).CachedInfo().Config
	settings.MaxBytes, settings.Discard = int64(must(js.Stream(ctx, ledgerstore.Stream)).CachedInfo().State.Bytes)+1, jetstream.DiscardNew
	must(js.UpdateStream(ctx, settings))
	failed, err := submit(ids.New("run"))
	if !fault.IsUnavailable(err) {
		t.Fatalf("a submission to a full ledger gave %v", err)
	}
	want("a commit that may yet be stored", failed, true)

	m.Payloads.SweepOnce(ctx, marks, 0, time.Now().Add(time.Hour), replica().settleMark)
	want("a commit that never was", failed, false)
	want("the run that started", first, true)
}
