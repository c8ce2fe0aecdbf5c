// Package page lets a reader go on from where it stopped: in a list with a page token, and in a stream with a cursor.
package page

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/remit/remit/internal/base/fault"
)

const (
	defaultSize = 100
	maxSize     = 1000
)

// Request is any list request.
type Request interface {
	GetPageSize() uint32
	GetPageToken() string
}

// Size gives how many items a request's page may hold.
func Size(request Request) int { return int(min(cmp.Or(request.GetPageSize(), defaultSize), maxSize)) }

// After gives the last key of the page before, or "".
func After(request Request) (string, error) {
	after, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil {
		return "", fault.Invalid("page_token", "is not one that this list gave")
	}
	return string(after), nil
}

// Cut sorts items by their unique keys, and gives the requested page and the next one's token.
func Cut[T any](request Request, items []T, key func(T) string) (page []T, next string, err error) {
	return CutWhile(request, items, key, func(T) bool { return true })
}

// CutWhile is Cut for items that may be large. The page ends before the first that does not fit, but is never empty for that.
func CutWhile[T any](request Request, items []T, key func(T) string, fits func(T) bool) (page []T, next string, err error) {
	after, err := After(request)
	if err != nil {
		return nil, "", err
	}
	items = slices.DeleteFunc(items, func(item T) bool { return after != "" && key(item) <= after })
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	size := Size(request)
	if i := slices.IndexFunc(items, func(item T) bool { return !fits(item) }); i >= 0 {
		size = min(size, max(i, 1))
	}
	if len(items) > size {
		return items[:size], base64.RawURLEncoding.EncodeToString([]byte(key(items[size-1]))), nil
	}
	return items, "", nil
}
