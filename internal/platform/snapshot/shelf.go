package snapshot

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"gocloud.dev/blob"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/store/ledgerstore"
)

const (
	partBytes = 256 << 10
	// askFor bounds one try at finding the stream, and findFor all of them: it outlasts a cluster's election.
	askFor, findFor = time.Second, 10 * time.Second
)

var errRefused = errors.New("NATS does not let this service use the stream " + Stream +
	": run `remit init --deployment` again, give NATS the new nats.conf, and run `remit init --streams`")

// Sharing says how a store reaches the other replicas of its process.
type Sharing struct {
	NATS *nats.Conn
	// Key signs snapshots. Without one they are only checked for damage.
	Key []byte
	// BorrowsFrom, if set, has the store read another process's snapshots, and write none.
	BorrowsFrom string
	// Blocks, if set, takes the blocks of files in place of NATS. BlocksAt names it.
	Blocks   *blob.Bucket
	BlocksAt string
}

// shelf is where the replicas of one process keep what they share.
type shelf struct {
	Sharing
	process string
	js      jetstream.JetStream
}

// open finds the stream, and makes it if it is missing and this user may.
func (s *shelf) open(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, findFor)
	defer cancel()
	for {
		if !s.NATS.IsConnected() {
			return nil, nats.ErrDisconnected
		}
		before := s.NATS.LastError()
		stream, err := s.find(ctx)
		if err == nil {
			return stream, nil
		}
		// NATS tells the connection of a refusal, and leaves the request unanswered.
		if last := s.NATS.LastError(); last != before && errors.Is(last, nats.ErrPermissionViolation) { //nolint:errorlint // a new one
			return nil, errRefused
		}
		if backoff.Sleep(ctx, askFor/4) != nil {
			return nil, fmt.Errorf("find the stream %s: %w", Stream, err)
		}
	}
}

func (s *shelf) find(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	stream, err := s.js.Stream(ctx, Stream)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	if stream, err = s.js.Stream(ctx, ledgerstore.Stream); err != nil {
		return nil, err
	}
	if err := CreateStream(ctx, s.js, stream.CachedInfo().Config.Replicas); err != nil {
		return nil, err
	}
	return s.js.Stream(ctx, Stream)
}

func (s *shelf) signed(h head) bool { return hmac.Equal(h.MAC, h.sign(s.Key, s.process)) }

// download writes a slot's snapshot to a file, and opens it.
func (s *shelf) download(ctx context.Context, stream jetstream.Stream, from slot, path string) (*state, error) {
	err := durable.Stream(path, func(w io.Writer) error {
		for n := int64(0); n*partBytes < from.Size; n++ {
			msg, err := stream.GetLastMsgForSubject(ctx, from.part(n))
			if err != nil {
				return fmt.Errorf("read its part %d: %w", n, err)
			}
			if _, err := w.Write(msg.Data); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	saved, err := readState(path)
	if err == nil && !hmac.Equal(saved.digest[:], from.Digest) {
		saved.close()
		return nil, errors.New("it is not the one that was signed")
	}
	return saved, err
}

// upload replaces what a slot holds, and with nil empties it. It first claims the slot by compare-and-set, and each later
// write expects that claim. So of two replicas one fails, and one that was paused cannot spoil a later snapshot.
func (s *shelf) upload(ctx context.Context, stream jetstream.Stream, to slot, saved *state) error {
	write := func(subject string, data []byte) (*jetstream.PubAck, error) {
		return s.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequenceForSubject(to.revision, to.part("head")))
	}
	claim, err := write(to.part("head"), []byte(claimText))
	if err != nil {
		return err
	}
	to.revision = claim.Sequence
	var h head
	if saved != nil {
		h = head{Formats: saved.Formats, Sequence: saved.Sequence, Last: digestOf(saved.Last), Size: saved.size, Digest: saved.digest[:]}
		h.MAC = h.sign(s.Key, s.process)
	}
	for n := int64(0); ; n++ {
		part := make([]byte, min(max(h.Size-n*partBytes, 0), partBytes))
		if len(part) > 0 {
			_, err = saved.file.ReadAt(part, n*partBytes)
		} else if _, err = stream.GetLastMsgForSubject(ctx, to.part(n)); errors.Is(err, jetstream.ErrMsgNotFound) {
			break // and the parts of a longer snapshot have been emptied
		}
		if err == nil {
			_, err = write(to.part(n), part)
		}
		if err != nil {
			return err
		}
	}
	text, _ := json.Marshal(h) // of plain fields
	_, err = write(to.part("head"), text)
	return err
}
