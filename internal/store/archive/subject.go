package archive

import (
	"context"
	"encoding/binary"
	"errors"
)

// Subject gives the commits of one subject, after a sequence and up to a trim. Only its namespace may be a wildcard.
// For a subject that has none, it reads one frame of each index file.
func (a *Archive) Subject(ctx context.Context, trim Trim, subject string, after uint64) Messages {
	return sequenceOf(func(send func(Message) error) error {
		if after >= trim.GetThrough() {
			return nil
		}
		m, err := a.manifest(ctx, trim)
		if err != nil {
			return err
		}
		commits := seeker{archive: a}
		for _, file := range m.Files {
			if file.Last <= after {
				continue
			}
			if err := a.lookUp(ctx, file, hashOf(subject), func(sequence uint64) error {
				if sequence <= after {
					return nil
				}
				commit, err := commits.at(ctx, sequence)
				if errors.Is(err, ErrNoCommit) {
					return damaged(a.segmentOf(sequence).key(commitsExt), "lacks message %d", sequence)
				}
				if err != nil || commit.Subject != subject && "ledger.*."+topicOf(commit.Subject) != subject { // subjects share hashes
					return err
				}
				return send(commit)
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *Archive) lookUp(ctx context.Context, file indexFile, hash uint64, found func(sequence uint64) error) error {
	t, err := a.cachedTable(ctx, file.key(), file.check)
	if err != nil {
		return err
	}
	for i := t.find(hash); i < len(t.frames) && t.frames[i].first <= hash; i++ {
		rows, err := a.readFrame(ctx, file.key(), t, i, bounds{hash, hash})
		if err != nil {
			return err
		}
		for _, row := range rows {
			for sequence := uint64(0); len(row.Data) > 0; {
				distance, n := binary.Uvarint(row.Data)
				if n <= 0 {
					return damaged(file.key(), "has a row that cannot be read")
				}
				sequence, row.Data = sequence+distance, row.Data[n:]
				if err := found(sequence); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
