package channels

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/remit/remit/internal/fault"
)

// cursor is a message's place in its channel. It holds no ledger sequence, which would let a reader count other teams' commits.
type cursor struct {
	commit uint64
	event  uint32
}

func (c cursor) after(other cursor) bool {
	return c.commit > other.commit || c.commit == other.commit && c.event > other.event
}

func (c cursor) encode(at address) string {
	b := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, c.commit), c.event)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(append([]byte(at.namespace+"."+at.topic), b...))))
}

func parseCursor(at address, text string) (cursor, error) {
	if text == "" {
		return cursor{}, nil
	}
	if b, _ := base64.RawURLEncoding.DecodeString(text); len(b) == 16 {
		if c := (cursor{binary.BigEndian.Uint64(b), binary.BigEndian.Uint32(b[8:])}); c.encode(at) == text {
			return c, nil
		}
	}
	return cursor{}, fault.Invalid("cursor", "is not one that this channel's stream gave")
}
