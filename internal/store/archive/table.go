package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"slices"
)

const (
	rowBytes = 8 + 8 + sha256.Size
	// A pack ends with its bounds, where its frames end, how many they are, and the table's SHA-256.
	footerBytes = 16 + 8 + 4 + sha256.Size
	// tableGuess is enough for most tables to take one read.
	tableGuess = 8 << 10
)

// table finds a pack's frames.
type table struct {
	bounds
	frames []frame
	// end is the offset after the last frame.
	end uint64
}

type frame struct {
	first, offset uint64
	sum           [sha256.Size]byte
}

func (t *table) add(first uint64, packed []byte) [sha256.Size]byte {
	sum := sha256.Sum256(packed)
	t.note(first, sum, len(packed))
	return sum
}

func (t *table) note(first uint64, sum [sha256.Size]byte, length int) {
	t.frames = append(t.frames, frame{first, t.end, sum})
	t.end += frameHeaderBytes + uint64(length)
}

func trailerBytes(frames int) int64 { return 4 + int64(frames)*rowBytes + footerBytes }

// trailer is all that follows the frames. It begins as a frame of no length would.
func (t *table) trailer() []byte {
	out := make([]byte, 4, trailerBytes(len(t.frames)))
	for _, f := range t.frames {
		out = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out, f.first), f.offset), f.sum[:]...)
	}
	out = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(t.append(out), t.end), uint32(len(t.frames)))
	sum := sha256.Sum256(out)
	return append(out, sum[:]...)
}

// digest vouches for the whole pack.
func (t *table) digest() []byte {
	trailer := t.trailer()
	return trailer[len(trailer)-sha256.Size:]
}

func boundsIn(trailer []byte) bounds {
	footer := trailer[len(trailer)-footerBytes:]
	return bounds{binary.BigEndian.Uint64(footer), binary.BigEndian.Uint64(footer[8:])}
}

// find gives the first frame that may hold a key. Equal keys may run on through later frames.
func (t *table) find(key uint64) int {
	i, _ := slices.BinarySearchFunc(t.frames, key, func(f frame, key uint64) int { return cmp.Compare(f.first, key) })
	return max(i-1, 0)
}

func (a *Archive) readTable(ctx context.Context, key string) (*table, error) {
	attributes, err := a.bucket.Attributes(ctx, key)
	if err != nil {
		return nil, failed(key, err)
	}
	size := attributes.Size
	if size < trailerBytes(0) {
		return nil, damaged(key, "is cut short")
	}
	data, err := a.readRange(ctx, key, max(0, size-tableGuess), min(size, tableGuess))
	if err != nil {
		return nil, err
	}
	footer := data[len(data)-footerBytes:]
	t := &table{bounds: boundsIn(data), end: binary.BigEndian.Uint64(footer[16:])}
	length := trailerBytes(int(binary.BigEndian.Uint32(footer[24:])))
	if length > size || t.end != uint64(size-length) {
		return nil, damaged(key, "has a table of the wrong length")
	}
	if length > int64(len(data)) {
		if data, err = a.readRange(ctx, key, size-length, length); err != nil {
			return nil, err
		}
	}
	data = data[int64(len(data))-length:]
	for row := range slices.Chunk(data[4:length-footerBytes], rowBytes) {
		t.frames = append(t.frames, frame{binary.BigEndian.Uint64(row), binary.BigEndian.Uint64(row[8:]), [sha256.Size]byte(row[16:])})
	}
	if !bytes.Equal(t.trailer(), data) {
		return nil, damaged(key, "has a table that fails its checksum")
	}
	return t, nil
}

// cachedTable is readTable, checked once and then remembered.
func (a *Archive) cachedTable(ctx context.Context, key string, check func(*table) error) (*table, error) {
	if t, ok := a.tables.Get(key); ok {
		return t, nil
	}
	t, err := a.readTable(ctx, key)
	if err == nil {
		err = check(t)
	}
	if err != nil {
		return nil, err
	}
	a.tables.Add(key, t)
	return t, nil
}

func (a *Archive) readFrame(ctx context.Context, key string, t *table, i int, wanted bounds) ([]Message, error) {
	from, to := t.frames[i].offset+frameHeaderBytes, t.end
	if i+1 < len(t.frames) {
		to = t.frames[i+1].offset
	}
	if to <= from || to-from > mostFrameBytes {
		return nil, damaged(key, "has a frame of the wrong length")
	}
	packed, err := a.readRange(ctx, key, int64(from), int64(to-from))
	if err != nil {
		a.tables.Remove(key) // the pack may have been rewritten
		return nil, err
	}
	messages, err := decodeFrame(key, t.frames[i].sum, packed, wanted)
	if err != nil {
		a.tables.Remove(key)
	}
	return messages, err
}

func (a *Archive) readRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	r, err := a.bucket.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, failed(key, err)
	}
	defer r.Close()
	if r.Size() < offset+length {
		return nil, damaged(key, "is cut short")
	}
	data := make([]byte, length)
	_, err = io.ReadFull(r, data)
	return data, failed(key, err)
}
