package run

import (
	"errors"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// RecordCall records an event of an envelope's tool call. A return or a refusal is recorded even after the run has ended.
//
// TOOL_CALLED must meet the conditions of its task and of every task above it, and spends from
// their budgets. If one of them refuses, RecordCall records TOOL_REFUSED instead, and returns an error.
// That also comes before a refusal by policy, so that a task learns no rule about a call that it could not make.
// If one of them wants an approval that the call lacks, it records nothing, and returns NeedsApproval.
func (tx *Tx) RecordCall(event toolcall.Event) (err error) {
	if event.AsksTask() {
		event.Charges, err = tx.charge(event.Call)
		if _, unasked := errors.AsType[NeedsApproval](err); err != nil && (!unasked || event.IsCalled()) { // a refusal needs no approval
			return err
		}
	}
	tx.emit(tx.tasks[event.Task], event.Build(tx.seal))
	return nil
}

// charge names the rule of each allowance that pays for a call, or records a refusal.
func (tx *Tx) charge(call toolcall.Call) (charges []*ledgerv1.Charge, err error) {
	refuse := func(refusal toolcall.Event) { tx.emit(tx.tasks[call.Task], refusal.Build(tx.seal)) }
	e := tx.acting(call.Caller.GrantId)
	if e == nil {
		refuse(call.Refused(causeRevoked, "the envelope has been retired"))
		return nil, fault.ErrUnauthenticated
	}
	allowances, err := tx.allowances(e.Task, e)
	if err != nil {
		return nil, err
	}
	for _, a := range allowances {
		charge, refused, err := tx.findRule(a, call)
		if err != nil {
			return nil, err
		}
		if refused != nil {
			refuse(call.Refused(refused.cause, refused.reason).Under(tx.showAllowance(a, &call)))
			return nil, refused.err()
		}
		charges = append(charges, charge)
	}
	return charges, tx.checkApprovals(allowances, call)
}

func (r *refusal) err() error {
	if r.byTotal {
		return OverTotal{r.reason}
	}
	return fault.ErrNotFound
}

// OverTotal is fault.ErrNotFound to a caller, like any refusal by its task. A hosted agent may say why.
type OverTotal struct{ Reason string }

func (OverTotal) Error() string { return fault.ErrNotFound.Error() }
func (OverTotal) Unwrap() error { return fault.ErrNotFound }
