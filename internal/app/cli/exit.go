package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/platform/login"
	"github.com/remit/remit/pkg/client"
)

// The exit codes. docs/cli.md lists them, and scripts rely on them.
const (
	exitFailed       = 1
	exitInvalid      = 2
	exitUnauthorized = 3
	exitNotFound     = 4
	exitConflict     = 5
	exitUnavailable  = 6
	exitRunFailed    = 7
	exitHeld         = 8
	exitForbidden    = 9
	exitExposed      = 10
	exitDamaged      = 11
	exitInterrupted  = 130
)

// failure is an error with its exit code, and what to do next.
type failure struct {
	error
	code int
	next string
}

func (f *failure) Unwrap() error { return f.error }

// invalid refuses a command's arguments or files.
func invalid(format string, args ...any) error {
	return &failure{error: fmt.Errorf(format, args...), code: exitInvalid}
}

// withNextStep adds advice on what to do next, if err has the given code.
func withNextStep(err error, code codes.Code, next string) error {
	if status.Code(err) != code {
		return err
	}
	f := classify(err)
	f.next = next
	return f
}

// ifNotFound adds advice to the error for anything missing or forbidden.
func ifNotFound(err error, next string) error { return withNextStep(err, codes.NotFound, next) }

// classifyErrors turns every error from a command's RunE into a failure. Any other error is a usage error from cobra.
func classifyErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return classify(err)
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		classifyErrors(sub)
	}
}

func classify(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{error: err, code: exitFailed}
	switch status.Code(err) {
	case codes.InvalidArgument, codes.OutOfRange:
		f.code = exitInvalid
	case codes.Unauthenticated:
		f.code, f.next = exitUnauthorized, "check REMIT_TOKEN or `remit context list`, or use `remit login`; an admin replaces a lost token with `remit entity rotate`"
	case codes.NotFound, codes.PermissionDenied:
		f.code, f.next = exitNotFound, "check the name; `remit whoami` shows what this token may do"
	case codes.Aborted, codes.AlreadyExists: // not FailedPrecondition, which is how a tool or its server refuses
		f.code = exitConflict
	case codes.Unavailable, codes.ResourceExhausted, codes.DeadlineExceeded:
		f.code, f.next = exitUnavailable, "try again"
		if client.Reason(err) == "" {
			f.next = "check REMIT_URL or `remit context list`, or start a gateway with `remit dev`"
		}
		if key := client.Metadata(err)[fault.KeyIdempotencyKey]; key != "" {
			f.next = "the run may have started; repeat the command with --idempotency-key " + shellWord(key)
		}
	default:
	}
	switch client.Reason(err) {
	case login.ReasonRefused:
		f.next = "sign in with `remit login`"
	case fault.ReasonConnectionRequired: // its message says what to do
		f.next = ""
	case fault.ReasonApprovalPending:
		f.code, f.next = exitHeld, fmt.Sprintf("an approver runs `remit approve %s`; repeat this command, with --wait", client.Metadata(err)[fault.KeyApprovalID])
	case fault.ReasonDenied, fault.ReasonBudgetSpent, fault.ReasonRejected, fault.ReasonApprovalExpired:
		f.code, f.next = exitForbidden, ""
	}
	return f
}

// report prints an error, on standard error, and gives the exit code.
func (a *app) report(ctx context.Context, cmd *cobra.Command, err error) int {
	f, ok := errors.AsType[*failure](err)
	switch {
	case !ok:
		f = &failure{err, exitInvalid, fmt.Sprintf("see `%s --help`", cmd.CommandPath())}
	case ctx.Err() != nil && f.code != exitInterrupted:
		f = &failure{error: errors.New("interrupted"), code: exitInterrupted}
	}
	message := client.Message(f.error)
	if a.json {
		_ = writeJSON(a.errOut, map[string]any{"error": struct {
			Message string `json:"message"`
			Reason  string `json:"reason,omitempty"`
			Next    string `json:"next,omitempty"`
		}{message, client.Reason(err), f.next}})
		return f.code
	}
	fmt.Fprintln(a.errOut, "remit:", strings.TrimSpace(message))
	if f.next != "" {
		fmt.Fprintln(a.errOut, "  next:", f.next)
	}
	return f.code
}
