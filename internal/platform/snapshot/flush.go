package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// mostPatches is how many a file gathers before it makes new blocks of them. The blocks that those
// replace stay where they were shared, since another replica may still name them.
const mostPatches = 1024

func (f *File) flushWhenFull() {
	for {
		select {
		case <-f.full:
		case <-f.store.open.Done():
			return
		}
		_ = f.flush()                                            // what fails stays in memory, and the next save reports it
		if !f.store.running.Load() && f.store.saving.TryLock() { // later each save does it, so that a crash seldom leaves a stale name
			f.fold(f.store.open)
			f.store.saving.Unlock()
		}
	}
}

// flush writes out the blocks that are only in memory.
func (f *File) flush() error {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	unwritten, blocks := maps.Clone(f.unwritten), slices.Clone(f.Blocks)
	f.mu.Unlock()
	for index, data := range unwritten {
		if err := f.pages.write(index, data, blocks[index].Digest); err != nil {
			return err
		}
		f.mu.Lock()
		delete(f.unwritten, index)
		f.mu.Unlock()
	}
	return nil
}

// fold makes new blocks of the patches, if there are enough. They stay if a block cannot be had. It needs Store.saving.
func (f *File) fold(ctx context.Context) {
	f.mu.Lock()
	patches := f.Patches
	f.mu.Unlock()
	if len(patches) < mostPatches {
		return
	}
	folded := map[int64]bool{}
	for _, p := range patches {
		for index := p.At / blockBytes; index*blockBytes < p.At+int64(len(p.Data)); index++ {
			if folded[index] {
				continue
			}
			data, err := f.block(ctx, int(index))
			if err != nil {
				return // it does no harm for a patch to lie over a block that has it
			}
			for _, p := range patches {
				p.over(data, index*blockBytes)
			}
			f.replace(int(index), data)
			folded[index] = true
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Patches = slices.Clone(f.Patches[len(patches):])
}

// replace gives a block new bytes, which have yet to be shared. It needs Store.saving.
func (f *File) replace(index int, data []byte) {
	f.disk.Lock()
	f.mu.Lock()
	f.Blocks[index], f.unwritten[index] = block{Digest: sha256.Sum256(data)}, data
	f.mu.Unlock()
	f.disk.Unlock()
	_ = f.flush() // as in flushWhenFull
}

// share sends those of a snapshot's blocks that are not yet on the shelf, and marks them. It needs Store.saving.
func (f *File) share(ctx context.Context, blocks []block) error {
	for index, b := range blocks {
		if b.Shared {
			continue
		}
		data, err := f.block(ctx, index)
		if err == nil {
			err = f.store.shelf.putBlock(ctx, b.Digest, data)
		}
		if err != nil {
			return fmt.Errorf("block %d of %s: %w", index, f.name, err)
		}
		f.mu.Lock()
		f.Blocks[index].Shared, blocks[index].Shared = true, true
		f.mu.Unlock()
	}
	return nil
}

func (f *File) markUnshared() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range f.Blocks {
		f.Blocks[i].Shared = false
	}
}
