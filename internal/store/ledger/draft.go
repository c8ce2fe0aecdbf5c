package ledger

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// CommitBytes is where authors stop packing more into one commit. The step
// that crosses it must still fit in NATS's default limit of 1 MiB.
const CommitBytes = 256 << 10

// Entry is what a decision adds to the ledger.
type Entry struct {
	Events      []*ledgerv1.Event
	Attachments []*ledgerv1.Attachment
}

// Draft is an entry with its position.
type Draft struct {
	Entry
	Namespace, Topic string
	After            Head
	Time             time.Time
	// Guard is set if the entry was allowed by a grant that may be revoked meanwhile.
	Guard *Guard
	// Unused, if set, is a sequence up to which the subject is known to be empty, so the archive need not be asked.
	Unused uint64
}

// Seal encodes a draft as the next link of its subject's chain.
func (d Draft) Seal(id string, epoch uint32) (*Commit, error) {
	commit := &ledgerv1.Commit{
		Version: 1, Epoch: epoch, Id: id, Namespace: d.Namespace, Topic: d.Topic,
		Number: d.After.Number + 1, Time: timestamppb.New(d.Time), Events: d.Events,
	}
	if d.After.Number > 0 {
		commit.Previous = d.After.Hash[:]
	}
	for _, e := range d.Events {
		commit.Epoch = max(commit.Epoch, e.GetEpochStarted().GetEpoch())
	}
	body, err := proto.Marshal(commit)
	if err == nil && !fitsFormat1(commit, body) {
		commit.Version = Version
		body, err = proto.MarshalOptions{}.MarshalAppend(body[:0], commit)
	}
	return &Commit{Commit: commit, Body: body, Attachments: d.Attachments}, err
}

// Guard is where a namespace's authority ended before a decision was made. A commit that carries
// one is stored only if authority still ends there, so no revocation can come between the two.
type Guard struct {
	Subject  string
	Sequence uint64
}
