package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The payload store's copy is packs, each within one span of its sequences. They may overlap. A pack's name has
// a digest of its sequences and subjects, so that it can be compared with the store unread, and is never used twice.
const payloadsPrefix = "payloads/"

type payloadPack struct {
	bounds
	key    string
	digest uint64
}

// contents sums up which messages a pack has, in any order.
func contents(messages []Message) (digest uint64) {
	for _, m := range messages {
		sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, m.Sequence), m.Subject...))
		digest ^= binary.BigEndian.Uint64(sum[:])
	}
	return digest
}

// putPayloads stores messages, whose sequences and subjects are those of names.
func (a *Archive) putPayloads(ctx context.Context, b bounds, names []Message, messages Messages) error {
	key := fmt.Sprintf("%s-%016d-%016d-%016x-%s", numbered(payloadsPrefix, a.segmentOf(b.First).First), b.First, b.Last, contents(names), rand.Text()[:10])
	return a.putPack(ctx, key, create, b, messages)
}

// payloadPacks lists them by their first sequence, and then the longest first.
func (a *Archive) payloadPacks(ctx context.Context, prefix string) (packs []payloadPack, _ error) {
	objects, err := a.list(ctx, prefix)
	for _, object := range objects {
		p := payloadPack{key: object.Key}
		if _, err := fmt.Sscanf(p.key, payloadsPrefix+"%d-%d-%d-%x-", new(uint64), &p.First, &p.Last, &p.digest); err == nil && p.First > 0 {
			packs = append(packs, p)
		}
	}
	slices.SortFunc(packs, func(a, b payloadPack) int { return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Last, a.Last)) })
	return packs, err
}

// Payloads gives the payload store's messages, in the order of their sequences. Those have gaps. If the store has been
// restored with other sequences, then for a while a subject may come twice, and the later counts; so may a sequence.
func (a *Archive) Payloads(ctx context.Context) Messages {
	return sequenceOf(func(send func(Message) error) (err error) {
		var at uint64
		sent := map[string]bool{} // the subjects at that sequence
		for failures := 0; failures < tries; failures++ {
			var packs []payloadPack
			if packs, err = a.payloadPacks(ctx, payloadsPrefix); err != nil {
				return err
			}
			packs = slices.DeleteFunc(packs, func(p payloadPack) bool { return p.Last < at })
			err = each(a.readPayloads(ctx, packs), func(m Message) error {
				if m.Sequence > at {
					clear(sent)
					at, failures = m.Sequence, 0
				}
				if m.Sequence < at || sent[m.Subject] {
					return nil
				}
				sent[m.Subject] = true
				return send(m)
			})
			if !errors.Is(err, errMissing) { // else a writer has replaced a pack
				break
			}
		}
		return err
	})
}

func (a *Archive) readPayloads(ctx context.Context, packs []payloadPack) Messages {
	return readAhead(ctx, len(packs), func(ctx context.Context, i int, send func(Message) error) error {
		return spoils(each(a.pack(ctx, packs[i].key, packs[i].bounds), send), packs[i].bounds)
	})
}
