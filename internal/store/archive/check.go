package archive

import (
	"context"
	"errors"
)

// CheckIndex reads all of a trim's index, and tells damage of each bad object.
func (a *Archive) CheckIndex(ctx context.Context, trim Trim, damage func(*Damage)) error {
	m, err := a.manifest(ctx, trim)
	if err != nil {
		return tell(err, damage)
	}
	for _, file := range m.Files {
		t, err := a.readPack(ctx, file.key(), func(Message) error { return nil })
		if err == nil {
			err = file.check(t)
		}
		if err := tell(err, damage); err != nil {
			return err
		}
	}
	return nil
}

// CheckPayloads is CheckIndex for the payload store's copy.
func (a *Archive) CheckPayloads(ctx context.Context, damage func(*Damage)) error {
	packs, err := a.payloadPacks(ctx, payloadsPrefix)
	for i := 0; i < len(packs) && err == nil; i++ {
		err = each(a.pack(ctx, packs[i].key, packs[i].bounds), func(Message) error { return nil })
		err = tell(ignore(err, errMissing), damage) // a writer may have replaced it
	}
	return err
}

func tell(err error, damage func(*Damage)) error {
	if d, ok := errors.AsType[*Damage](err); ok {
		damage(d)
		return nil
	}
	return err
}
