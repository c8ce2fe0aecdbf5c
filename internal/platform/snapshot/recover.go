package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/ledger"
)

// rebuildWait is how long a read waits for a rebuild, which then goes on without it.
const rebuildWait = 5 * time.Second

// block gives a full block without its patches, and fetches it if this replica has no good copy. If nobody has, it starts a rebuild.
func (f *File) block(ctx context.Context, index int) ([]byte, error) {
	data := make([]byte, blockBytes)
	f.disk.RLock()
	ok := f.readBlock(data, int64(index)*blockBytes)
	f.mu.Lock()
	name := f.Blocks[index].Digest
	f.mu.Unlock()
	f.disk.RUnlock()
	if ok {
		return data, nil
	}
	data, err := f.store.shelf.getBlock(ctx, name)
	if errors.Is(err, errNoCopy) {
		f.startRebuild(index)
	}
	if err != nil {
		return nil, err
	}
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	current := f.Blocks[index].Digest == name
	f.mu.Unlock()
	if current {
		err = f.pages.write(index, data, name)
	}
	return data, err
}

// recover brings a block to this replica's disk.
func (f *File) recover(index int) error {
	_, err := f.block(f.store.open, index)
	if err == nil {
		return nil
	}
	if !errors.Is(err, errNoCopy) {
		return f.unavailable(err)
	}
	f.mu.Lock()
	rebuilding := f.rebuilding
	f.mu.Unlock()
	if rebuilding != nil {
		select {
		case <-rebuilding:
		case <-time.After(rebuildWait):
			return fault.Unavailable("an index is being rebuilt from the ledger; try again")
		}
	}
	return nil
}

func (f *File) unavailable(cause error) error {
	f.store.log.Warn("cannot read a block of an index", "file", f.name, "error", cause)
	return fault.Unavailable("a part of an index is unavailable; try again")
}

func (f *File) startRebuild(index int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rebuilding != nil || f.store.ledger == nil {
		return
	}
	f.store.log.Warn("a block is damaged or missing, and has no good copy; rebuilding its file from the ledger", "file", f.pages.Name(), "block", index)
	f.store.damaged()
	f.rebuilding = make(chan struct{})
	f.store.background.Go(func() {
		if err := f.rebuild(f.store.open); err != nil && f.store.open.Err() == nil {
			f.store.log.Error("cannot rebuild a file from the ledger", "file", f.pages.Name(), "error", err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		close(f.rebuilding)
		f.rebuilding = nil
	})
}

// rebuild feeds the ledger to a second copy of the file's summary, and takes from its files each block that this replica lacks.
func (f *File) rebuild(ctx context.Context) error {
	s := f.store
	dir, err := os.MkdirTemp(s.dir, ".rebuild")
	if err != nil {
		return err
	}
	second := newStore(nil, s.log)
	second.dir = dir
	defer second.Close()
	if err := f.again(second); err != nil {
		return err
	}
	var reached uint64
	catchUp := func() error {
		s.mu.Lock()
		through := s.last.Sequence
		s.mu.Unlock()
		for commit, err := range s.ledger.Read(ctx, ledger.AnyNamespace, ledger.AnyTopic, reached) {
			if err != nil {
				return err
			}
			if commit.Sequence > through {
				break
			}
			second.sum(commit)
			reached = commit.Sequence
		}
		if reached < through {
			return fmt.Errorf("the ledger ends at message %d, before %d", reached, through)
		}
		return nil
	}
	if err := catchUp(); err != nil {
		return err
	}
	s.saving.Lock() // so that the second copy has every patch that this one has folded
	defer s.saving.Unlock()
	if err := catchUp(); err != nil {
		return err
	}
	for name, rebuilt := range second.files {
		if err := s.files[name].mendFrom(rebuilt); err != nil {
			return err
		}
	}
	return nil
}

// mendFrom needs Store.saving.
func (f *File) mendFrom(rebuilt *File) error {
	for at := int64(0); at+blockBytes <= rebuilt.Size(); at += blockBytes {
		if data := make([]byte, blockBytes); !f.read(data, at) {
			if _, err := rebuilt.ReadAt(data, at); err != nil {
				return err
			}
			f.replace(int(at/blockBytes), data)
		}
	}
	return nil
}
