// Package scratch lets a ledger view keep on disk what is too much for memory.
// Writes are queued, so the view never waits. A file lasts as long as its
// process, and is rebuilt from the ledger by the next.
package scratch

import (
	"os"
	"sync"
)

// flushBytes is how much is queued before it is written out.
const flushBytes = 64 << 10

// File is safe for concurrent use.
type File struct {
	file *os.File
	wake chan struct{}
	done chan struct{}

	// disk keeps flushes in order, and reads from seeing half of one.
	disk sync.Mutex
	// unwritten is what a failed flush left to do.
	unwritten []write

	mu      sync.Mutex
	size    int64
	tail    []byte
	patches []write
}

type write struct {
	data []byte
	at   int64
}

// New makes an empty file in a folder.
func New(folder string) (*File, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "scratch-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // so that a crash leaves nothing; Windows refuses until Close
	f := &File{file: file, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		for {
			select {
			case <-f.wake:
				_, _ = f.ReadAt(nil, 0) // a failed write stays queued, and the next reader is told
			case <-f.done:
				return
			}
		}
	}()
	return f, nil
}

// Close discards the file.
func (f *File) Close() {
	close(f.done)
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
}

// Append adds a copy of data, and gives its offset.
func (f *File) Append(data []byte) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tail, f.size = append(f.tail, data...), f.size+int64(len(data))
	if len(f.tail) >= flushBytes {
		select {
		case f.wake <- struct{}{}:
		default:
		}
	}
	return f.size - int64(len(data))
}

// Patch overwrites bytes within one earlier Append. It keeps data.
func (f *File) Patch(data []byte, at int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if tailAt := f.size - int64(len(f.tail)); at >= tailAt {
		copy(f.tail[at-tailAt:], data)
	} else {
		f.patches = append(f.patches, write{data, at})
	}
}

// Size gives how many bytes have been appended.
func (f *File) Size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size
}

// ReadAt sees every earlier write.
func (f *File) ReadAt(into []byte, at int64) (int, error) {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	if len(f.tail) > 0 {
		f.unwritten = append(f.unwritten, write{f.tail, f.size - int64(len(f.tail))})
	}
	f.unwritten, f.tail, f.patches = append(f.unwritten, f.patches...), nil, nil
	f.mu.Unlock()
	for ; len(f.unwritten) > 0; f.unwritten = f.unwritten[1:] {
		if _, err := f.file.WriteAt(f.unwritten[0].data, f.unwritten[0].at); err != nil {
			return 0, err
		}
	}
	f.unwritten = nil
	return f.file.ReadAt(into, at)
}
