package access

import (
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
)

// Resource is what a request is about: one of the types below. One that has
// only a name is in the namespace that the handler got from [Namespace].
type Resource any

type (
	// Any asks only whether the token may use the method at all.
	Any struct{}

	// Gateway is every namespace at once, and NamespaceName is one.
	Gateway       struct{}
	NamespaceName string

	// Flow, Tool and Channel are names. The Flow "*" is a whole namespace's work.
	Flow    string
	Tool    string
	Channel string
	// Spec is a flow that comes with the request, and is not stored.
	Spec struct{}
	// Call is a tool and its arguments, as decoded JSON.
	Call struct {
		Tool string
		Args any
	}

	// Grant is an entity, a token, a run or an envelope.
	Grant struct{ *grant.Grant }
	// Agents is all of a namespace's.
	Agents struct{}

	// Posting is a task that is open for bids. Names, if there are any, are the only agents invited.
	Posting struct {
		Namespace           string
		Capabilities, Names []string
	}

	// Run has as its Owners the submitter's grant and its ancestors.
	Run struct {
		ID, Namespace, Flow string
		Owners              []string
	}
	// TaskID is a task as its envelope names it.
	TaskID string
	// Task has the ids of its live envelopes and of the one that delegated it, and each stage that it has waited at.
	Task struct {
		Run       Run
		Envelopes []string
		Delegator string
		Stages    []*ledgerv1.VerificationPending
	}
	// Unverified is a task's artifact while it waits. Its one stage is the open one.
	Unverified Task
	// History is a task's input, attempts and verdicts.
	History Task
	// Attempts is what the attempts of a run's tasks delivered, verified or not, and the conditions on their calls.
	Attempts Run
	// Verdict is a judgement at a stage.
	Verdict struct {
		Namespace string
		Stage     *ledgerv1.VerificationPending
	}
	// Inbox is the artifacts that wait for the caller, and Waiting is one that waits for anyone.
	Inbox   struct{}
	Waiting struct{ Namespace string }
	// Connection is an account at a tool server. Its Person is an entity's id.
	Connection struct{ Namespace, Person string }
	// HeldCall is a call that waits, under one of its rules. Its Grant is the one that it ends with.
	HeldCall struct {
		Namespace string
		Grant     *grant.Grant
		Rule      *ledgerv1.ApprovalRule
	}
	// PastCall is what became of a held call, without its arguments. Its Owner is an entity's id.
	PastCall struct {
		Namespace, Owner string
		Rules            []*ledgerv1.ApprovalRule
	}
)
