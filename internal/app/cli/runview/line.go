// Package runview shows a run's events: as a line each, or folded into a tree of tasks.
package runview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/base/terminal"
	"github.com/remit/remit/pkg/remitv1"
)

// Line gives an event's time, type, task and details. It is safe for a terminal.
func Line(e *remitv1.Event) string {
	return strings.TrimRight(fmt.Sprintf("%s  %-20s  %-12s  %s",
		e.Time.AsTime().Local().Format(time.TimeOnly), terminal.Line(e.Type), terminal.Line(cmp.Or(e.Task, e.Flow)), terminal.Line(details(e))), " ")
}

func details(e *remitv1.Event) string {
	switch e.Type {
	case "RUN_STARTED":
		if e.RetryOf != "" {
			return e.RunId + " by " + e.Actor + ", as the retry of " + e.RetryOf
		}
		return e.RunId + " by " + e.Actor
	case "RUN_CANCELLED":
		return join(": ", "by "+e.Actor, e.Reason)
	case "TASK_POSTED":
		return join(", ", attempt(e.Attempt), labelled("needs ", e.RequiredCapabilities))
	case "BID_PLACED", "TASK_DELEGATED", "ARTIFACT_READ":
		return "by " + e.Actor
	case "TASK_ASSIGNED":
		return "to " + e.Agent
	case "ENVELOPE_ISSUED":
		return e.EnvelopeId + " with " + cmp.Or(strings.Join(e.Tools, ", "), "no tools")
	case "ENVELOPE_RETIRED", "AGENT_UNRESPONSIVE":
		return join(": ", e.EnvelopeId, e.Cause)
	case "PROGRESS_UPDATE":
		return e.Message
	case "TOOL_CALLED":
		return call(e)
	case "TOOL_RETURNED":
		return join(": ", e.Tool, e.Outcome, e.Reason)
	case "TOOL_REFUSED":
		return join(": ", call(e), join("; ", why(e), Allowance(e.RefusedBy)))
	case "MODEL_CALLED":
		return fmt.Sprintf("%s, %d tokens in and %d out", e.Usage.GetModel(), e.Usage.GetInputTokens(), e.Usage.GetOutputTokens())
	case "RESULT_SUBMITTED":
		return e.Digest
	case "VERIFICATION_PENDING":
		return awaited(e)
	case "VERIFICATION_PASSED", "VERIFICATION_FAILED":
		return join(": ", e.Policy+", by "+e.Actor, e.Reason)
	default:
		return why(e)
	}
}

func call(e *remitv1.Event) string {
	if e.ArgumentsMissing != "" {
		return e.Tool + " (arguments " + strings.ReplaceAll(e.ArgumentsMissing, "_", " ") + ")"
	}
	return join(" ", e.Tool, e.Arguments.GetText())
}

func why(e *remitv1.Event) string {
	return join(", ", cmp.Or(e.Reason, e.Cause, Kept(e.Kept)), labelled("cleared ", e.Cleared))
}

// Kept says where a retry has a task's work from, or gives "" for nil.
func Kept(kept *remitv1.Kept) string {
	if kept == nil {
		return ""
	}
	return join(", ", "kept from "+kept.RunId, labelled("verified by ", kept.VerifiedBy))
}

func awaited(e *remitv1.Event) string {
	switch {
	case len(e.Validators) == 0:
		return "waits for the " + e.Policy + " verdict"
	case e.Quorum > 1:
		return fmt.Sprintf("waits for %d of %s", e.Quorum, strings.Join(e.Validators, ", "))
	}
	return "waits for " + strings.Join(e.Validators, " or ")
}

func attempt(n uint32) string {
	if n < 2 {
		return ""
	}
	return fmt.Sprintf("attempt %d", n)
}

func labelled(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return label + strings.Join(names, ", ")
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
