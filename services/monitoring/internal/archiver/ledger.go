package archiver

import (
	"context"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
)

var emptyDigest = sha256.Sum256(nil)

func (a *Archiver) messages(ctx context.Context) archive.Ledger {
	return func(after, through uint64) archive.Messages {
		return func(yield func(archive.Message, error) bool) {
			for commit, err := range a.Ledger.ReadTo(ctx, ledger.AnyNamespace, ledger.AnyTopic, after, through) {
				var m archive.Message
				if err == nil {
					m, err = messageOf(commit)
				}
				if !yield(m, err) || err != nil {
					return
				}
			}
		}
	}
}

// messageOf leaves out the attachments that have been hidden.
func messageOf(commit *ledger.Commit) (archive.Message, error) {
	kept := slices.DeleteFunc(slices.Clone(commit.Attachments), func(a *ledgerv1.Attachment) bool {
		return len(a.Data) == 0 && string(a.Digest) != string(emptyDigest[:])
	})
	data, err := proto.Marshal(&ledgerv1.Record{Body: commit.Body, Attachments: kept})
	return archive.Message{
		Sequence: commit.Sequence, Subject: ledger.Subject(commit.Namespace, commit.Topic), Traceparent: commit.Traceparent, Data: data,
	}, err
}

func (a *Archiver) hide(m archive.Message) (archive.Message, error) {
	commit, err := ledger.Decode(m.Subject, m.Sequence, m.Traceparent, m.Data)
	if err != nil {
		return m, err
	}
	if shown := a.Erasures.Hide(commit); shown != commit {
		return messageOf(shown)
	}
	return m, nil
}

func isRequest(e *ledgerv1.Event) bool {
	return e.GetPayloadDeleted().GetId() != "" && e.Cause == erasure.CauseRequested
}
