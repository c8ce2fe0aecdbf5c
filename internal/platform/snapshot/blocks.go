package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// blockFor bounds the sending or fetching of one block.
const blockFor = 10 * time.Second

// errNoCopy means that waiting will not bring a block back.
var errNoCopy = errors.New("no good copy of it is shared")

type digest = [sha256.Size]byte

func (s *shelf) blockKey(d digest) string { return fmt.Sprintf("%s/%x/%x", s.process, d[:1], d) }
func (s *shelf) blockSubject(d digest) string {
	return fmt.Sprintf("snapshot.%s.block.%x", s.process, d)
}

// place changes when the blocks that were shared may no longer be there.
func (s *shelf) place(stream jetstream.Stream) string {
	if s.Blocks != nil {
		return fmt.Sprintf("%x", digestOf([]byte(s.BlocksAt)))
	}
	return stream.CachedInfo().Created.UTC().Format(time.RFC3339Nano)
}

func (s *shelf) putBlock(ctx context.Context, d digest, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, blockFor)
	defer cancel()
	if s.Blocks != nil {
		return s.Blocks.WriteAll(ctx, s.blockKey(d), data, &blob.WriterOptions{ContentType: "application/octet-stream"})
	}
	_, err := s.js.Publish(ctx, s.blockSubject(d), data)
	return err
}

// getBlock gives only bytes that have the digest. It looks in NATS too, for those from before there was an archive.
func (s *shelf) getBlock(ctx context.Context, d digest) ([]byte, error) {
	if s == nil {
		return nil, errNoCopy
	}
	ctx, cancel := context.WithTimeout(ctx, blockFor)
	defer cancel()
	missing := errNoCopy
	if s.Blocks != nil {
		data, err := s.Blocks.ReadAll(ctx, s.blockKey(d))
		if err == nil && sha256.Sum256(data) == d {
			return data, nil
		}
		if err != nil && gcerrors.Code(err) != gcerrors.NotFound {
			missing = err
		}
	}
	stream, err := s.open(ctx)
	if err == nil {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.GetLastMsgForSubject(ctx, s.blockSubject(d)); err == nil && sha256.Sum256(msg.Data) == d {
			return msg.Data, nil
		}
	}
	if err == nil || errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, errRefused) {
		return nil, missing
	}
	return nil, err
}
