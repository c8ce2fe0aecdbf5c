// Package archive keeps a copy of the ledger and of the payload store in a folder or in S3. It knows nothing of NATS.
// docs/archive.md describes the stored layout, which later releases must open.
//
//   - A commit is created once and never replaced, so any number of writers may run, pause or crash, with no lease.
//   - An object is removed only after another that holds the same has been stored.
//   - All that is read is checked. An error is ErrDamaged, ErrForked, or means that the archive is away.
package archive

import (
	"errors"
	"fmt"
	"iter"

	lru "github.com/hashicorp/golang-lru/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
)

// cachedTables bounds the packs whose tables are kept for reads by sequence or subject.
const cachedTables = 512

var (
	// ErrDamaged is in the error for an object that is missing or fails its checks. That error names the object.
	ErrDamaged = errors.New("the archive is damaged")
	// ErrForked means that the archive holds commits that the ledger does not.
	ErrForked = errors.New("the archive belongs to another ledger, or this one was restored from an older backup. " +
		"Nothing is written to it: restore from it with `remit restore`, or, if this ledger has never been trimmed, set retention.archive to an empty place")
	// ErrNoCommit is for a sequence that is a barrier's.
	ErrNoCommit = errors.New("the ledger has no commit at that sequence")
)

// Message is one of a stream's. In the ledger, Data is a ledgerv1.Record, less any erased attachments.
type Message struct {
	Sequence             uint64
	Subject, Traceparent string
	Data                 []byte
}

// Messages ends at its first error.
type Messages = iter.Seq2[Message, error]

// Archive is safe for concurrent use.
type Archive struct {
	under     func(prefix string) *blob.Bucket
	bucket    *blob.Bucket
	tables    *lru.Cache[string, *table]
	manifests *lru.Cache[string, *manifest]
	// span is how many sequences a segment covers. Only tests change it.
	span uint64
}

// Over gives the archive that a driver holds. The driver must honour IfNotExist, and sync what it writes.
func Over(store driver.Bucket) *Archive {
	return newArchive(func(prefix string) *blob.Bucket { return blob.NewBucket(driver.NewPrefixedBucket(store, prefix)) })
}

func newArchive(under func(prefix string) *blob.Bucket) *Archive {
	tables, _ := lru.New[string, *table](cachedTables) // fails only for a size below 1
	manifests, _ := lru.New[string, *manifest](4)
	return &Archive{under: under, bucket: under(""), tables: tables, manifests: manifests, span: 1024}
}

// Bucket gives the objects under a prefix, such as "snapshots/", for another package's own use.
func (a *Archive) Bucket(prefix string) *blob.Bucket { return a.under(prefix) }

// Damage is an ErrDamaged. If Messages or Payloads gave it, a reader can go on after Last.
type Damage struct {
	Object      string
	First, Last uint64
	problem     error
}

func (d *Damage) Error() string   { return fmt.Sprintf("%v: %s %v", ErrDamaged, d.Object, d.problem) }
func (d *Damage) Unwrap() []error { return []error{ErrDamaged, d.problem} }

func damaged(key, format string, args ...any) error {
	return &Damage{Object: key, problem: fmt.Errorf(format, args...)}
}

// spoils notes on any Damage which sequences were being read.
func spoils(err error, b bounds) error {
	if d, ok := errors.AsType[*Damage](err); ok && d.Last == 0 {
		d.First, d.Last = b.First, b.Last
	}
	return err
}

// sequenceOf makes Messages of a function that sends them, and stops at send's first error.
func sequenceOf(each func(send func(Message) error) error) Messages {
	return func(yield func(Message, error) bool) {
		stopped := errors.New("the reader has stopped")
		err := each(func(m Message) error {
			if !yield(m, nil) {
				return stopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(Message{}, err)
		}
	}
}

// each undoes sequenceOf.
func each(messages Messages, send func(Message) error) error {
	for m, err := range messages {
		if err == nil {
			err = send(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func listed(messages []Message) Messages {
	return func(yield func(Message, error) bool) {
		for _, m := range messages {
			if !yield(m, nil) {
				return
			}
		}
	}
}
