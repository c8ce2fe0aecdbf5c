package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// payloadSpan is one span's packs, and the names of what the store holds there.
type payloadSpan struct {
	bounds
	archive *Archive
	store   Store
	through uint64
	damaged func(error)
	packs   []payloadPack
	names   []Message
}

// matches reports whether the packs hold exactly these messages, and need no joining.
func (s *payloadSpan) matches(names []Message) bool {
	covered := 0
	for _, p := range s.packs {
		from, _ := slices.BinarySearchFunc(names, p.First, bySequence)
		to, _ := slices.BinarySearchFunc(names, p.Last+1, bySequence)
		if from > covered || p.digest != contents(names[from:to]) {
			return false
		}
		covered = max(covered, to)
	}
	return covered == len(names) && (len(s.packs) <= 1 || s.through < s.Last)
}

func byName(a, b Message) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Subject, b.Subject))
}

func (s *payloadSpan) mirror(ctx context.Context) (int, error) {
	if s.damaged == nil && s.matches(s.names) {
		return 0, nil
	}
	lost, sound, err := s.findLost(ctx)
	names, messages := slices.Clone(s.names), only(s.names, s.store.Messages(ctx, s.First-1, min(s.Last, s.through)))
	for _, p := range s.packs {
		if len(lost[p.key]) > 0 {
			names, messages = append(names, lost[p.key]...), merged(only(lost[p.key], s.archive.pack(ctx, p.key, p.bounds)), messages)
		}
	}
	slices.SortFunc(names, byName)
	if err != nil || sound && s.matches(names) {
		return len(names) - len(s.names), err
	}
	if len(names) > 0 {
		b := bounds{s.First, max(min(s.Last, s.through), names[len(names)-1].Sequence)}
		if err := s.archive.putPayloads(ctx, b, names, messages); err != nil {
			return 0, err
		}
	}
	return len(names) - len(s.names), inParallel(s.packs, func(p payloadPack) error { return s.archive.remove(ctx, p.key) })
}

// findLost gives, by pack, the names of what only the archive has and must keep. A damaged pack keeps nothing, or erasure could never pass it.
func (s *payloadSpan) findLost(ctx context.Context) (lost map[string][]Message, sound bool, _ error) {
	lost, sound = map[string][]Message{}, true
	seen := map[string]bool{}
	for _, name := range s.names {
		seen[name.Subject] = true
	}
	for _, p := range s.packs {
		var names []Message
		err := each(s.archive.pack(ctx, p.key, p.bounds), func(m Message) error {
			if !seen[m.Subject] {
				names = append(names, Message{Sequence: m.Sequence, Subject: m.Subject})
			}
			return nil
		})
		if errors.Is(err, ErrDamaged) && !errors.Is(err, errMissing) {
			if sound = false; s.damaged != nil {
				s.damaged(err)
			}
			continue
		} else if err != nil {
			return nil, false, err
		}
		for _, name := range names {
			seen[name.Subject] = true
			if keep, err := s.store.Lost(ctx, name.Subject, s.through); err != nil {
				return nil, false, err
			} else if keep {
				lost[p.key] = append(lost[p.key], name)
			}
		}
	}
	return lost, sound, nil
}

func only(names []Message, messages Messages) Messages {
	slices.SortFunc(names, byName)
	return sequenceOf(func(send func(Message) error) error {
		return each(messages, func(m Message) error {
			if _, named := slices.BinarySearchFunc(names, m, byName); named {
				return send(m)
			}
			return nil
		})
	})
}
