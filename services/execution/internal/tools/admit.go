package tools

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/codec"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/grant"
	"github.com/remit/remit/internal/hint"
	"github.com/remit/remit/internal/scope"
)

// The causes of a refusal. They are public, and stored.
const (
	causeNotAdmitted = "not_admitted"
	causeAmbiguous   = "ambiguous"
	causeRevoked     = "revoked"
)

// channelsOf gives the channels that a call passes through.
func channelsOf(caller *grant.Grant, tool string) []string {
	if caller.Envelope != nil {
		return []string{grant.ToolChannel(tool), grant.ToolAccess}
	}
	return []string{grant.ToolChannel(tool)}
}

// readArguments sets the one form of the arguments that is checked, recorded and forwarded.
func (c *Call) readArguments(raw []byte) (err error) {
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

// objection gives the cause and reason for refusing a call, or nothing. The
// caller may read them in its run's events, so they too hide whether a tool exists.
func objection(call *Call, e *entry) (cause, reason string) {
	caller := call.Caller
	switch {
	case e == nil || e.state != statePinned || !caller.HoldsTool(call.Tool) || caller.Envelope == nil && !caller.May(scope.Call):
		return causeNotAdmitted, "no such tool is within the caller's authority"
	case !caller.Open(channelsOf(caller, call.Tool)...):
		return causeRevoked, "the caller's channel to the tool has been closed"
	case !caller.AdmitsCall(call.Tool, call.Args):
		return causeNotAdmitted, "no tool rule admits these arguments"
	}
	// To a condition, `Path` is not `path`. To a server that ignores case, it is.
	for key := range argumentNames(call.Arguments) {
		i := slices.IndexFunc(e.tool.Parameters, func(parameter string) bool { return strings.EqualFold(parameter, key) })
		if i >= 0 && !slices.Contains(e.tool.Parameters, key) {
			return causeAmbiguous, fmt.Sprintf("the key %s differs only in case from the parameter %s", hint.Quote(key), hint.Quote(e.tool.Parameters[i]))
		}
	}
	return "", ""
}

func argumentNames(arguments []byte) (names map[string]jsontext.Value) {
	_ = json.Unmarshal(arguments, &names) // readArguments has checked them
	return names
}
