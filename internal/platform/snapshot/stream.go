package snapshot

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Stream holds the shared snapshots. It keeps one message of each subject, and each process name has a few slots:
//
//	snapshot.<process>.<slot>.head     names and signs the slot's snapshot
//	snapshot.<process>.<slot>.<n>      is a part of its file
//	snapshot.<process>.block.<digest>  is a block of a File, if there is no archive
//
// So it is bounded by overwriting alone, and no service needs the right to delete or purge.
const Stream = "REMIT_SNAPSHOTS"

const slots = 3

// Subjects matches all that the processes with this name write.
func Subjects(process string) string { return "snapshot." + process + ".>" }

// CreateStream makes the stream, unless it is there.
func CreateStream(ctx context.Context, js jetstream.JetStream, replicas int) error {
	_, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: Stream, Subjects: []string{"snapshot.>"}, Storage: jetstream.FileStorage, Replicas: replicas, MaxMsgsPerSubject: 1,
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return fmt.Errorf("create the stream %s: %w", Stream, err)
	}
	return nil
}

// head is written after a snapshot's parts. Every release must be able to read it.
type head struct {
	Formats string `json:"formats"`
	// Sequence is the commit that it ends with, and Last is the SHA-256 of that commit's body.
	Sequence uint64 `json:"sequence"`
	Last     []byte `json:"last"`
	Size     int64  `json:"size"`
	Digest   []byte `json:"digest"`
	MAC      []byte `json:"mac"`
}

func (h head) sign(key []byte, process string) []byte {
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "remit snapshot %q %q %d %x %d %x", process, h.Formats, h.Sequence, h.Last, h.Size, h.Digest)
	return mac.Sum(nil)
}

// slot has a zero head if it holds no snapshot.
type slot struct {
	head
	subject string
	// revision is the sequence of the head's message, which was stored at written.
	revision uint64
	written  time.Time
	// claimed is set from the start of an upload to its end.
	claimed bool
}

const claimText = "claimed"

func (s slot) part(n any) string { return fmt.Sprint(s.subject, ".", n) }

func readSlots(ctx context.Context, stream jetstream.Stream, process string) ([]slot, error) {
	all := make([]slot, slots)
	for i := range all {
		s := &all[i]
		s.subject = fmt.Sprintf("snapshot.%s.%d", process, i+1)
		msg, err := stream.GetLastMsgForSubject(ctx, s.part("head"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s.revision, s.written, s.claimed = msg.Sequence, msg.Time, string(msg.Data) == claimText
		if json.Unmarshal(msg.Data, &s.head) != nil {
			s.head = head{}
		}
	}
	return all, nil
}
