package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// retiredFor is how long an index's objects outlive the trim that replaced them, for readers that are behind.
const retiredFor = time.Hour

// manifest lists an index's files, oldest first.
type manifest struct {
	Files []indexFile `json:"files"`
	// Retired says since when each object that is yet to be removed has not been needed.
	Retired map[string]time.Time `json:"retired,omitempty"`
}

type indexFile struct {
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Commits uint64 `json:"commits"`
	Digest  []byte `json:"digest"`
}

func (f indexFile) bounds() bounds { return bounds{f.First, f.Last} }

// key begins with the last sequence, as a manifest's does.
func (f indexFile) key() string { return numbered(numbered(indexPrefix, f.Last)+"-from-", f.First) }

func (f indexFile) check(t *table) error {
	if !bytes.Equal(t.digest(), f.Digest) {
		return damaged(f.key(), "is not the file that its manifest names")
	}
	return nil
}

func (a *Archive) putManifest(ctx context.Context, through uint64, m manifest) (Trim, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	trim := &ledgerv1.LedgerTrimmed{Through: through, Index: fmt.Sprintf("%s-%x.json", numbered(indexPrefix, through), sum[:8]), IndexDigest: sum[:]}
	if err := a.putBytes(ctx, trim.Index, data); err != nil {
		return nil, err
	}
	if _, err := a.manifest(ctx, trim); err != nil {
		return nil, err
	}
	return trim, nil
}

// manifest gives one that is shared, and must not be changed.
func (a *Archive) manifest(ctx context.Context, trim Trim) (*manifest, error) {
	if trim.GetThrough() == 0 {
		return &manifest{}, nil
	}
	if m, ok := a.manifests.Get(string(trim.IndexDigest)); ok {
		return m, nil
	}
	data, err := a.bucket.ReadAll(ctx, trim.Index)
	if err != nil {
		return nil, failed(trim.Index, err)
	}
	m := &manifest{}
	if sum := sha256.Sum256(data); !bytes.Equal(sum[:], trim.IndexDigest) || json.Unmarshal(data, m) != nil {
		return nil, damaged(trim.Index, "is not the manifest that the ledger names")
	}
	a.manifests.Add(string(trim.IndexDigest), m)
	return m, nil
}

// retire removes the objects that have long been replaced, and gives the rest of those that a recorded trim does not need.
// One that reaches past that trim may be another writer's, for the next.
func (a *Archive) retire(ctx context.Context, recorded Trim, m *manifest, now time.Time) (map[string]time.Time, error) {
	needed := map[string]bool{recorded.GetIndex(): true}
	for _, file := range m.Files {
		needed[file.key()] = true
	}
	objects, err := a.list(ctx, indexPrefix)
	retired := map[string]time.Time{}
	for _, object := range objects {
		switch since, known := m.Retired[object.Key]; {
		case needed[object.Key] || object.Key >= numbered(indexPrefix, recorded.GetThrough()+1):
		case !known:
			retired[object.Key] = now.UTC()
		case now.Sub(since) < retiredFor:
			retired[object.Key] = since
		default:
			if err := a.remove(ctx, object.Key); err != nil {
				return nil, err
			}
		}
	}
	return retired, err
}
