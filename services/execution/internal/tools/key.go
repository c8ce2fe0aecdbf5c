package tools

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/payload"
)

const (
	keyBytes = 32
	// keyedDigestBytes is half of the HMAC, which is still too long for two keys to share.
	keyedDigestBytes = 16
)

// makeKey stores a random key for a namespace. The first policy to be committed settles which one the namespace has.
// The key is never inline, so that no commit, export or snapshot holds it.
func (b *Bridge) makeKey(ctx context.Context, namespace string) (*ledgerv1.Payload, error) {
	secret := make([]byte, keyBytes)
	_, _ = rand.Read(secret) // documented never to fail
	blob := payload.Seal("", secret, nil)
	blob.Ref.Folder = ids.Derive("key", namespace)
	_, err := b.deps.Payloads.Save(ctx, blob)
	return blob.Ref, err
}

// loadKey reads each key from the store once.
func (b *Bridge) loadKey(ctx context.Context, key *ledgerv1.Payload) ([]byte, error) {
	if secret, known := b.keys.Load(string(key.GetDigest())); known {
		return secret.([]byte), nil
	}
	secret, err := b.deps.Payloads.Load(ctx, key, nil)
	if errors.Is(err, fault.ErrNotFound) || fault.Reason(err) == fault.ReasonDataLoss || err == nil && len(secret) == 0 {
		return nil, fault.DataLoss("the namespace's key is not in the payload store, so no budget with per can be charged and no value vouched for: restore a backup")
	}
	if err == nil {
		b.keys.Store(string(key.Digest), secret)
	}
	return secret, err
}

func keyedDigest(secret []byte, text string) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(text))
	return mac.Sum(nil)[:keyedDigestBytes]
}
