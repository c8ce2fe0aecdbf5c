package run_test

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// execute runs one command of a transcript. Its words are split at spaces, so JSON has none; a reason takes the rest of the line.
func (tr *transcript) execute(command, yaml string) {
	args := strings.Fields(command)
	rest := func(from int) string { return strings.Join(args[min(from, len(args)):], " ") }
	switch args[0] {
	case "start": // [INPUT], and a flow. It begins a new run, at 0s.
		tr.solo = &solo{T: tr.T, decided: tr.printDecision}
		tr.start(yaml, cmp.Or(rest(1), "{}"))
	case "retry": // by SUBMITTER [repeating] [carrying LABEL]. The commands that follow are the new run's.
		if err := tr.retry(args[2], slices.Contains(args, "repeating"), after(args, "carrying")); err != nil {
			tr.printf("refused, %s: %v", fault.Reason(err), err)
		}
	case "wait": // DURATION
		tr.wait(must(time.ParseDuration(args[1])))
	case "skip": // DURATION, in which no timer fires
		tr.world.Now = tr.world.Now.Add(must(time.ParseDuration(args[1])))
	case "revoke": // ENTITY or ENVELOPE
		tr.authorize(&ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: args[1]}}})
		tr.do(nothing)
	case "show": // TASK
		tr.showTask(args[1])
	case "open": // ENVELOPE
		tr.showEnvelope(args[1])
	default:
		tr.do(func(tx *run.Tx) error { return tr.decide(tx, args, rest, yaml) })
	}
}

// decide has the commands that are methods of a Tx. ATTEMPT is written like review#2.
func (tr *transcript) decide(tx *run.Tx, args []string, rest func(from int) string, yaml string) error {
	var subject string
	if len(args) > 1 {
		subject = args[1]
	}
	task, digits, _ := strings.Cut(subject, "#")
	attempt := number(cmp.Or(digits, "0"))
	switch args[0] {
	case "bid": // ATTEMPT AGENT
		return tx.Bid(task, &meshv1.RecordBidRequest{Attempt: attempt, Bidder: actor(args[2])})
	case "award": // ATTEMPT AGENT
		return tx.Award(task, &meshv1.Award{Attempt: attempt, Winner: actor(args[2])})
	case "close-window": // ATTEMPT busy, or ATTEMPT REASON
		return tx.CloseWindow(task, &meshv1.CloseWindowRequest{Attempt: attempt, Busy: rest(2) == "busy", Reason: rest(2)})
	case "progress": // ENVELOPE MESSAGE
		return tx.Progress(subject, rest(2))
	case "submit": // ENVELOPE OUTPUT [unscreened]
		return tr.submit(tx, subject, args[2], rest(3) != "unscreened")
	case "screened": // ATTEMPT [REASON TO REJECT]
		return tx.Screened(task, attempt, screen(tx, tx.Task(task), rest(2)))
	case "pass", "reject": // ATTEMPT stage N OUTPUT by VALIDATOR [REASON]
		verdict := run.Verdict{Task: task, Attempt: attempt, Stage: number(args[3]), Digest: tr.digests[args[4]], Reason: rest(7)}
		verdict.ByProxy = rest(7) == "over MCP"
		if verdict.Passed = args[0] == "pass"; args[6] != "model" {
			verdict.By = actor(args[6])
		}
		return tx.Judge(verdict)
	case "still-asking": // ATTEMPT stage N
		return tx.StillAsking(task, attempt, number(args[3]))
	case "use": // ENVELOPE TOKENS
		return tx.Used(subject, &remitv1.Usage{InputTokens: number(args[2])})
	case "may-ask": // ENVELOPE
		return tx.MayAskModel(subject)
	case "unjudged": // ATTEMPT stage N after TOKENS
		return tx.Unjudged(task, attempt, number(args[3]), "it was cut off", &remitv1.Usage{OutputTokens: number(args[5])})
	case "give-up": // ENVELOPE REASON
		return tx.GiveUp(subject, rest(2))
	case "silence": // ENVELOPE
		tx.Silence(subject)
	case "delegate": // ENVELOPE, and a list of one task
		_, err := tx.Delegate(subject, tasksIn(yaml)[0])
		return err
	case "decompose": // ENVELOPE, and a list of tasks
		return tx.Decompose(subject, tasksIn(yaml))
	case "call": // ENVELOPE TOOL ARGUMENTS [repeatable] [spending APPROVAL, giving LABEL, or asked RULE...]
		e := tr.issued[subject]
		call := toolcall.Call{
			ID: tr.world.NewID("call"), Tool: args[2], Arguments: []byte(args[3]), Args: must(expr.Decode([]byte(args[3]))),
			Caller: &ledgerv1.Actor{Name: e.Actor.Name, GrantId: subject}, Task: e.Task, Attempt: e.Attempt, Repeatable: slices.Contains(args, "repeatable"),
		}
		if args[len(args)-2] == "spending" {
			call.Approval = args[len(args)-1]
		}
		if args[len(args)-2] == "giving" {
			call.SourceLabels = args[len(args)-1:]
		}
		if i := slices.Index(args, "asked"); i > 0 {
			call.Asked = args[i+1:]
		}
		call.Facts = func() policy.Call { return policy.Call{Tool: call.Tool, Args: call.Args, Task: call.Task} }
		tr.calls[call.ID] = call
		err := tx.RecordCall(call.Called())
		if needs, ok := errors.AsType[run.NeedsApproval](err); ok {
			for _, rule := range needs.Rules {
				tr.printf("needs %d of %s, under %s", rule.Quorum, strings.Join(rule.Approvers, ","), rule.Id)
			}
			return nil
		}
		return err
	case "return": // CALL ok RESULT, or CALL OUTCOME REASON
		if args[2] == "ok" {
			return tx.RecordCall(tr.calls[subject].Returned(args[2], []byte(rest(3)), ""))
		}
		return tx.RecordCall(tr.calls[subject].Returned(args[2], nil, rest(3)))
	case "hold": // ENVELOPE APPROVAL for DURATION QUORUM of APPROVER...
		rule := &ledgerv1.ApprovalRule{Id: "rule", Quorum: number(args[5]), Approvers: args[7:]}
		held := &ledgerv1.CallHeld{
			ApprovalId: args[2], ForTask: true, Owner: actor("submitter"), Rules: []*ledgerv1.ApprovalRule{rule},
			ExpiresAt: timestamppb.New(tx.Now.Add(must(time.ParseDuration(args[4])))),
		}
		return tx.RecordHold(tr.issued[subject].Task, math.MaxUint64, func(run.Seal) (*ledgerv1.Event, error) {
			return &ledgerv1.Event{Body: &ledgerv1.Event_CallHeld{CallHeld: held}}, nil
		})
	case "park": // ENVELOPE APPROVAL
		return tx.Park(subject, args[2])
	case "decide": // TASK APPROVAL by PERSON leaving STATE [REASON]
		decided := &ledgerv1.CallDecided{ApprovalId: args[2], Tool: "refund", Approved: args[6] != "rejected", Rules: []string{"rule"}, State: args[6]}
		return tx.RecordHold(task, math.MaxUint64, func(seal run.Seal) (*ledgerv1.Event, error) {
			return &ledgerv1.Event{Actor: actor(args[4]), Note: seal([]byte(rest(7))), Body: &ledgerv1.Event_CallDecided{CallDecided: decided}}, nil
		})
	case "cancel": // [REASON]
		return tx.Cancel(actor("submitter"), rest(1), nil)
	case "erased":
		tx.Erased()
	default:
		tr.Fatalf("there is no command %q", args[0])
	}
	return nil
}

func number(digits string) uint32 { return uint32(must(strconv.ParseUint(digits, 10, 32))) }

func tasksIn(yaml string) []*remitv1.TaskSpec {
	return must(flow.Parse("test.yaml", []byte("tasks:\n"+yaml))).Tasks
}

func (tr *transcript) submit(tx *run.Tx, envelope, output string, screened bool) error {
	sealed := payload.Seal(runID, []byte(output), tx.Started.ExpiresAt)
	tr.digests[output] = payload.Digest(sealed.Ref.Digest)
	var judgement *meshv1.Judgement
	if e := tx.Envelope(envelope); e != nil && screened {
		judgement = screen(tx, e.Task, "")
	}
	return tx.Submit(envelope, sealed, nil, judgement)
}

// screen answers as verification does for a flow with no rules.
func screen(tx *run.Tx, t *run.Task, objection string) *meshv1.Judgement {
	return &meshv1.Judgement{Passed: objection == "", Reason: objection, Stages: must(tx.Screening(t)).Task.VerificationStages}
}

// wait moves the clock, and steps the run at each time that it asks to be woken.
func (tr *transcript) wait(d time.Duration) {
	until := tr.world.Now.Add(d)
	for at := tr.Wake(); !at.IsZero() && !at.After(until); at = tr.Wake() {
		tr.world.Now = at
		if tr.do(nothing); tr.Wake().Equal(at) {
			tr.Fatalf("the run asks to be woken at %s for ever", tr.clock(at))
		}
	}
	tr.world.Now = until
}

func (tr *transcript) showTask(name string) {
	reader := tr.Read(tr.world)
	shown := reader.ShowTask(tr.Task(name))
	tr.printf("%s", words(shown.State, labelled("and waiting for ", shown.WaitingFor), labelled("| ", shown.Reason)))
}

func (tr *transcript) showEnvelope(id string) {
	reader := tr.Read(tr.world)
	job := must(reader.Job(id))
	shown := job.Assignment
	tr.printf("%s", words(labelled("input=", shown.GetInput().GetText()), labelled("inputs=", shown.GetInputs().GetText()), labelled("item=", shown.GetItem().GetText()),
		labelled("arguments=", string(job.Arguments)), labelled("returned=", string(job.Returned)), labelled("feedback=", shown.GetFeedback()),
		labelled("approval=", job.Approval)))
}
