package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// CheckFolder tells of each snapshot in a data folder that is damaged, and each of their files. It changes nothing, and takes no lock.
func CheckFolder(data string, damaged func(path string)) {
	replicas, _ := os.ReadDir(filepath.Join(data, Folder)) // there need be none
	for _, replica := range replicas {
		store := &Store{dir: filepath.Join(data, Folder, replica.Name())}
		saved, err := readState(store.path())
		if errors.Is(err, errDamaged) {
			damaged(store.path())
		}
		if err != nil {
			continue
		}
		saved.close()
		for _, name := range slices.Sorted(maps.Keys(saved.Files)) {
			if path := filepath.Join(store.dir, name); partlyWhole(path, saved.Files[name].Blocks) {
				damaged(path)
			}
		}
	}
}

// partlyWhole reports whether any block has both good pages and bad. One with no good page may only be yet to be fetched.
func partlyWhole(path string, blocks []block) bool {
	file, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	page := make([]byte, pageBytes)
	for i, b := range blocks {
		good := 0
		for at := int64(0); at < blockBytes; at += pageBytes {
			if (pages{file}).read(page, int64(i)*blockBytes+at, b.Digest) {
				good++
			}
		}
		if good%(blockBytes/pageBytes) != 0 {
			return true
		}
	}
	return false
}

// CheckShared is CheckFolder for the snapshots in NATS. It has no service's key, so it checks them against their digests alone.
func CheckShared(ctx context.Context, js jetstream.JetStream, damaged func(subject string)) error {
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter("snapshot.*.*.head"))
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "remit-snapshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	processes := map[string]bool{}
	for subject := range info.State.Subjects {
		processes[strings.Split(subject, ".")[1]] = true
	}
	for _, process := range slices.Sorted(maps.Keys(processes)) {
		before, err := readSlots(ctx, stream, process)
		if err != nil {
			return err
		}
		for i, at := range before {
			if at.Size == 0 {
				continue
			}
			saved, failure := new(shelf).download(ctx, stream, at, filepath.Join(scratch, "state"))
			if saved.close(); !errors.Is(failure, errDamaged) && !errors.Is(failure, jetstream.ErrMsgNotFound) {
				continue
			}
			if after, err := readSlots(ctx, stream, process); err != nil {
				return err
			} else if after[i].revision == at.revision { // else a replica has replaced it meanwhile
				damaged(at.subject)
			}
		}
	}
	return ctx.Err()
}
