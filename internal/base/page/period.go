package page

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/fault"
)

// Period is a list's filter by time. Either end may be nil.
type Period struct{ Since, Until *timestamppb.Timestamp }

// NewPeriod checks a request's since and until.
func NewPeriod(since, until *timestamppb.Timestamp) (Period, error) {
	switch {
	case since != nil && !since.IsValid():
		return Period{}, fault.Invalid("since", "is not a time")
	case until != nil && !until.IsValid():
		return Period{}, fault.Invalid("until", "is not a time")
	case since != nil && until != nil && !since.AsTime().Before(until.AsTime()):
		return Period{}, fault.Invalid("until", "must be after since")
	}
	return Period{since, until}, nil
}

// Has reports whether a time is at or after the start, and before the end.
func (p Period) Has(at time.Time) bool {
	return (p.Since == nil || !at.Before(p.Since.AsTime())) && (p.Until == nil || at.Before(p.Until.AsTime()))
}

// Overlaps reports whether it has any time from one to another.
func (p Period) Overlaps(earliest, latest time.Time) bool {
	return Period{Since: p.Since}.Has(latest) && Period{Until: p.Until}.Has(earliest)
}
