package host

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// sharedMemory is a file system in memory, on Linux.
const sharedMemory = "/dev/shm"

// staging links the folder in which NATS collects the ledger's atomic batches to one in memory.
//
// NATS syncs that folder five times for each batch, so that it can finish the batch after a crash. The ledger has no need of
// that: each commit in a batch stands alone, and none is acknowledged or followed until the stream's own file is synced.
type staging struct {
	link, folder string
	// held is the folder, open. The link leads through it, so that no other user can put a folder in its place.
	held   *os.File
	linked atomic.Bool
}

// innerFolder is the link's end. With it, a link that a crash has left leads nowhere, whatever its reader has open.
const innerFolder = "remit-batches"

// newStaging names the folder after the store, so that a start removes what a crash has left.
func newStaging(store, memory string) *staging {
	store, _ = filepath.Abs(store) // NATS has opened it
	return &staging{
		link:   filepath.Join(natsd.StreamsFolder(store, serviceAccount), ledgerstore.Stream, natsd.BatchesFolder),
		folder: filepath.Join(memory, ids.Derive("remit", store)),
	}
}

// start does nothing where there is no such memory. Batches are then only slower.
func (s *staging) start() {
	if s.linked.Store(s.makeLink() == nil); !s.works() {
		s.stop()
	}
}

func (s *staging) makeLink() (err error) {
	_ = os.RemoveAll(s.folder) // if it is another user's, Mkdir fails
	if err := os.Mkdir(s.folder, 0o700); err != nil {
		return err
	}
	if s.held, err = os.Open(s.folder); err != nil {
		return err
	}
	target := fmt.Sprint("/proc/self/fd/", s.held.Fd(), "/", innerFolder)
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	return os.Symlink(target, s.link)
}

// watch goes back to the disk if the folder is removed or its file system fills up, which would fail every batch.
func (s *staging) watch(ctx context.Context, log *slog.Logger) {
	for s.linked.Load() && backoff.Sleep(ctx, diskCheckEvery) == nil {
		if !s.works() {
			log.WarnContext(ctx, "commits are slower until the next start, since the folder for batches is full or gone", "folder", s.folder)
			s.stop()
		}
	}
}

// works is also false once NATS has restarted, which removes the link.
func (s *staging) works() bool {
	_, unlinked := os.Readlink(s.link)
	return unlinked == nil && freeBytes(s.link) >= roomBytes
}

func (s *staging) stop() {
	if s.linked.Swap(false) {
		_ = os.Remove(s.link) // or NATS does, at its next start
	}
	_ = s.held.Close() // it may be nil, or closed
	_ = os.RemoveAll(s.folder)
}
