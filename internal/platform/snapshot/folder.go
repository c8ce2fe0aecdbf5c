package snapshot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

// Folder is in the data folder. It has a folder for each replica that runs at the same time.
const Folder = "snapshots"

var errNoFolder = errors.New("neither the data folder nor the temporary folder can be written to")

// claim locks the first folder that no other replica of the process is using.
func claim(data, process string) (string, *flock.Flock, error) {
	for n := 1; ; n++ {
		dir := filepath.Join(data, Folder, fmt.Sprintf("%s-%d", process, n))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
		// Opening it to write shows that the folder is not read-only.
		lock := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
		locked, err := lock.TryLock()
		if err != nil {
			return "", nil, err
		}
		if locked {
			removeDrafts(dir)
			return dir, lock, nil
		}
	}
}

// removeDrafts removes the temporary files that a crash left.
func removeDrafts(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

func (s *Store) path() string      { return filepath.Join(s.dir, "state") }
func (s *Store) draftPath() string { return filepath.Join(s.dir, ".next") }

// adopt makes the draft the snapshot on disk. If it fails, the store goes on reading the earlier one.
func (s *Store) adopt() error {
	next, err := readState(s.draftPath())
	if err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // which renames no file that is open
		next.close()
		s.saved.close()
	}
	if err = os.Rename(s.draftPath(), s.path()); err == nil && runtime.GOOS == "windows" {
		next.file, err = os.Open(s.path())
	}
	if err != nil {
		next.close()
		return err
	}
	s.saved.close()
	s.saved, next.Summaries = next, nil
	return nil
}
