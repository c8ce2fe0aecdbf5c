// Package fault makes the errors that callers see. Each is a google.rpc.Status
// with a stable reason, and crosses the mesh and every transport unchanged.
// Any other error is reported as internal, with its text withheld.
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"
)

// The reasons that are not particular to one conflict.
const (
	ReasonInvalid         = "INVALID_ARGUMENT"
	ReasonUnauthenticated = "UNAUTHENTICATED"
	ReasonNotFound        = "NOT_FOUND"
	ReasonTooLarge        = "TOO_LARGE"
	ReasonRateLimited     = "RATE_LIMITED"
	ReasonUnavailable     = "UNAVAILABLE"
	ReasonOutcomeUnknown  = "OUTCOME_UNKNOWN"
	ReasonCancelled       = "CANCELLED"
	ReasonInternal        = "INTERNAL"
	ReasonArchiveAway     = "ARCHIVE_UNAVAILABLE"
	ReasonDataLoss        = "DATA_LOSS"
)

var (
	// ErrNotFound answers for anything missing or forbidden. It takes no detail,
	// so the two cannot be told apart.
	ErrNotFound = New(codes.NotFound, ReasonNotFound, "not found, or not within this token's authority")
	// ErrUnauthenticated answers for any token that does not resolve.
	ErrUnauthenticated = New(codes.Unauthenticated, ReasonUnauthenticated, "the token is missing, malformed, expired or revoked")
	// ErrBiddingClosed refuses a bid, or any other word on a posting that has closed. No later commit could change that.
	ErrBiddingClosed = Conflict("BIDDING_CLOSED", "the task is no longer open for bids")
	// ErrArchiveAway answers a request that depends on what a trim has moved to the archive. The request has done nothing.
	ErrArchiveAway = New(codes.Unavailable, ReasonArchiveAway, "the answer depends on the ledger's archive, which cannot be read just now; try again")

	errCancelled = New(codes.Canceled, ReasonCancelled, "the request was cancelled")
	errLate      = Unavailable("the gateway did not answer in time; try again")
	errInternal  = New(codes.Internal, ReasonInternal, "internal error; see the gateway's log")
)

// Error is an error fit to show to a caller.
type Error struct {
	status *status.Status
	reason string
}

func (e *Error) Error() string { return e.status.Message() }

// GRPCStatus makes it a status to the grpc packages.
func (e *Error) GRPCStatus() *status.Status { return e.status }

// Is matches errors with the same reason, wherever they were made.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && e.reason == other.reason
}

// New makes an error with a stable reason.
func New(code codes.Code, reason, message string, details ...protoadapt.MessageV1) error {
	return withInfo(code, message, &errdetails.ErrorInfo{Reason: reason}, details...)
}

func withInfo(code codes.Code, message string, info *errdetails.ErrorInfo, details ...protoadapt.MessageV1) error {
	plain := status.New(code, strings.ToValidUTF8(message, "\uFFFD"))
	info.Domain = "remit"
	detailed, err := plain.WithDetails(append([]protoadapt.MessageV1{info}, details...)...)
	if err != nil {
		return FromStatus(plain)
	}
	return &Error{detailed, info.Reason}
}

// FromStatus restores an error that has crossed a wire.
func FromStatus(s *status.Status) error { return &Error{s, infoOf(s).GetReason()} }

// Violation is one thing wrong with a request.
type Violation struct{ Field, Problem string }

// Invalid refuses a request, naming the field at fault.
func Invalid(field, format string, args ...any) error {
	return Violations(Violation{field, fmt.Sprintf(format, args...)})
}

// Violations refuses a request for several reasons at once.
func Violations(all ...Violation) error {
	detail := &errdetails.BadRequest{}
	lines := make([]string, len(all))
	for i, v := range all {
		lines[i] = strings.TrimPrefix(v.Field+": "+v.Problem, ": ")
		detail.FieldViolations = append(detail.FieldViolations,
			&errdetails.BadRequest_FieldViolation{Field: v.Field, Description: v.Problem})
	}
	return New(codes.InvalidArgument, ReasonInvalid, strings.Join(lines, "; "), detail)
}

// Conflict refuses a request that the present state does not allow.
func Conflict(reason, format string, args ...any) error {
	return New(codes.Aborted, reason, fmt.Sprintf(format, args...))
}

// TooLarge refuses input past a limit, which the message should name.
func TooLarge(format string, args ...any) error {
	return New(codes.OutOfRange, ReasonTooLarge, fmt.Sprintf(format, args...))
}

// RateLimited tells the caller when to come back.
func RateLimited(after time.Duration, message string) error {
	return New(codes.ResourceExhausted, ReasonRateLimited, message, &errdetails.RetryInfo{RetryDelay: durationpb.New(after)})
}

// Unavailable says that the same request may succeed later.
func Unavailable(format string, args ...any) error {
	return New(codes.Unavailable, ReasonUnavailable, fmt.Sprintf(format, args...))
}

// DataLoss says that something which was stored is damaged or missing. Only an operator can bring it back.
func DataLoss(format string, args ...any) error {
	return New(codes.DataLoss, ReasonDataLoss, fmt.Sprintf(format, args...))
}

// IsUnavailable reports whether an error invites another try.
func IsUnavailable(err error) bool { return Code(err) == codes.Unavailable }

// Shown gives err as a caller may see it.
func Shown(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, context.Canceled):
		return Shown(errCancelled)
	case errors.Is(err, context.DeadlineExceeded):
		return Shown(errLate)
	default:
		return Shown(errInternal)
	}
}

// Status gives what a caller may be told of err.
func Status(err error) *status.Status { return Shown(err).status }

// Code gives the code that a caller would see for err.
func Code(err error) codes.Code {
	if err == nil {
		return codes.OK
	}
	return Status(err).Code()
}

// Reason gives the stable reason that a caller would see for err.
func Reason(err error) string {
	if err == nil {
		return ""
	}
	return Shown(err).reason
}

func infoOf(s *status.Status) *errdetails.ErrorInfo {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info
		}
	}
	return nil
}

// ViolationsOf lists what a caller would be told is wrong. An error that names
// no field is one violation.
func ViolationsOf(err error) []Violation {
	if err == nil {
		return nil
	}
	var all []Violation
	for _, detail := range Status(err).Details() {
		if bad, ok := detail.(*errdetails.BadRequest); ok {
			for _, v := range bad.GetFieldViolations() {
				all = append(all, Violation{v.GetField(), v.GetDescription()})
			}
		}
	}
	if all == nil {
		return []Violation{{Problem: Status(err).Message()}}
	}
	return all
}
