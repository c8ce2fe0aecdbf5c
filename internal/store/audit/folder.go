package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/remit/remit/internal/base/durable"
)

// Folder holds checkpoints, within the data folder.
const Folder = "checkpoints"

// A checkpoint's file is named for its epoch and size, so names sort as
// checkpoints do, and a replica that lags cannot overwrite a newer one.
var filePattern = regexp.MustCompile(`^\d{10}-\d{19}\.(signed|seen)$`)

// Newest gives the newest checkpoint in a data folder, or the zero Checkpoint.
func Newest(dir string) (Checkpoint, error) {
	for vanished := ""; ; {
		names, err := list(dir)
		if err != nil || len(names) == 0 {
			return Checkpoint{}, err
		}
		path := filepath.Join(dir, Folder, names[len(names)-1])
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && path != vanished { // a replica has just saved a newer one
			vanished = path
			continue
		}
		if err != nil {
			return Checkpoint{}, fmt.Errorf("read the newest checkpoint: %w", err)
		}
		newest, err := ParseUnverified(string(data))
		if err != nil || !strings.HasPrefix(filepath.Base(path), newest.name()) || signatureFails(dir, string(data)) {
			return Checkpoint{}, fmt.Errorf("the checkpoint %s is damaged: put a good copy back, or remove it to do without its check", path)
		}
		return newest, nil
	}
}

// signatureFails reports whether a checkpoint says that the folder's key signed it, and that key did not. One
// with a damaged root would otherwise have a whole ledger taken for one that has lost commits.
func signatureFails(dir, saved string) bool {
	key, err := LoadKey(dir)
	if err != nil {
		return false
	}
	public, _ := note.NewVerifier(key.Public) // LoadKey has read it
	_, err = note.Open([]byte(noteIn(saved)), note.VerifierList(public))
	_, foreign := errors.AsType[*note.UnverifiedNoteError](err)
	return err != nil && !foreign && strings.Contains(saved, "\n\n")
}

func (c Checkpoint) name() string { return fmt.Sprintf("%010d-%019d", c.Epoch, c.Size) }

// Save keeps a checkpoint in a data folder in place of its epoch's older ones. With no key it is not signed.
func Save(dir string, c Checkpoint, key *Key) (err error) {
	text, kind := c.text("remit"), ".seen"
	if key != nil {
		kind = ".signed"
		if text, err = c.Sign(key); err != nil {
			return err
		}
	}
	epoch := fmt.Sprintf("%010d-", c.Epoch)
	name := c.name() + kind
	if err := os.MkdirAll(filepath.Join(dir, Folder), 0o700); err != nil {
		return err
	}
	if err := durable.Replace(filepath.Join(dir, Folder, name), []byte(text)); err != nil {
		return err
	}
	names, err := list(dir)
	for _, other := range names {
		if other < name && strings.HasPrefix(other, epoch) && strings.HasSuffix(other, kind) {
			_ = os.Remove(filepath.Join(dir, Folder, other)) // or another replica has
		}
	}
	return err
}

// list gives the checkpoints' names, oldest first.
func list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, Folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the checkpoints: %w", err)
	}
	for _, entry := range entries {
		if filePattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}
