package archive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"
)

// A pack is messages in order, in compressed frames that each have a checksum, and then a table of the frames.
// It can be written and read as a stream, or a frame at a time.
const (
	magic = "REMITAR1"
	// frameBytes is where a frame is closed, before compression. No frame is larger than mostFrameBytes.
	frameBytes, mostFrameBytes = 64 << 10, 16 << 20
	// A frame begins with its length and its SHA-256.
	frameHeaderBytes = 4 + sha256.Size
)

// These fail only for bad options.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(mostFrameBytes))
)

// bounds are the sequences that a pack covers.
type bounds struct{ First, Last uint64 }

func (b bounds) append(to []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to, b.First), b.Last)
}

func (a *Archive) putPack(ctx context.Context, key string, how mode, covers bounds, messages Messages) error {
	return a.put(ctx, key, how, func(w io.Writer) error {
		t := &table{bounds: covers, end: uint64(len(magic))}
		out, plain, first := []byte(magic), []byte(nil), uint64(0)
		flush := func() error {
			if len(plain) > 0 {
				packed := compressor.EncodeAll(plain, nil)
				sum := t.add(first, packed)
				out = append(append(binary.BigEndian.AppendUint32(out, uint32(len(packed))), sum[:]...), packed...)
			}
			_, err := w.Write(out)
			out, plain = out[:0], plain[:0]
			return unstored(key, err)
		}
		err := each(messages, func(m Message) error {
			if len(plain) == 0 {
				first = m.Sequence
			}
			plain = protowire.AppendVarint(plain, m.Sequence)
			plain = protowire.AppendBytes(protowire.AppendString(protowire.AppendString(plain, m.Subject), m.Traceparent), m.Data)
			if len(plain) < frameBytes {
				return nil
			}
			return flush()
		})
		if err == nil {
			err = flush()
		}
		if err != nil {
			return err
		}
		out = t.trailer()
		return flush()
	})
}

// readPack sends a pack's messages from one request, and then gives its table, which vouches that none is missing.
func (a *Archive) readPack(ctx context.Context, key string, send func(Message) error) (*table, error) {
	object, err := a.bucket.NewReader(ctx, key, nil)
	if err != nil {
		return nil, failed(key, err)
	}
	defer object.Close()
	r, left := bufio.NewReaderSize(object, int(min(object.Size(), frameBytes))), object.Size()
	next := func(n int64) ([]byte, error) {
		if left -= n; left < 0 {
			return nil, damaged(key, "is cut short")
		}
		data := make([]byte, n)
		_, err := io.ReadFull(r, data)
		return data, failed(key, err)
	}
	if start, err := next(int64(len(magic))); err != nil {
		return nil, err
	} else if string(start) != magic {
		return nil, damaged(key, "does not begin as an archive's object does, or a later release wrote it")
	}
	for seen := (&table{end: uint64(len(magic))}); ; {
		header, err := next(4)
		if err != nil {
			return nil, err
		}
		length := int64(binary.BigEndian.Uint32(header))
		if length > mostFrameBytes || length == 0 && left != trailerBytes(len(seen.frames))-4 {
			return nil, damaged(key, "has a frame or a table of the wrong length")
		}
		if length == 0 {
			rest, err := next(left)
			if err != nil {
				return nil, err
			}
			seen.bounds = boundsIn(rest)
			if !bytes.Equal(seen.trailer()[4:], rest) {
				return nil, damaged(key, "does not match its table")
			}
			return seen, nil
		}
		frame, err := next(sha256.Size + length)
		if err != nil {
			return nil, err
		}
		sum, packed := [sha256.Size]byte(frame), frame[sha256.Size:]
		messages, err := decodeFrame(key, sum, packed, everything)
		if err != nil {
			return nil, err
		}
		seen.note(messages[0].Sequence, sum, len(packed))
		if err := each(listed(messages), send); err != nil {
			return nil, err
		}
	}
}

// pack is readPack for one that must cover these bounds.
func (a *Archive) pack(ctx context.Context, key string, covers bounds) Messages {
	return sequenceOf(func(send func(Message) error) error {
		t, err := a.readPack(ctx, key, send)
		if err == nil && t.bounds != covers {
			return misplaced(key, t)
		}
		return err
	})
}

func misplaced(key string, t *table) error {
	return damaged(key, "holds messages %d to %d, which belong elsewhere", t.First, t.Last)
}

// everything selects all of a frame.
var everything = bounds{0, math.MaxUint64}

// decodeFrame gives the messages whose sequences are wanted. A frame has at least one.
func decodeFrame(key string, sum [sha256.Size]byte, packed []byte, wanted bounds) (messages []Message, _ error) {
	if sha256.Sum256(packed) != sum {
		return nil, damaged(key, "has a frame that fails its checksum")
	}
	plain, err := decompressor.DecodeAll(packed, nil)
	whole := err == nil && len(plain) > 0
	skip := func(n int) {
		whole = whole && n >= 0
		plain = plain[max(n, 0):]
	}
	field := func() []byte {
		value, n := protowire.ConsumeBytes(plain)
		skip(n)
		return value[:len(value):len(value)]
	}
	for whole && len(plain) > 0 {
		sequence, n := protowire.ConsumeVarint(plain)
		skip(n)
		if subject, traceparent, data := field(), field(), field(); wanted.First <= sequence && sequence <= wanted.Last {
			messages = append(messages, Message{sequence, string(subject), string(traceparent), data})
		}
	}
	if !whole {
		return nil, damaged(key, "has a frame that cannot be read")
	}
	return messages, nil
}
