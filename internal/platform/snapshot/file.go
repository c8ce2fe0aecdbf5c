package snapshot

import (
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// blockBytes is the unit in which a file is named, shared and fetched.
const blockBytes = 256 << 10

// File lets a summary keep on disk what is too much for memory. A start from a snapshot finds it as it was
// then, and fetches each block when it is first read. A read gives the right bytes or an error.
// Writes never wait for the disk. It is safe for concurrent use.
type File struct {
	store *Store
	name  string
	pages pages
	again func(*Store) error
	// full is signalled when there is something to flush.
	full chan struct{}

	// disk is held to write to pages, and to replace a block.
	disk sync.RWMutex

	mu sync.Mutex
	savedFile
	// unwritten has, by index, the full blocks that are not yet on disk.
	unwritten map[int][]byte
	// rebuilding is closed when the rebuild that is under way ends.
	rebuilding chan struct{}
}

// savedFile is what a snapshot holds of a file: its full blocks by name, and the rest itself.
type savedFile struct {
	Blocks []block
	Tail   []byte
	// Patches lie over the blocks, in order, until there are enough to be worth new ones.
	Patches []patch
}

type block struct {
	Digest digest
	Shared bool
}

type patch struct {
	Data []byte
	At   int64
}

// over writes the patch onto data, which is the file's from an offset on.
func (p patch) over(data []byte, at int64) {
	if p.At < at+int64(len(data)) && at < p.At+int64(len(p.Data)) {
		copy(data[max(p.At-at, 0):], p.Data[max(at-p.At, 0):])
	}
}

// File gives a summary a file, which lasts until the store is closed. It may be used from Restore or Apply on.
// again must add the same summary to another store: a block that is lost is rebuilt there, from the ledger.
func (s *Store) File(name string, again func(*Store) error) (*File, error) {
	if s.dir == "" {
		return nil, errNoFolder
	}
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{store: s, name: name, pages: pages{file}, again: again, full: make(chan struct{}, 1), unwritten: map[int][]byte{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[name] = f
	s.background.Go(f.flushWhenFull)
	return f, nil
}

// Append adds a copy of data, and gives its offset.
func (f *File) Append(data []byte) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := f.size()
	for f.Tail = append(f.Tail, data...); len(f.Tail) >= blockBytes; f.Tail = slices.Clone(f.Tail[blockBytes:]) {
		f.unwritten[len(f.Blocks)] = f.Tail[:blockBytes]
		f.Blocks = append(f.Blocks, block{Digest: sha256.Sum256(f.Tail[:blockBytes])})
		signal(f.full)
	}
	return at
}

// Patch overwrites bytes that have been appended. It keeps data.
func (f *File) Patch(data []byte, at int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, tailAt := patch{data, at}, int64(len(f.Blocks))*blockBytes
	if p.over(f.Tail, tailAt); at < tailAt {
		f.Patches = append(f.Patches, patch{data[:min(int64(len(data)), tailAt-at)], at})
		if len(f.Patches)%mostPatches == 0 {
			signal(f.full)
		}
	}
}

// Size gives how many bytes have been appended.
func (f *File) Size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size()
}

func (f *File) size() int64 { return int64(len(f.Blocks))*blockBytes + int64(len(f.Tail)) }

// ReadAt sees every earlier write. A view must not call it.
func (f *File) ReadAt(into []byte, at int64) (int, error) {
	if at < 0 || at+int64(len(into)) > f.Size() {
		return 0, io.EOF
	}
	for rest := into; len(rest) > 0; {
		n := min(int64(len(rest)), blockBytes-at%blockBytes)
		if !f.read(rest[:n], at) {
			if err := f.recover(int(at / blockBytes)); err != nil {
				return 0, err
			}
			if !f.read(rest[:n], at) {
				return 0, f.unavailable(errDamaged)
			}
		}
		rest, at = rest[n:], at+n
	}
	return len(into), nil
}

// read stays within one block, and reports whether this replica has a good copy of those bytes.
func (f *File) read(into []byte, at int64) bool {
	f.disk.RLock()
	defer f.disk.RUnlock()
	f.mu.Lock()
	index, patches := int(at/blockBytes), f.Patches
	if index == len(f.Blocks) {
		defer f.mu.Unlock()
		copy(into, f.Tail[at%blockBytes:])
		return true
	}
	f.mu.Unlock()
	if !f.readBlock(into, at) {
		return false
	}
	for _, p := range patches {
		p.over(into, at)
	}
	return true
}

// readBlock is read for a full block, without its patches. It needs a lock on the disk.
func (f *File) readBlock(into []byte, at int64) bool {
	f.mu.Lock()
	name, held := f.Blocks[at/blockBytes].Digest, f.unwritten[int(at/blockBytes)]
	f.mu.Unlock()
	if held != nil {
		copy(into, held[at%blockBytes:])
		return true
	}
	return f.pages.read(into, at, name)
}

func (f *File) save() savedFile {
	f.mu.Lock()
	defer f.mu.Unlock()
	return savedFile{slices.Clone(f.Blocks), slices.Clone(f.Tail), f.Patches}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
