// Package connectionkey is execution's key for the tokens of people's accounts at tool servers.
package connectionkey

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit/remit/internal/base/durable"
)

// FileName is the key's file in the data folder.
const FileName = "connection.key"

const (
	keyBytes    = 32
	digestBytes = 16
)

// Key encrypts, and makes keyed digests.
type Key struct {
	cipher cipher.AEAD
	mac    []byte
}

// Create makes the key, unless the folder has one.
func Create(dir string) error {
	path := filepath.Join(dir, FileName)
	if _, err := os.Stat(path); err == nil { // the folder may be read-only
		return nil
	}
	secret := make([]byte, keyBytes)
	_, _ = rand.Read(secret) // documented never to fail
	return durable.Create(path, fmt.Appendf(nil, "%x\n", secret))
}

// Load reads the key.
func Load(dir string) (*Key, error) {
	path := filepath.Join(dir, FileName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: `remit init` makes it, and every replica of execution needs the same one", path)
	} else if err != nil {
		return nil, err
	}
	secret, err := hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")))
	if err != nil || len(secret) != keyBytes {
		return nil, fmt.Errorf("%s must hold %d hexadecimal digits: put a good copy back", path, 2*keyBytes)
	}
	// These fail only for lengths other than ours.
	keys, _ := hkdf.Key(sha256.New, secret, nil, "remit connections", 2*keyBytes)
	block, _ := aes.NewCipher(keys[:keyBytes])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return &Key{aead, keys[keyBytes:]}, nil
}

// Seal encrypts data so that it opens only with the same bounds.
func (k *Key) Seal(data []byte, bounds ...string) []byte {
	return k.cipher.Seal(nil, nil, data, join(bounds))
}

// Open undoes Seal.
func (k *Key) Open(sealed []byte, bounds ...string) ([]byte, error) {
	return k.cipher.Open(nil, nil, sealed, join(bounds))
}

// Digest stands for some texts, and tests no guess at them without the key.
func (k *Key) Digest(parts ...string) string {
	mac := hmac.New(sha256.New, k.mac)
	mac.Write(join(parts))
	return hex.EncodeToString(mac.Sum(nil)[:digestBytes])
}

func join(parts []string) []byte { return fmt.Appendf(nil, "%q", parts) }
