package web

import (
	"bytes"
	"io"
	"net/http"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/edge/internal/admission"
)

// ReadBody reads a body of at most maxBytes. It refuses, without reading, one that declares more than that or
// more than can be reserved. admitted may be nil if the limit is small.
func ReadBody(r *http.Request, maxBytes int, tooLarge error, admitted *admission.Request) ([]byte, error) {
	if r.ContentLength > int64(maxBytes) {
		return nil, tooLarge
	}
	var body bytes.Buffer
	// A body of unknown length reserves more each time that it has filled its room.
	for room := min(max(int(r.ContentLength), admission.SmallBytes), maxBytes); ; room = min(2*room, maxBytes) {
		if admitted != nil {
			if err := admitted.Reserve(room); err != nil {
				return nil, err
			}
		}
		body.Grow(max(int(r.ContentLength), 0) + bytes.MinRead) // or it would be copied each time that it doubles
		switch _, err := body.ReadFrom(io.LimitReader(r.Body, int64(room-body.Len())+1)); {
		case err != nil:
			return nil, fault.Invalid("", "the body was cut short, or sent too slowly")
		case body.Len() <= room:
			return body.Bytes(), nil
		case room == maxBytes:
			return nil, tooLarge
		}
	}
}
