package events

import (
	"cmp"
	"encoding/hex"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// Project gives the public form of a commit's i'th event. Text gives a
// payload's content, or "" once it has expired. Fields are copied one by one,
// so that nothing added to the ledger, such as an RDID, is shown by accident.
// The overseer is the reader, if it may be shown the rules behind a refusal, and otherwise nil.
func Project(run access.Run, commit *ledger.Commit, i int, overseer *ledgerv1.Actor, text func(*ledgerv1.Payload) (string, error)) (*remitv1.Event, error) {
	event := commit.Events[i]
	public := &remitv1.Event{
		Type: ledger.EventType(event), RunId: run.ID, Flow: run.Flow, Task: event.Task, Attempt: event.Attempt,
		Actor: event.Actor.GetName(), GrantId: event.Actor.GetGrantId(), Time: commit.Time, Cause: event.Cause,
		Cursor: page.Cursor{Commit: commit.Number, Event: uint32(i)}.Encode(run.ID),
		Labels: label.Set(event.Labels).Names(), LabelOrigins: event.Labels, SourceLabels: ledger.SourceLabels(event).Names(),
	}
	if event.Task != "" {
		public.TaskId = ids.Task(run.ID, event.Task)
	}
	describe(public, event)
	if _, inRun := commit.Run(); !inRun && event.GetToolRefused() != nil { // so that it can be erased
		public.CallId = commit.Owner(i)
	}

	note, err := text(event.Note)
	if err != nil {
		return nil, err
	}
	switch {
	case event.GetProgressUpdate() != nil:
		public.Message = note
	case event.GetToolRefused() != nil:
		if public.Reason, public.RefusedBy = ledger.ReadRefusal(note); overseer == nil || wasRefused(overseer, event) {
			public.RefusedBy = nil
		}
	default:
		public.Reason = note
	}
	arguments, _ := ledger.Arguments(event)
	public.ArgumentsBytes = arguments.GetSize()
	return public, nil
}

func describe(public *remitv1.Event, event *ledgerv1.Event) {
	var digest []byte
	switch body := event.Body.(type) {
	case *ledgerv1.Event_RunStarted:
		public.Deadline, digest = body.RunStarted.Deadline, body.RunStarted.Input.GetDigest()
		if retry := body.RunStarted.Retry; retry != nil {
			public.RetryOf, public.RepeatCalls = retry.Of, new(retry.RepeatCalls)
		}
	case *ledgerv1.Event_TaskPosted:
		public.RequiredCapabilities, public.Deadline = body.TaskPosted.RequiredCapabilities, body.TaskPosted.ClosesAt
	case *ledgerv1.Event_TaskExpanded:
		public.Deadline, public.Kept = body.TaskExpanded.Deadline, ledger.ShowKept(body.TaskExpanded.Kept)
	case *ledgerv1.Event_BidPlaced:
		public.Agent, public.Bids = public.Actor, []*remitv1.Bid{body.BidPlaced.Bid}
	case *ledgerv1.Event_TaskAssigned:
		public.Agent, public.Bids = public.Actor, body.TaskAssigned.Bids
	case *ledgerv1.Event_EnvelopeIssued:
		e := body.EnvelopeIssued
		public.Agent, public.EnvelopeId, public.Tools, public.Deadline, digest = public.Actor, e.EnvelopeId, e.Tools, e.ExpiresAt, e.Shown
	case *ledgerv1.Event_EnvelopeRetired:
		public.EnvelopeId = body.EnvelopeRetired.EnvelopeId
	case *ledgerv1.Event_AgentUnresponsive:
		public.EnvelopeId = body.AgentUnresponsive.EnvelopeId
	case *ledgerv1.Event_ToolCalled:
		e := body.ToolCalled
		public.Tool, public.CallId, digest = e.Tool, e.CallId, e.Arguments.GetDigest()
		public.ApprovalId, public.Account, public.ConnectionId = e.ApprovalId, e.Account, e.ConnectionId
		public.PolicyVersion, public.Reported = e.PolicyVersion, e.Reported
		for _, c := range e.BudgetCharges {
			public.BudgetCharges = append(public.BudgetCharges, &remitv1.BudgetCharge{Budget: c.Budget, KeyDigest: hex.EncodeToString(c.Key), Amount: c.Amount})
		}
	case *ledgerv1.Event_ToolReturned:
		e := body.ToolReturned
		public.Tool, public.CallId, public.Outcome, digest = e.Tool, e.CallId, e.Outcome, e.Result.GetDigest()
	case *ledgerv1.Event_ToolRefused:
		e := body.ToolRefused
		public.Tool, public.CallId, digest = e.Tool, e.CallId, e.Arguments.GetDigest()
		public.PolicyVersion, public.Rule, public.Reported = e.PolicyVersion, e.Rule, e.Reported
	case *ledgerv1.Event_PolicyStored:
		public.PolicyVersion = body.PolicyStored.Version
	case *ledgerv1.Event_CallHeld:
		e := body.CallHeld
		public.Tool, public.ApprovalId, public.Deadline, digest = e.Tool, e.ApprovalId, e.ExpiresAt, e.Arguments.GetDigest()
		for _, rule := range e.Rules {
			public.ApprovalRules = append(public.ApprovalRules, rule.Id)
		}
	case *ledgerv1.Event_CallDecided:
		e := body.CallDecided
		public.Tool, public.ApprovalId, public.ApprovalRules, digest = e.Tool, e.ApprovalId, e.Rules, e.Digest
		public.Approved, public.Outcome = new(e.Approved), e.State
	case *ledgerv1.Event_ConnectionGranted:
		public.Account, public.ConnectionId, public.Server = public.Actor, body.ConnectionGranted.ConnectionId, body.ConnectionGranted.Server
	case *ledgerv1.Event_ConnectionEnded:
		e := body.ConnectionEnded
		public.Account, public.ConnectionId, public.Server = e.Account, e.ConnectionId, e.Server
	case *ledgerv1.Event_ModelCalled:
		public.Usage = body.ModelCalled.Usage
	case *ledgerv1.Event_ResultSubmitted:
		public.Agent, digest = public.Actor, body.ResultSubmitted.Output.GetDigest()
	case *ledgerv1.Event_VerificationPending:
		e := body.VerificationPending
		public.Agent, public.Stage, public.Deadline, digest = e.Agent, e.Stage, e.Deadline, e.Artifact.GetDigest()
		public.Policy, public.Validators, public.Quorum = e.Gate.GetPolicy(), e.Gate.GetValidators(), max(e.Gate.GetQuorum(), 1)
	case *ledgerv1.Event_ChecksPassed, *ledgerv1.Event_VerificationPassed, *ledgerv1.Event_VerificationFailed:
		verdict := cmp.Or(event.GetChecksPassed(), event.GetVerificationPassed(), event.GetVerificationFailed())
		public.Policy, public.Stage, digest = verdict.GetPolicy(), verdict.GetStage(), verdict.GetDigest()
	case *ledgerv1.Event_TaskCompleted:
		public.Kept, digest = ledger.ShowKept(body.TaskCompleted.Kept), body.TaskCompleted.Output.GetDigest()
		public.Cleared = body.TaskCompleted.Cleared
	case *ledgerv1.Event_TaskResumed:
		digest = body.TaskResumed.Result.GetDigest()
	case *ledgerv1.Event_PayloadDeleted:
		if id := body.PayloadDeleted.Id; ids.Is("cal", id) {
			public.CallId = id
		} else if ids.Is("apr", id) {
			public.ApprovalId = id
		}
	case *ledgerv1.Event_KeyRotated, *ledgerv1.Event_KeyRetired:
		public.KeyId = cmp.Or(event.GetKeyRotated(), event.GetKeyRetired()).GetKeyId()
	case *ledgerv1.Event_OperatorRecovered:
		public.KeyId = body.OperatorRecovered.KeyId
	case *ledgerv1.Event_LedgerTrimmed:
		public.Trimmed = body.LedgerTrimmed.Size
	case *ledgerv1.Event_AuditExported:
		e := body.AuditExported
		public.Export = &remitv1.ExportExtent{Namespace: e.Namespace, Run: e.Run, Arguments: e.Arguments, Size: e.Size}
	case *ledgerv1.Event_ArtifactRead:
		digest = body.ArtifactRead.Digest
	}
	public.Digest = payload.Digest(digest)
}
