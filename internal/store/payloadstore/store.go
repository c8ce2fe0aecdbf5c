// Package payloadstore keeps payloads in JetStream, and erases them.
package payloadstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/payload"
)

// Stream is the JetStream stream's name. JetStream's own object store would
// leave deleted bytes on disk, and needs a consumer for every read.
const Stream = "REMIT_PAYLOADS"

// chunkBytes fits NATS's default message limit even as base64, which is how the leader sends it.
const chunkBytes = 512 << 10

// bytesAtOnce bounds the chunks of over turns.SmallBytes that are on their way, as commits queue behind them on the connection.
const bytesAtOnce = 4 * chunkBytes

// publishFor is how long one try at storing a chunk waits for an answer.
const publishFor = 4 * time.Second

// The codes with which JetStream refuses a write that expects another sequence.
const alreadyStored, inFlight = 10071, 10164

// Store holds the payloads that are large or that expire.
type Store struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	log     *slog.Logger
	sending *semaphore.Weighted
	// due and erased are asked of a payload that is there, and of one that is not. lost is told of each loss.
	due, erased func(context.Context, *ledgerv1.Payload) (bool, error)
	lost        func()
}

// Config describes the stream. Without direct gets, the leader answers every read, so none is stale.
func Config(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: Stream, Subjects: []string{"payload.>"}, Storage: jetstream.FileStorage, Replicas: replicas, MaxMsgsPerSubject: 1,
	}
}

// Open finds the stream.
func Open(ctx context.Context, nc *nats.Conn, log *slog.Logger) (*Store, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return nil, fmt.Errorf("open the payload store: %w", err)
	}
	return &Store{js: js, stream: stream, log: log, sending: semaphore.NewWeighted(bytesAtOnce)}, nil
}

// Save stores the blobs that belong here, and gives the rest as attachments
// for the commit. A crash before that commit leaves bytes that nothing names;
// erasing their folder removes them too.
func (s *Store) Save(ctx context.Context, blobs ...payload.Blob) ([]*ledgerv1.Attachment, error) {
	var attachments []*ledgerv1.Attachment
	for _, blob := range blobs {
		if payload.Inline(blob.Ref) {
			attachments = append(attachments, &ledgerv1.Attachment{Digest: blob.Ref.Digest, Data: blob.Data})
		} else if err := s.put(ctx, blob); err != nil {
			return nil, err
		}
	}
	return attachments, nil
}

func (s *Store) put(ctx context.Context, blob payload.Blob) error {
	if payload.Expired(blob.Ref, time.Now()) {
		return nil
	}
	done, err := turns.Transfer(ctx, len(blob.Data))
	if err != nil {
		return err
	}
	defer done()
	n, stored := 0, blob.Data
	if len(blob.Salt) > 0 {
		stored = slices.Concat(blob.Salt, blob.Data)
	}
	for chunk := range slices.Chunk(stored, chunkBytes) {
		if err := s.publish(ctx, chunkSubject(blob.Ref, n), chunk); err != nil {
			return err
		}
		n++
	}
	if payload.Expired(blob.Ref, time.Now()) { // its folder may have been erased meanwhile
		return s.Erase(ctx, blob.Ref.Folder)
	}
	return nil
}

// publish tries again while NATS gives no answer, as a ledger append does: a tool's result cannot be had twice.
// It never replaces a copy, whose bytes would then never be overwritten. One may be there from an
// earlier try, or because a folder has the same unsalted bytes twice.
func (s *Store) publish(ctx context.Context, subject string, data []byte) error {
	if size := int64(len(data)); size > turns.SmallBytes {
		if err := s.sending.Acquire(ctx, size); err != nil {
			return context.Cause(ctx)
		}
		defer s.sending.Release(size)
	}
	trying, cancel := context.WithTimeout(ctx, 2*publishFor)
	defer cancel()
	unsettled := func(err error) bool {
		answer, answered := errors.AsType[*jetstream.APIError](err)
		return err != nil && (!answered || answer.ErrorCode == inFlight)
	}
	err := backoff.Persist(trying, unsettled, func() error {
		try, cancel := context.WithTimeout(trying, publishFor)
		defer cancel()
		_, err := s.js.Publish(try, subject, data, jetstream.WithExpectLastSequencePerSubject(0))
		return err
	})
	if answer, answered := errors.AsType[*jetstream.APIError](err); err != nil && (!answered || answer.ErrorCode != alreadyStored) {
		return s.unavailable(ctx, err)
	}
	return nil
}

// Load gives a payload's bytes, or nil for a nil ref. It looks for an inline
// payload with inline. One that has expired or been erased is fault.ErrNotFound, and any other that cannot be had is DATA_LOSS.
func (s *Store) Load(ctx context.Context, ref *ledgerv1.Payload, inline func(digest []byte) []byte) ([]byte, error) {
	blob, err := s.LoadBlob(ctx, ref, inline)
	return blob.Data, err
}

// LoadBlob is Load with the salt, without which nobody can check an expiring payload against its digest.
func (s *Store) LoadBlob(ctx context.Context, ref *ledgerv1.Payload, inline func(digest []byte) []byte) (payload.Blob, error) {
	switch {
	case ref.GetSize() == 0:
		return payload.Blob{}, nil
	case payload.Expired(ref, time.Now()):
		return payload.Blob{}, fault.ErrNotFound
	case payload.Inline(ref):
		if data := inline(ref.Digest); len(data) > 0 {
			return payload.Blob{Ref: ref, Data: data}, nil
		} else if data != nil { // it has been hidden
			return payload.Blob{}, fault.ErrNotFound
		}
		return payload.Blob{}, s.loss(ctx, ref, "is not attached to its commit")
	}
	salt := 0
	if payload.Salted(ref) {
		salt = payload.SaltBytes
	}
	done, err := turns.Transfer(ctx, int(ref.Size))
	if err != nil {
		return payload.Blob{}, err
	}
	defer done()
	stored := make([]byte, 0, salt+int(ref.Size))
	for n := 0; len(stored) < salt+int(ref.Size); n++ {
		chunk, err := s.chunk(ctx, ref, n)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return payload.Blob{}, s.missing(ctx, ref)
		}
		if err != nil {
			return payload.Blob{}, s.unavailable(ctx, err)
		}
		stored = append(stored, chunk...)
	}
	if sum := sha256.Sum256(stored); !bytes.Equal(sum[:], ref.Digest) {
		return payload.Blob{}, s.loss(ctx, ref, "does not match its digest")
	}
	done()
	if ref.Retained && s.due != nil { // last, since it may read the ledger
		if due, err := s.due(ctx, ref); due || err != nil {
			return payload.Blob{}, cmp.Or(err, fault.ErrNotFound)
		}
	}
	return payload.Blob{Ref: ref, Data: stored[salt:], Salt: stored[:salt]}, nil
}

// chunk is GetLastMsgForSubject with a JSON decoder that takes a fifth of the time.
func (s *Store) chunk(ctx context.Context, ref *ledgerv1.Payload, n int) ([]byte, error) {
	if _, set := ctx.Deadline(); !set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.js.Options().DefaultTimeout)
		defer cancel()
	}
	question, err := json.Marshal(map[string]string{"last_by_subj": chunkSubject(ref, n)})
	if err != nil {
		return nil, err
	}
	msg, err := s.js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+Stream, question)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Message struct {
			Data []byte `json:"data"`
		} `json:"message"`
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(msg.Data, &answer); err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, answer.Error
	}
	return answer.Message.Data, nil
}

// Salt gives an expiring payload's salt. A digest made with it can test no guess once the payload is erased.
func (s *Store) Salt(ctx context.Context, ref *ledgerv1.Payload) ([]byte, error) {
	chunk, err := s.chunk(ctx, ref, 0)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && len(chunk) < payload.SaltBytes {
		return nil, s.missing(ctx, ref)
	}
	if err != nil {
		return nil, s.unavailable(ctx, err)
	}
	return chunk[:payload.SaltBytes], nil
}

// Erase overwrites and removes all the payloads in a folder. It is safe to repeat.
func (s *Store) Erase(ctx context.Context, folder string) error {
	return s.erase(ctx, "payload."+folder+".>")
}

// EraseOne is Erase for one payload.
func (s *Store) EraseOne(ctx context.Context, ref *ledgerv1.Payload) error {
	return s.Erase(ctx, payload.Alone(ref))
}

func (s *Store) erase(ctx context.Context, subjects string) error {
	for next := uint64(1); ; {
		chunk, err := s.stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subjects))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err == nil {
			err = s.overwrite(ctx, chunk.Sequence)
		}
		if err != nil {
			return s.unavailable(ctx, err)
		}
		next = chunk.Sequence + 1
	}
}

// overwrite does not mind that another replica was first.
func (s *Store) overwrite(ctx context.Context, sequence uint64) error {
	err := s.stream.SecureDeleteMsg(ctx, sequence)
	if err != nil {
		if _, missing := s.stream.GetMsg(ctx, sequence); errors.Is(missing, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}

func (s *Store) unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.log.WarnContext(ctx, "the payload store failed", "error", err)
	return fault.Unavailable("the payload store is unavailable or full; try again")
}

func chunkSubject(ref *ledgerv1.Payload, n int) string {
	return fmt.Sprintf("payload.%s.%d", payload.Alone(ref), n)
}
