package natsd

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"iter"

	"github.com/minio/highwayhash"
)

// A block is a file of records: length (4 bytes), sequence (8), time (8), the subject's length (2), the subject,
// any headers after their length (4), the data, and a checksum (8) of all but the three lengths.
const (
	headBytes, sumBytes = 22, 8
	hasHeaders          = 1 << 31 // in the length
	erased, tombstone   = 1 << 63, 1 << 62
)

var le = binary.LittleEndian

// Record is a message in a block. Its bytes are valid only until the next is read.
type Record struct {
	Sequence      uint64
	Subject, Data []byte
}

// span is a part of a block: one whole record, or all the damaged bytes up to the next.
type span struct {
	Record
	bytes []byte
	whole bool
}

// checksum gives the hash that NATS uses for the file with this key.
func checksum(key string) hash.Hash64 {
	sum := sha256.Sum256([]byte(key))
	h, _ := highwayhash.New64(sum[:]) // fails only for a key of another length
	return h
}

// spans goes on past damage, where NATS would cut the file.
func spans(block []byte, sum hash.Hash64) iter.Seq[span] {
	return func(yield func(span) bool) {
		for len(block) > 0 {
			s := parse(block, length(block), sum)
			if !s.whole {
				s = span{bytes: block[:nextWhole(block, sum)]}
			}
			if block = block[len(s.bytes):]; !yield(s) {
				return
			}
		}
	}
}

func length(b []byte) int {
	if len(b) < headBytes {
		return 0
	}
	return int(le.Uint32(b) &^ hasHeaders)
}

// parse reads the first n bytes as a record.
func parse(b []byte, n int, sum hash.Hash64) span {
	if n < headBytes+sumBytes || n > len(b) {
		return span{}
	}
	subjectEnd, end := headBytes+int(le.Uint16(b[20:])), n-sumBytes
	hashed, data := subjectEnd, subjectEnd
	if le.Uint32(b)&hasHeaders != 0 {
		if hashed += 4; hashed > end {
			return span{}
		}
		if data = hashed + int(le.Uint32(b[subjectEnd:])); data < hashed || data > end || !bytes.HasSuffix(b[hashed:data], []byte("\r\n\r\n")) {
			return span{}
		}
	} else if data > end {
		return span{}
	}
	sum.Reset()
	sum.Write(b[4:20])
	sum.Write(b[headBytes:subjectEnd])
	sum.Write(b[hashed:end])
	// The subject's length is not hashed either. A wrong one is found by what the subject then fails to match.
	return span{Record{le.Uint64(b[4:]), b[headBytes:subjectEnd], b[data:end]}, b[:n], sum.Sum64() == le.Uint64(b[end:])}
}

// nextWhole gives where the next whole record begins, or the end.
func nextWhole(b []byte, sum hash.Hash64) int {
	const sequenceBits = 48 // which spares hashing nearly all that is no record
	for at := 1; at+headBytes < len(b); at++ {
		if sequence := le.Uint64(b[at+4:]) &^ (erased | tombstone); sequence>>sequenceBits == 0 && parse(b[at:], length(b[at:]), sum).whole {
			return at
		}
	}
	return len(b)
}

// unfinished reports whether a block's last, damaged bytes are what a crash leaves of a write: the start
// of a record, or one that ends in zeros. A whole record with a wrong length is not that.
func unfinished(b []byte, sum hash.Hash64) bool {
	return len(b) < headBytes+sumBytes || le.Uint64(b[len(b)-sumBytes:]) == 0 || length(b) > len(b) && !parse(b, len(b), sum).whole
}

// subjectIn gives what damaged bytes still say of their first record's subject.
func subjectIn(b []byte) string {
	if len(b) < headBytes {
		return ""
	}
	return string(b[headBytes:min(len(b), headBytes+int(le.Uint16(b[20:])))])
}
