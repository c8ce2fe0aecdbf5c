// Package webhook tells outside receivers of the ledger's events, as Standard Webhooks.
//
//   - Each webhook reads the ledger through a queue of its own, which monitoring's replicas share.
//   - A commit is acknowledged only once its events are delivered or dropped, so each is sent at least once.
//   - A message has names and ids, and nothing of any payload: not even a digest, which could confirm a guess.
//   - No URL or secret reaches a log or a metric.
package webhook

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/services/monitoring/internal/events"
)

// message is the body of a request.
type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

// data lists all that a receiver may learn. A field that an event gains is not sent until it is added here.
type data struct {
	Namespace string `json:"namespace,omitempty"`
	Actor     string `json:"actor,omitempty"`
	GrantID   string `json:"grant_id,omitempty"`
	Cause     string `json:"cause,omitempty"`

	RunID   string `json:"run_id,omitempty"`
	Flow    string `json:"flow,omitempty"`
	TaskID  string `json:"task_id,omitempty"`
	Task    string `json:"task,omitempty"`
	Attempt uint32 `json:"attempt,omitempty"`
	Agent   string `json:"agent,omitempty"`

	Tool          string   `json:"tool,omitempty"`
	CallID        string   `json:"call_id,omitempty"`
	Outcome       string   `json:"outcome,omitempty"`
	PolicyVersion uint32   `json:"policy_version,omitempty"`
	Rule          string   `json:"rule,omitempty"`
	Labels        []string `json:"labels,omitempty"`

	WaitsForPerson bool      `json:"waits_for_person,omitempty"`
	ApprovalID     string    `json:"approval_id,omitempty"`
	ApprovalRules  []string  `json:"approval_rules,omitempty"`
	Approved       *bool     `json:"approved,omitempty"`
	Policy         string    `json:"policy,omitempty"`
	Stage          uint32    `json:"stage,omitempty"`
	Validators     []string  `json:"validators,omitempty"`
	Quorum         uint32    `json:"quorum,omitempty"`
	Deadline       time.Time `json:"deadline,omitzero"`

	Entity        string  `json:"entity,omitempty"`
	TargetGrantID string  `json:"target_grant_id,omitempty"`
	KeyID         string  `json:"key_id,omitempty"`
	Export        *export `json:"export,omitempty"`

	Link string `json:"link,omitempty"`
}

type export struct {
	Namespace string `json:"namespace,omitempty"`
	Run       string `json:"run,omitempty"`
	Arguments bool   `json:"arguments"`
}

// messageID is the same at every attempt. A commit's id is random, so a restore never gives it to another event.
func messageID(commit *ledger.Commit, i int) string { return fmt.Sprintf("msg_%s_%d", commit.Id, i) }

func waitsForPerson(event *ledgerv1.Event) bool {
	return event.GetCallHeld() != nil || event.GetVerificationPending().GetGate().GetPolicy() == "human"
}

// wants reports whether a webhook is sent an event of a namespace.
func wants(hook config.Webhook, namespace string, event *ledgerv1.Event) bool {
	has := func(list []string, word string) bool {
		return slices.ContainsFunc(list, func(each string) bool { return strings.EqualFold(each, word) })
	}
	return (len(hook.Namespaces) == 0 || has(hook.Namespaces, namespace)) &&
		(has(hook.Events, config.EveryEvent) || has(hook.Events, ledger.EventType(event)) || has(hook.Events, config.Approvals) && waitsForPerson(event))
}

// newMessage describes a commit's i'th event. run is the zero Run if the commit belongs to none.
func newMessage(run access.Run, commit *ledger.Commit, i int, publicURL string) message {
	event := commit.Events[i]
	e, _ := events.Project(run, commit, i, nil, func(*ledgerv1.Payload) (string, error) { return "", nil }) // only reading a payload can fail
	d := data{
		Actor: e.Actor, GrantID: e.GrantId, Cause: e.Cause,
		RunID: e.RunId, Flow: e.Flow, TaskID: e.TaskId, Task: e.Task, Attempt: e.Attempt, Agent: e.Agent,
		Tool: e.Tool, CallID: e.CallId, Outcome: e.Outcome, PolicyVersion: e.PolicyVersion, Rule: e.Rule, Labels: e.Labels,
		WaitsForPerson: waitsForPerson(event), ApprovalID: e.ApprovalId, ApprovalRules: e.ApprovalRules, Approved: e.Approved,
		Policy: e.Policy, Stage: e.Stage, Validators: e.Validators, Quorum: e.Quorum, KeyID: e.KeyId,
	}
	if commit.Namespace != ledger.Root {
		d.Namespace = commit.Namespace
	}
	if e.Deadline != nil {
		d.Deadline = e.Deadline.AsTime()
	}
	if x := e.Export; x != nil {
		d.Export = &export{x.Namespace, x.Run, x.Arguments}
	}
	d.addTarget(event)
	d.Link = link(publicURL, e.Type, d)
	return message{Type: e.Type, Timestamp: commit.Time.AsTime(), Data: d}
}

// addTarget names what an event is about, where its public form does not.
func (d *data) addTarget(event *ledgerv1.Event) {
	switch body := event.Body.(type) {
	case *ledgerv1.Event_EntityRegistered:
		d.Entity, d.TargetGrantID = body.EntityRegistered.Entity.GetName(), body.EntityRegistered.GrantId
	case *ledgerv1.Event_TokenDerived:
		d.TargetGrantID = body.TokenDerived.GrantId
	case *ledgerv1.Event_TokenRotated:
		d.TargetGrantID = body.TokenRotated.GrantId
	case *ledgerv1.Event_ScopeChanged:
		d.TargetGrantID = body.ScopeChanged.GrantId
	case *ledgerv1.Event_GrantRevoked:
		d.TargetGrantID = body.GrantRevoked.GrantId
	case *ledgerv1.Event_RdidRevoked:
		d.TargetGrantID = body.RdidRevoked.GrantId
	case *ledgerv1.Event_GrantUnlabelled:
		d.TargetGrantID = body.GrantUnlabelled.GrantId
	case *ledgerv1.Event_FlowStored:
		d.Flow = body.FlowStored.Name
	case *ledgerv1.Event_FlowDeleted:
		d.Flow = body.FlowDeleted.Name
	case *ledgerv1.Event_ToolPinned:
		d.Tool = body.ToolPinned.Name
	case *ledgerv1.Event_ToolRefused:
		if body.ToolRefused.Rule == "" { // unless a policy refused it, the name may be any text that the caller made up
			d.Tool = ""
		}
	}
}

// link gives the console's page for an event, or "" if the gateway's address is not known.
func link(publicURL, eventType string, d data) string {
	page := "record"
	switch {
	case publicURL == "":
		return ""
	case d.WaitsForPerson && d.ApprovalID == "":
		page = "approvals/" + url.PathEscape(d.TaskID)
	case d.WaitsForPerson && d.RunID != "": // the run lets the page find the call after it has ended
		page = "approvals/" + url.PathEscape(d.ApprovalID) + "?run=" + d.RunID
	case d.TaskID != "":
		page = "runs/" + d.RunID + "?task=" + url.QueryEscape(d.TaskID)
	case d.RunID != "":
		page = "runs/" + d.RunID
	case d.ApprovalID != "":
		page = "approvals/" + url.PathEscape(d.ApprovalID)
	case eventType == "FLOW_STORED":
		page = "flows/" + url.PathEscape(d.Flow)
	case strings.HasPrefix(eventType, "TOOL_"):
		page = "tools"
	case d.TargetGrantID != "":
		page = "authority"
	}
	console := strings.TrimRight(publicURL, "/") + "/ui/"
	if d.Namespace != "" {
		console += "?namespace=" + url.QueryEscape(d.Namespace)
	}
	return console + "#/" + page
}
