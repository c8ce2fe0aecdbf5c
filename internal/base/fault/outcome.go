package fault

import (
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
)

// The keys of an error's metadata. They are public.
const (
	KeyRunID          = "run_id"
	KeyIdempotencyKey = "idempotency_key"
	KeyRetryID        = "retry_id"
)

// OutcomeUnknown says that a tool may have acted. Unlike Unavailable, it does not invite another try.
func OutcomeUnknown(format string, args ...any) error {
	return New(codes.Unknown, ReasonOutcomeUnknown, fmt.Sprintf(format, args...))
}

// MayHaveStarted names the run in an Unavailable that cut a submission short. It passes any other error through.
func MayHaveStarted(err error, runID, key string) error {
	if !IsUnavailable(err) || MayHaveActed(err) || Reason(err) == ReasonArchiveAway {
		return err
	}
	cause, _, _ := strings.Cut(Status(err).Message(), ";") // without its advice to try again
	message := fmt.Sprintf("%s; the run %s may have started: read it, or repeat the request with its idempotency key", cause, runID)
	return withInfo(codes.Unavailable, message, &errdetails.ErrorInfo{
		Reason: ReasonUnavailable, Metadata: map[string]string{KeyRunID: runID, KeyIdempotencyKey: key},
	})
}

// AlreadyRetried refuses a second retry of a run, and names the first.
func AlreadyRetried(retryID string) error {
	message := fmt.Sprintf("the run has already been retried, as %s; if that has failed too, retry it instead", retryID)
	return withInfo(codes.Aborted, message, &errdetails.ErrorInfo{Reason: "ALREADY_RETRIED", Metadata: map[string]string{KeyRetryID: retryID}})
}

// MayHaveActed reports whether an error warns that its request may have taken effect. No other error may replace it.
func MayHaveActed(err error) bool {
	return Reason(err) == ReasonOutcomeUnknown || err != nil && infoOf(Status(err)).GetMetadata()[KeyRunID] != ""
}
