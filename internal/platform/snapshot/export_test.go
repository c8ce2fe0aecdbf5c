package snapshot

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/ledger"
)

const (
	SaveEvery   = saveEvery
	SaveBytes   = saveBytes
	BlockBytes  = blockBytes
	MostPatches = mostPatches
)

var Formats = formats

// Due reports whether Run would save at once.
func (s *Store) Due() bool { return len(s.due) > 0 }

// SaveNow does what Run does at each turn.
func (s *Store) SaveNow(ctx context.Context) (saveErr, shareErr error) {
	return s.saveAndShare(ctx, func() error { return nil })
}

// Fold shows a commit to the summaries, the grant tree and the journal alone. It gives, by name, what each would save.
func (s *Store) Fold(commit *ledger.Commit) map[string]any {
	s.sum(commit)
	s.journal.grants.Apply(commit)
	s.journal.add(commit, 0)
	var kept []uint64
	for _, e := range s.journal.compact(commit.Time.AsTime()) {
		kept = append(kept, e.sequence)
	}
	states := map[string]any{journalName: struct {
		Header header
		Kept   []uint64
		Frame  []byte
	}{Kept: kept, Frame: encodeCommit(commit)}}
	for name, summary := range s.summaries {
		states[name] = summary.save()
	}
	return states
}

// Tails gives the files of a store that has filled no block.
func (s *Store) Tails() map[string][]byte {
	tails := map[string][]byte{}
	for name, f := range s.files {
		tails[name] = f.Tail
	}
	return tails
}

// Upload puts a snapshot's file in a process's first slot, and calls before ahead of each write. An error from that ends it.
func Upload(ctx context.Context, nc *nats.Conn, process, key, path string, before func(subject string) error) error {
	js, _ := jetstream.New(nc)
	s := &shelf{Sharing: Sharing{NATS: nc, Key: []byte(key)}, process: process, js: watched{js, before}}
	stream, err := s.open(ctx)
	if err != nil {
		return err
	}
	all, err := readSlots(ctx, stream, process)
	if err != nil {
		return err
	}
	saved, err := readState(path)
	if err != nil {
		return err
	}
	defer saved.close()
	return s.upload(ctx, stream, all[0], saved)
}

type watched struct {
	jetstream.JetStream
	before func(subject string) error
}

func (w watched) Publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if err := w.before(subject); err != nil {
		return nil, err
	}
	return w.JetStream.Publish(ctx, subject, data, options...)
}
