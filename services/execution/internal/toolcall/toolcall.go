// Package toolcall builds the events of a tool call. They are the same for an envelope and for an API token.
package toolcall

import (
	"slices"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// A refusal costs its caller nothing, so these bound what it adds to the record.
const (
	refusedNameBytes      = 256
	refusedArgumentsBytes = 16 << 10
	refusedRules          = 8
	refusedRuleBytes      = 1 << 10
)

// CauseRevoked is that of a refusal whose caller has lost its authority. It is public, and stored.
const CauseRevoked = "revoked"

// Call is one request to use a tool.
type Call struct {
	ID, Tool string
	Caller   *ledgerv1.Actor
	// Task and Attempt are set if the caller is an envelope.
	Task    string
	Attempt uint32
	// Arguments is canonical JSON, and is what is sent. Args is the same, decoded for package expr.
	Arguments []byte
	Args      any
	// Repeatable is set if the tool is declared read-only or idempotent.
	Repeatable bool
	// Charges is set by an envelope's run, to the budgets that pay for the call.
	Charges []*ledgerv1.Charge
	// PolicyVersion, BudgetCharges and Reported are what the namespace's policy made of the call, if there is one.
	PolicyVersion uint32
	BudgetCharges []*ledgerv1.BudgetCharge
	Reported      []string
	// Approval is the id of the held call whose approval it spends, if it needs one.
	Approval string
	// Unapproved is the id of the held call whose rejection or expiry refuses it.
	Unapproved string
	// Account and Connection are set if it uses a person's own account: their name, and their connection's id.
	Account, Connection string
	// Asked has the ids of the rules that it is held, or has been approved, under.
	Asked []string
	// Labels are those that its caller carries, and SourceLabels those that the tool will add.
	Labels       label.Set
	SourceLabels []string
	// Vouched has what the policy trusts in its result, if anything.
	Vouched *ledgerv1.Vouched
	// Facts gives what an approval's condition sees, and Givers the tasks to which a tool has vouched for a value. An envelope's run needs both.
	Facts  func() policy.Call
	Givers func(value string) []string
}

// Event is one of a call's events, before its payloads are stored.
type Event struct {
	Call
	kind                   kind
	cause, outcome, reason string
	result                 []byte
	// rule is set if policy refused the call, and recorded if that came after its TOOL_CALLED.
	rule     string
	recorded bool
	// under has the rules that refused it, if any did.
	under *remitv1.Allowance
}

type kind int

const (
	called kind = iota
	refused
	returned
)

// Called is TOOL_CALLED, which is committed before the call is sent.
func (c Call) Called() Event { return Event{Call: c, kind: called} }

// Refused is TOOL_REFUSED.
func (c Call) Refused(cause, reason string) Event {
	if len(c.Arguments) > refusedArgumentsBytes {
		c.Arguments = nil
	}
	c.Tool = hint.Clip(c.Tool, refusedNameBytes)
	return Event{Call: c, kind: refused, cause: cause, reason: hint.Clip(reason, limit.NoteBytes)}
}

// ByRule makes a refusal the policy's.
func (e Event) ByRule(id string, recorded bool) Event {
	e.rule, e.recorded = id, recorded
	return e
}

// Under records with a refusal the rules that made it, which it cuts short. They may be nil.
func (e Event) Under(rules *remitv1.Allowance) Event {
	if more := len(rules.GetRules()) - refusedRules; more > 0 {
		rules.Rules, rules.MoreRules = rules.Rules[:refusedRules], uint32(more)
	}
	for _, rule := range rules.GetRules() {
		rule.Tools = slices.DeleteFunc(slices.Clone(rule.Tools), func(name string) bool { return !scope.Covers(name, e.Tool) })
		if rule.Condition = hint.Cut(rule.Condition, refusedRuleBytes); rule.Total != nil {
			rule.Total.Sum = hint.Cut(rule.Total.Sum, refusedRuleBytes)
		}
	}
	e.under = rules
	return e
}

// Returned is TOOL_RETURNED. The outcome is ok, error, unknown or not_sent.
func (c Call) Returned(outcome string, result []byte, reason string) Event {
	return Event{Call: c, kind: returned, outcome: outcome, result: result, reason: limit.Note(reason)}
}

// IsCalled reports whether it is TOOL_CALLED.
func (e Event) IsCalled() bool { return e.kind == called }

// AsksTask reports whether an envelope's task must allow the call: to send it, or to tell its caller of a policy's rule.
func (e Event) AsksTask() bool { return e.IsCalled() || e.rule != "" && !e.recorded }

// Build gives the ledger's event. seal stores a payload, and gives nil for an empty one.
func (e Event) Build(seal func([]byte) *ledgerv1.Payload) *ledgerv1.Event {
	note := []byte(e.reason)
	if e.kind == refused {
		note = ledger.RefusalNote(e.reason, e.under)
	}
	event := &ledgerv1.Event{Actor: e.Caller, Attempt: e.Attempt, Cause: e.cause, Note: seal(note), Labels: e.Labels}
	switch e.kind {
	case called:
		body := &ledgerv1.ToolCalled{CallId: e.ID, Tool: e.Tool, Arguments: seal(e.Arguments), Repeatable: e.Repeatable, Charges: e.Charges}
		body.PolicyVersion, body.BudgetCharges, body.Reported = e.PolicyVersion, e.BudgetCharges, e.Reported
		body.ApprovalId, body.SourceLabels = e.Approval, e.SourceLabels
		body.Account, body.ConnectionId = e.Account, e.Connection
		event.Body = &ledgerv1.Event_ToolCalled{ToolCalled: body}
	case refused:
		body := &ledgerv1.ToolRefused{Tool: e.Tool, Arguments: seal(e.Arguments), ApprovalId: e.Unapproved}
		if e.rule != "" {
			body.PolicyVersion, body.Rule, body.Reported = e.PolicyVersion, e.rule, e.Reported
		}
		if e.recorded {
			body.CallId = e.ID
		}
		event.Body = &ledgerv1.Event_ToolRefused{ToolRefused: body}
	case returned:
		body := &ledgerv1.ToolReturned{CallId: e.ID, Tool: e.Tool, Outcome: e.outcome, Result: seal(e.result)}
		body.SourceLabels, body.Vouched = e.SourceLabels, e.Vouched
		event.Body = &ledgerv1.Event_ToolReturned{ToolReturned: body}
		event.Labels = e.Labels.Union(ledger.SourceLabels(event))
	}
	return event
}
