package authority_test

import (
	"testing"

	"github.com/remit/remit/tests/internal/rig"
)

const (
	bidder    = `{"actions": ["bid"], "capabilities": ["work"]}`
	submitter = `{"actions": ["author", "run"], "flows": ["*"], "tools": [{"name": "*"}]}`
	waits     = `"tools": [{"name": "wait"}, {"name": "echo"}]`
)

// hang starts a call that only a cancellation ends. cut waits for that at both ends, and gives the caller's status.
func hang(r *rig.Rig, holder rig.Caller) (cut func() int) {
	before, status := len(r.Upstream.Calls("wait")), make(chan int, 1)
	go func() { status <- holder.Call("wait", "{}").Status }()
	r.Until("the call is running", func() bool { return len(r.Upstream.Calls("wait")) > before })
	return func() int {
		r.Until("the call is cancelled upstream", func() bool { return r.Upstream.Calls("wait")[before].Cancelled })
		return <-status
	}
}

// closes waits for a stream to end in an error.
func closes(t *testing.T, stream *rig.Stream, reason string) {
	t.Helper()
	want(t, "the stream's end", stream.Next("error").Get("details.0.reason").Str, reason)
	want(t, "events after it", len(stream.Rest()), 0)
}

// takeOver has another agent finish a task, once it is back in bidding.
func takeOver(t *testing.T, r *rig.Rig, run, task string) {
	t.Helper()
	heir := r.Agent("heir")
	for heir.Feed.Next("posting").Get("attempt").Int() != 2 {
	}
	heir.Win(task).Submit("{}")
	want(t, "the run", r.Operator.Outcome(run), "completed")
}

func TestDisarmingAnAgentSendsItsTaskBackToBidding(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"envelope", "grant", "entity"} {
		t.Run(target, func(t *testing.T) {
			r := start(t)
			run, task := post(r.Operator, `"max_depth": 1, `+waits)
			worker := r.Register("worker", "agent", bidder).Derive(bidder).Connect()
			envelope, helper := worker.Win(task), r.Agent("helper")
			below := helper.Win(child(envelope, `"id": "part", `+waits))
			cut, cutBelow := hang(r, envelope.Caller), hang(r, below.Caller)

			switch target {
			case "envelope":
				r.Operator.Revoke(envelope.ID)
			case "grant":
				r.Operator.Revoke(worker.ID)
			case "entity":
				r.Operator.Do("DELETE /entities/worker", "").Want(200)
			}
			envelope.Post("result", `{"output": {}}`).Want(401)
			below.Call("echo", "{}").Want(401)
			want(t, "its call", cut(), 401)
			want(t, "its delegate's call", cutBelow(), 401)
			want(t, "the envelope that its delegate is told of", helper.Feed.Next("closed").Get("envelope_id").Str, below.ID)
			if target == "envelope" {
				want(t, "why it closed", worker.Feed.Next("closed").Get("reason").Str, "revoked")
			} else {
				closes(t, worker.Feed, "UNAUTHENTICATED")
			}
			takeOver(t, r, run, task)
		})
	}
}

func TestRevokingARunOrItsSubmitterCancelsIt(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"run", "submitter"} {
		t.Run(target, func(t *testing.T) {
			r := start(t)
			ada := r.Register("ada", "human", submitter)
			run, task := post(ada, waits)
			worker, watching := r.Agent("worker"), ada.Open("/task/"+run+"/stream")
			envelope := worker.Win(task)
			cut := hang(r, envelope.Caller)

			r.Operator.Revoke(map[string]string{"run": run, "submitter": ada.ID}[target])
			envelope.Call("echo", "{}").Want(401)
			want(t, "its call", cut(), 401)
			want(t, "the run", r.Operator.Outcome(run), "cancelled")
			worker.Feed.Next("closed")
			if target == "run" {
				want(t, "the cause", watching.Next("RUN_CANCELLED").Get("cause").Str, "revoked")
			} else {
				closes(t, watching, "UNAUTHENTICATED")
			}
		})
	}
}

func TestExpiryActsAsRevocation(t *testing.T) {
	r := start(t)
	run, task := post(r.Operator, waits)
	entity := r.Register("worker", "agent", bidder)
	worker := r.Holder(entity.Do("POST /tokens", `{"scope": %s, "expire_secs": 6}`, bidder)).Connect()
	envelope := worker.Win(task)
	want(t, "its call", hang(r, envelope.Caller)(), 401)
	closes(t, worker.Feed, "UNAUTHENTICATED")
	envelope.Post("result", `{"output": {}}`).Want(401)
	takeOver(t, r, run, task)
}

func TestRevokingOneChannelLeavesTheOtherThree(t *testing.T) {
	r := start(t)
	worker := r.Agent("worker")
	channels := []string{"delegation", "monitoring", "tool_access", "results"}
	for _, revoked := range channels {
		_, task := post(r.Operator, waits)
		envelope := worker.Win(task)
		cut := hang(r, envelope.Caller)
		r.Operator.Revoke(envelope.Assignment.Get("envelope.rdids." + revoked).Str)
		if revoked == "tool_access" {
			want(t, "the running call", cut(), 404)
		}
		for i, reply := range []rig.Reply{
			envelope.Do("GET /task/"+task+"/assignment", ""), envelope.Post("progress", `{"message": "halfway"}`),
			envelope.Call("echo", "{}"), envelope.Post("result", `{"output": {}}`),
		} {
			want(t, channels[i]+" without "+revoked, reply.Status, map[bool]int{true: 404, false: 200}[channels[i] == revoked])
		}
	}
}

func TestRevokingOneDirectionOfAChannelLeavesTheOther(t *testing.T) {
	r := start(t)
	r.Operator.Do("POST /channels", `{"name": "alerts"}`).Want(200)
	const both = `{"channels": [{"name": "alerts", "publish": true, "subscribe": true}]}`
	member := r.Register("member", "service", both)
	derived := member.Derive(both)
	own, below, others := member.Open("/channels/alerts/stream"), derived.Open("/channels/alerts/stream"), r.Operator.Open("/channels/alerts/stream")

	r.Operator.Revoke(member.Get("/channels").Get("channels.0.subscribe_rdid").Str)
	member.Do("POST /channels/alerts/publish", `{"payload": 1}`).Want(200)
	want(t, "what others read", others.Next("message").Get("payload").Int(), 1)
	for _, stream := range []*rig.Stream{own, below} {
		rest := stream.Rest()
		want(t, "errors", len(rest["error"]), 1)
		want(t, "messages after the revocation", len(rest["message"]), 0)
	}
	derived.Do("GET /channels/alerts/stream", "").Want(404)
}
