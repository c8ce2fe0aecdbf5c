// Package keyring holds the keys that sign tokens, and the token format.
//
//   - The newest key signs. Every key in the file verifies, until it is retired.
//   - A token proves only that this gateway issued it. Whether its grant is
//     still live is for the grant tree to say.
//   - Each token has one spelling.
package keyring

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/base/ids"
)

const (
	// FileName is the key file's name within the data folder.
	FileName = "token.key"

	fileVersion = 1
	secretBytes = 32
	keyIDLength = 8
)

var keyIDPattern = regexp.MustCompile(`^[a-z2-7]{8}$`)

// Ring is the content of a key file. It never changes.
type Ring struct{ file contents }

type contents struct {
	Version int `json:"version"`
	// Gateway ties the file to one ledger, whatever becomes of its keys.
	Gateway string `json:"gateway"`
	// Keys has the oldest first.
	Keys    []signingKey `json:"keys"`
	Changes []Change     `json:"changes,omitempty"`
	// Sum finds damage, which in a secret would otherwise end every token in silence. A file need not have one.
	Sum string `json:"sum,omitempty"`
}

type signingKey struct {
	Key
	Secret []byte `json:"secret"`
}

// Key describes a signing key, without its secret.
type Key struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
}

// Create makes the folder and a key file in it, unless there is one already.
func Create(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, FileName)); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	fresh := contents{Version: fileVersion, Gateway: ids.New("gwy"), Keys: []signingKey{newKey()}}
	return fresh.save(dir, durable.Create)
}

// Load reads the key file in a folder.
func Load(dir string) (*Ring, error) {
	path := filepath.Join(dir, FileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the key file %s is missing: run `remit init` for a new deployment, or restore it from a backup", path)
	}
	if err != nil {
		return nil, fmt.Errorf("read the key file: %w", err)
	}
	var file contents
	err = json.Unmarshal(data, &file)                         // its error may quote a secret
	if file.Version > fileVersion && file.Sum != file.sum() { // with a sum that fits, only the version is damaged
		return nil, fmt.Errorf("the key file %s has format version %d, and this build reads up to %d: upgrade remit", path, file.Version, fileVersion)
	}
	if err != nil || !file.whole() {
		return nil, fmt.Errorf("the key file %s is damaged: restore it from a backup", path)
	}
	return &Ring{file}, nil
}

// Rotate adds a key, which signs every token from now on, and describes it.
func Rotate(dir string) (Key, error) {
	ring, err := Load(dir)
	if err != nil {
		return Key{}, err
	}
	key := newKey()
	ring.file.Keys = append(ring.file.Keys, key)
	ring.file.note(key.ID, false)
	return key.Key, ring.file.save(dir, durable.Replace)
}

// Retire removes a key, so that no token it signed is accepted again.
func Retire(dir, id string) error {
	ring, err := Load(dir)
	if err != nil {
		return err
	}
	at, err := ring.Retirable(id)
	if err != nil {
		return err
	}
	ring.file.note(ring.file.Keys[at].ID, true)
	ring.file.Keys = slices.Delete(ring.file.Keys, at, at+1)
	return ring.file.save(dir, durable.Replace)
}

// Retirable gives the place among Keys of one that may be retired.
func (r *Ring) Retirable(id string) (int, error) {
	at := r.find(strings.ToLower(id))
	if at < 0 {
		return 0, fmt.Errorf("the key file has no key %q", id)
	}
	if at == len(r.file.Keys)-1 {
		return 0, fmt.Errorf("key %s signs new tokens: rotate before retiring it", id)
	}
	return at, nil
}

// Keys describes the keys, oldest first. The last one signs.
func (r *Ring) Keys() []Key {
	keys := make([]Key, len(r.file.Keys))
	for i, key := range r.file.Keys {
		keys[i] = key.Key
	}
	return keys
}

// OperatorGrant gives the id of the operator's grant in this file's ledger.
func (r *Ring) OperatorGrant() string { return ids.Derive("grt", "operator", r.file.Gateway) }

// Format keeps the secrets out of errors and logs.
func (Ring) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[keyring]") }

func (r *Ring) find(id string) int {
	return slices.IndexFunc(r.file.Keys, func(key signingKey) bool { return key.ID == id })
}

func newKey() signingKey {
	key := signingKey{
		Key:    Key{ID: strings.ToLower(rand.Text()[:keyIDLength]), Created: time.Now().UTC().Truncate(time.Millisecond)},
		Secret: make([]byte, secretBytes),
	}
	_, _ = rand.Read(key.Secret) // documented never to fail
	return key
}

func (c contents) whole() bool {
	return c.Version == fileVersion && c.Gateway != "" && len(c.Keys) > 0 && (c.Sum == "" || c.Sum == c.sum()) &&
		!slices.ContainsFunc(c.Keys, func(key signingKey) bool {
			return !keyIDPattern.MatchString(key.ID) || len(key.Secret) != secretBytes
		})
}

// sum covers the values and not their spelling, so a file that was reformatted still fits.
func (c contents) sum() string {
	c.Version, c.Sum = fileVersion, ""
	data, _ := json.Marshal(c) // what was read as JSON can be written as JSON
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

func (c contents) save(dir string, write func(path string, data []byte) error) error {
	c.Sum = c.sum()
	data, err := json.MarshalIndent(c, "", "  ")
	if err == nil {
		err = write(filepath.Join(dir, FileName), append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write the key file: %w", err)
	}
	return nil
}
