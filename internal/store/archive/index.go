package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// An index file is a pack whose messages have a subject's hash in place of a sequence, and some of its sequences as data.
const (
	indexPrefix = "index/"
	// sortAtOnce bounds the commits that are sorted in memory, at 16 bytes each.
	sortAtOnce = 1 << 19
	// growth is how many times larger a file is than all that follow it, at least.
	growth = 3
	// rowSequences bounds one message of an index file.
	rowSequences = 1024
)

// Trim names an index. It is nil before the first.
type Trim = *ledgerv1.LedgerTrimmed

type entry struct{ hash, sequence uint64 }

// topicOf leaves out "ledger.<namespace>.", since a run is often wanted by its id alone.
func topicOf(subject string) string {
	_, topic, _ := strings.Cut(strings.TrimPrefix(subject, "ledger."), ".")
	return topic
}

func hashOf(subject string) uint64 {
	sum := sha256.Sum256([]byte(topicOf(subject)))
	return binary.BigEndian.Uint64(sum[:])
}

// Index adds the commits after previous and through a sequence to the index by subject. It gives a trim with
// Through, Index and IndexDigest set. Previous must be recorded in the ledger, since what it no longer needs is removed in time.
func (a *Archive) Index(ctx context.Context, previous Trim, through uint64) (Trim, error) {
	if through <= previous.GetThrough() {
		return nil, fmt.Errorf("the index has reached message %d already", previous.GetThrough())
	}
	old, err := a.manifest(ctx, previous)
	if err != nil {
		return nil, err
	}
	next := manifest{Files: slices.Clone(old.Files)}
	if next.Retired, err = a.retire(ctx, previous, old, time.Now()); err != nil {
		return nil, err
	}
	for after := previous.GetThrough(); after < through; after += sortAtOnce {
		if next.Files, err = a.extend(ctx, next.Files, bounds{after + 1, min(through, after+sortAtOnce)}); err != nil {
			return nil, err
		}
	}
	return a.putManifest(ctx, through, next)
}

// extend writes one file with a range's commits, and with those of the newest files that are not much larger.
func (a *Archive) extend(ctx context.Context, files []indexFile, b bounds) ([]indexFile, error) {
	entries := make([]entry, 0, b.Last-b.First+1)
	if err := each(a.Messages(ctx, b.First-1, b.Last), func(m Message) error {
		entries = append(entries, entry{hashOf(m.Subject), m.Sequence})
		return nil
	}); err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.sequence, b.sequence)) })
	file, rows := indexFile{First: b.First, Last: b.Last, Commits: uint64(len(entries))}, rowsOf(entries)
	for n := len(files); n > 0 && files[n-1].Commits <= growth*file.Commits; n-- {
		older := files[n-1]
		rows, files = merged(a.rows(ctx, older), rows), files[:n-1]
		file.First, file.Commits = older.First, file.Commits+older.Commits
	}
	if err := ignore(a.putPack(ctx, file.key(), create, file.bounds(), rows), errExists); err != nil {
		return nil, err
	}
	t, err := a.readPack(ctx, file.key(), func(Message) error { return nil })
	if err != nil {
		return nil, err
	}
	if t.bounds != file.bounds() {
		return nil, misplaced(file.key(), t)
	}
	file.Digest = t.digest()
	return append(files, file), nil
}

// rowsOf stores each sequence as its distance from the one before in its row.
func rowsOf(sorted []entry) Messages {
	return func(yield func(Message, error) bool) {
		for rest := sorted; len(rest) > 0; {
			row, before := Message{Sequence: rest[0].hash}, uint64(0)
			for n := 0; n < rowSequences && len(rest) > 0 && rest[0].hash == row.Sequence; n++ {
				row.Data = binary.AppendUvarint(row.Data, rest[0].sequence-before)
				before, rest = rest[0].sequence, rest[1:]
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

func (a *Archive) rows(ctx context.Context, file indexFile) Messages {
	return sequenceOf(func(send func(Message) error) error {
		t, err := a.readPack(ctx, file.key(), send)
		if err != nil {
			return err
		}
		return file.check(t)
	})
}

// merged puts the older of two rows with one hash first, so a subject's sequences stay in order.
func merged(older, newer Messages) Messages {
	return sequenceOf(func(send func(Message) error) error {
		next, stop := iter.Pull2(newer)
		defer stop()
		waiting, failure, more := next()
		sendWhile := func(due func() bool) error {
			for ; more && failure == nil && due(); waiting, failure, more = next() {
				if err := send(waiting); err != nil {
					return err
				}
			}
			return failure
		}
		if err := each(older, func(m Message) error {
			if err := sendWhile(func() bool { return waiting.Sequence < m.Sequence }); err != nil {
				return err
			}
			return send(m)
		}); err != nil {
			return err
		}
		return sendWhile(func() bool { return true })
	})
}
