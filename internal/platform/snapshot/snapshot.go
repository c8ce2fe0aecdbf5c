// Package snapshot lets a process start without reading the whole ledger.
//
//   - A snapshot is the commits that still matter, which are fed to the same
//     views again, and the state of the few views that sum history up.
//   - It is used only if it is whole, has this release's formats, and ends with
//     a commit that the ledger holds at the same sequence.
//   - Each replica keeps one on its disk, and shares it, signed, with the others.
//   - It is a cache, and holds nothing that the ledger does not.
package snapshot

import (
	"bytes"
	"context"
	"encoding/gob"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// Store holds a process's views, and saves what they need to start again. Its locks are taken in the order of its fields.
type Store struct {
	log     *slog.Logger
	process string
	// dir is this replica's own folder, or "" if it could get none. It is temporary unless lock is set.
	dir     string
	lock    *flock.Flock
	shelf   *shelf
	ledger  *ledgerstore.Ledger
	hide    func(*ledger.Commit) *ledger.Commit
	damaged func()
	due     chan struct{}
	// open ends at Close, and the background work with it.
	open       context.Context
	close      context.CancelFunc
	background sync.WaitGroup
	running    atomic.Bool

	// saving is held for the whole of a save, and to give a block of a file other bytes.
	saving sync.Mutex
	// place is where the blocks that are marked as shared are.
	place string
	// refused has the revisions of the shared snapshots that did not fit.
	refused map[uint64]bool

	// disk guards the snapshot on disk, and where the journal's commits are in it.
	disk  sync.RWMutex
	saved *state

	// mu is held while a commit is applied, so its holder sees every view at one sequence.
	mu        sync.Mutex
	views     []ledger.View
	summaries map[string]summary
	files     map[string]*File
	journal   *journal
	last      *ledger.Commit
	// next is the sequence at which a snapshot falls due, and erased that of the last erasure on request.
	next, erased uint64
	// room is how many more bytes of commits may come before one falls due.
	room    int64
	version uint32
}

// Summary is a view whose state depends on commits that a snapshot drops. S is encoded with gob.
// One that also has a method Check(S) error may refuse a snapshot.
type Summary[S any] interface {
	Apply(*ledger.Commit)
	// Save need not copy: no commit is applied until its result has been encoded.
	Save() S
	// Restore comes before any Apply.
	Restore(S)
}

type summary struct {
	apply ledger.View
	save  func() any
	// load changes nothing until restore is called.
	load func(saved []byte) (restore func(), err error)
}

func newStore(grants *grant.Tree, log *slog.Logger) *Store {
	s := &Store{
		log: log, damaged: func() {}, hide: func(c *ledger.Commit) *ledger.Commit { return c }, due: make(chan struct{}, 1), next: saveEvery, room: saveBytes,
		refused: map[uint64]bool{}, summaries: map[string]summary{}, files: map[string]*File{}, journal: newJournal(grants),
	}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Open claims a folder within data for a process with this name, or else a temporary one. It never
// fails: a store with no folder saves nothing. The grant tree is its first view.
func Open(data, process string, grants *grant.Tree, log *slog.Logger) *Store {
	s := newStore(grants, log)
	s.process, s.views = process, []ledger.View{grants.Apply}
	var err error
	if s.dir, s.lock, err = claim(data, process); err != nil {
		log.Warn("cannot keep snapshots in the data folder, so each start needs a shared one, or the whole ledger", "error", err)
		s.dir, _ = os.MkdirTemp("", "remit-snapshots")
	}
	return s
}

// Close gives up the folder. Nothing else may be running.
func (s *Store) Close() {
	s.close()
	s.background.Wait()
	for _, f := range s.files {
		_ = f.pages.Close()
	}
	if s.saved.close(); s.lock != nil {
		_ = s.lock.Unlock()
	} else {
		_ = os.RemoveAll(s.dir)
	}
}

// HideWith has each commit pass through hide as it is saved, to take out what has been erased.
func (s *Store) HideWith(hide func(*ledger.Commit) *ledger.Commit) { s.hide = hide }

// OnDamage has hook called each time that a snapshot is found damaged, or a block with no good copy.
func (s *Store) OnDamage(hook func()) { s.damaged = hook }

// Add adds views of what is live. They must end in the same state whether or not they
// are shown settled runs, grants that are gone, direct tool calls and channel messages.
func (s *Store) Add(views ...ledger.View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.views = append(s.views, views...)
}

// Keep adds a summary, under a name of its own, which the table of formats lists. Summaries see each commit before the other views do.
func Keep[S any](s *Store, name string, view Summary[S]) {
	load := func(saved []byte) (func(), error) {
		var state S
		err := gob.NewDecoder(bytes.NewReader(saved)).Decode(&state)
		if checker, ok := view.(interface{ Check(S) error }); ok && err == nil {
			err = checker.Check(state)
		}
		return func() { view.Restore(state) }, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summaries[name] = summary{apply: view.Apply, save: func() any { return view.Save() }, load: load}
}

// Apply is the process's one ledger view.
func (s *Store) Apply(commit *ledger.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sum(commit)
	for _, view := range s.views {
		view(commit)
	}
	s.last, s.version = commit, max(s.version, commit.Version)
	s.journal.add(commit, 0)
	for _, e := range commit.Events {
		if e.GetPayloadDeleted() != nil && e.Cause == erasure.CauseRequested {
			s.erased = commit.Sequence
		}
	}
	if s.room -= int64(commit.Size()); commit.Sequence >= s.next || s.room <= 0 {
		signal(s.due)
	}
}

func (s *Store) sum(commit *ledger.Commit) {
	for _, summary := range s.summaries {
		summary.apply(commit)
	}
}
