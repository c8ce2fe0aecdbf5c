package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

// The causes of a refusal. They are public, and stored.
const (
	causeNotAdmitted = "not_admitted"
	causeAmbiguous   = "ambiguous"
	causeRevoked     = toolcall.CauseRevoked
)

// refusal has a cause and a reason for the record, and an error for the caller.
type refusal struct {
	cause, reason string
	// rule is set if policy refused the call.
	rule string
	// under has the rules that refused it, if any did.
	under *remitv1.Allowance
	err   error
}

func denied(cause, reason string, d access.Decision) *refusal {
	return &refusal{cause: cause, reason: fmt.Sprintf("%s (%s)", reason, d), err: d.Err()}
}

func ambiguous(format string, args ...any) *refusal {
	reason := fmt.Sprintf(format, args...)
	return &refusal{cause: causeAmbiguous, reason: reason, err: Ambiguous{reason}}
}

// Ambiguous is fault.ErrNotFound to a caller. A hosted agent may say why, since the arguments are its own.
type Ambiguous struct{ Reason string }

func (Ambiguous) Error() string { return fault.ErrNotFound.Error() }
func (Ambiguous) Unwrap() error { return fault.ErrNotFound }

func (c *call) authorizeInTurn(ctx context.Context, arguments []byte) (*refusal, error) {
	done, err := turns.Compute(ctx, len(arguments))
	if err != nil {
		return nil, err
	}
	defer done()
	return c.authorize(arguments), nil
}

// authorize reads the arguments into the call, and gives nil if it may go on. The caller may read a
// refusal in its run's events, so a grant's refusal is the same whether or not the tool exists.
func (c *call) authorize(arguments []byte) *refusal {
	const noSuchTool = "no such tool is within the caller's authority"
	if err := c.readArguments(arguments); fault.Reason(err) == fault.ReasonTooLarge {
		return &refusal{cause: causeNotAdmitted, reason: err.Error(), err: err}
	} else if err != nil {
		return ambiguous("%v", err)
	}
	switch d := c.decide(); {
	case d.Rule == access.RuleRevoked:
		return denied(causeRevoked, "the caller's permission for the tool has been revoked", d)
	case d.Rule == access.RuleWhere:
		refused := denied(causeNotAdmitted, "no tool rule allows these arguments", d)
		refused.under = c.grantRules(d.Grant)
		return refused
	case !d.Allowed():
		return denied(causeNotAdmitted, noSuchTool, d)
	case c.entry == nil || c.entry.state != statePinned:
		return &refusal{cause: causeNotAdmitted, reason: noSuchTool, err: fault.ErrNotFound}
	}
	return c.checkCase()
}

func (c *call) decide() access.Decision {
	return access.Decide(c.grant, "CallTool", access.Call{Tool: c.Tool, Args: c.Args})
}

// bind gives a context that ends once the call would be refused. Conditions are evaluated again only after a narrowing.
func (c *call) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	g, narrowings := c.grant, c.grant.Narrowings()
	return g.BindWhile(ctx, func() bool {
		return g.Retains(g.ToolPermissions(c.Tool)...) && (g.Narrowings() == narrowings || c.decide().Allowed())
	})
}

// readArguments sets the one form of the arguments that is checked, recorded and sent.
func (c *call) readArguments(raw []byte) (err error) {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	if c.Arguments, err = codec.Canonical(raw); err != nil {
		return err
	}
	if c.Arguments[0] != '{' {
		return errors.New("the arguments are not a JSON object")
	}
	if err := codec.Unambiguous(c.Arguments); err != nil {
		return err
	}
	c.Args, err = expr.Decode(c.Arguments)
	return err
}

// checkCase refuses `Path` for `path`. To a condition they differ, and to a server that ignores case they do not.
func (c *call) checkCase() *refusal {
	var keys map[string]jsontext.Value
	_ = json.Unmarshal(c.Arguments, &keys) // readArguments has checked them
	parameters := c.entry.tool.Parameters
	for key := range keys {
		i := slices.IndexFunc(parameters, func(parameter string) bool { return strings.EqualFold(parameter, key) })
		if i >= 0 && !slices.Contains(parameters, key) {
			return ambiguous("the key %s differs only in case from the parameter %s", hint.Quote(key), hint.Quote(parameters[i]))
		}
	}
	return nil
}
