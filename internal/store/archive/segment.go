package archive

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A segment is one span of the ledger, as two packs: the commits' bodies, which never change, and their inline payloads, which erasure rewrites.
const (
	segmentsPrefix        = "ledger/"
	commitsExt, inlineExt = ".commits", ".inline"
)

// segmentOf gives the bounds of the span that has a sequence.
func (a *Archive) segmentOf(sequence uint64) bounds {
	before := (sequence - 1) / a.span * a.span
	return bounds{before + 1, before + a.span}
}

// key names a segment's pack. Each folder has about a thousand segments.
func (b bounds) key(ext string) string {
	return numbered(fmt.Sprintf("%s%010d/", segmentsPrefix, b.First/1e6), b.First) + ext
}

// split parts a ledgerv1.Record into one with only the body, and one with the rest. Joined, they are that record again.
func split(record []byte) (body, inline []byte) {
	if number, _, n := protowire.ConsumeField(record); number == 1 && n > 0 {
		return record[:n:n], record[n:]
	}
	return record, nil
}

func bodiesOf(messages Messages) Messages {
	return sequenceOf(func(send func(Message) error) error {
		return each(messages, func(m Message) error {
			m.Data, _ = split(m.Data)
			return send(m)
		})
	})
}

func inlineOf(messages Messages) Messages {
	return sequenceOf(func(send func(Message) error) error {
		return each(messages, func(m Message) error {
			if _, inline := split(m.Data); len(inline) > 0 {
				return send(Message{Sequence: m.Sequence, Data: inline})
			}
			return nil
		})
	})
}

// errUnsealed means that a span's segment has not been written, or is lost.
var errUnsealed = errors.New("the span has no segment")

// segment gives a segment's messages, with their inline payloads.
func (a *Archive) segment(ctx context.Context, b bounds) Messages {
	return sequenceOf(func(send func(Message) error) error {
		next, stop := iter.Pull2(a.pack(ctx, b.key(inlineExt), b))
		defer stop()
		var inline Message
		more, began := true, false
		reach := func(sequence uint64) (err error) {
			for began = true; more && err == nil && inline.Sequence < sequence; {
				inline, err, more = next()
			}
			return err
		}
		err := each(a.pack(ctx, b.key(commitsExt), b), func(m Message) error {
			if m.Sequence < b.First || m.Sequence > b.Last {
				return damaged(b.key(commitsExt), "holds message %d, which belongs elsewhere", m.Sequence)
			}
			if err := reach(m.Sequence); err != nil {
				return err
			}
			if inline.Sequence == m.Sequence {
				m.Data = slices.Concat(m.Data, inline.Data)
			}
			return send(m)
		})
		switch {
		case !began && errors.Is(err, errMissing):
			return errUnsealed
		case err != nil:
			return err
		}
		return reach(b.Last + 1)
	})
}

// seal joins a whole span's tails into its segment, unless another writer has, and reads that back.
func (a *Archive) seal(ctx context.Context, b bounds, tails []uint64) error {
	readBack := func() error { return each(a.segment(ctx, b), func(Message) error { return nil }) }
	if err := readBack(); !errors.Is(err, errUnsealed) {
		return err
	}
	var held []Message // spares reading the tails twice, unless they are large
	size, source := 0, a.tailMessages(ctx, tails, b.First-1, b.Last)
	holding := sequenceOf(func(send func(Message) error) error {
		return each(source, func(m Message) error {
			if size += len(m.Data); size <= mostFrameBytes {
				held = append(held, m)
			}
			return send(m)
		})
	})
	// The commits go last, since they are what says that the segment is there.
	err := a.putPack(ctx, b.key(inlineExt), create, b, inlineOf(holding))
	if err == nil && size <= mostFrameBytes {
		source = listed(held)
	}
	if err = ignore(err, errExists); err == nil {
		err = ignore(a.putPack(ctx, b.key(commitsExt), create, b, bodiesOf(source)), errExists)
	}
	if sealed := readBack(); !errors.Is(sealed, errUnsealed) || err == nil { // another writer may have sealed it, and removed the tails
		return sealed
	}
	return err
}
