package run

import (
	"encoding/json"
	"slices"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/expr"
	"github.com/remit/remit/internal/lang/plan"
)

// cachedValues bounds the entries of cache.values, and shownBytes their JSON, so that all that one task can read fits.
const cachedValues = 256

// asVariable is the use of a payload that expressions read.
const asVariable = "variable"

// cache spares a fan-out from reading and parsing the same payload for each item.
type cache struct {
	values []derivedValue // the least recently used first
	// size is that of their JSON, and held is roughly the memory that they take.
	size, held int
	items      map[string][]json.RawMessage
	// itemBytes is the size of the lists that have been put in items.
	itemBytes int
	nodes     map[string][]*plan.Task
}

type derivedValue struct {
	digest, use string
	value       any
	size, held  int
}

// derive gives what convert makes of a payload. It keeps that for the next caller with the same use.
func derive[V any](r *Reader, ref *ledgerv1.Payload, use string, convert func([]byte) (V, error)) (value V, err error) {
	c, digest := &r.decoded, string(ref.GetDigest())
	if i := slices.IndexFunc(c.values, func(v derivedValue) bool { return v.digest == digest && v.use == use }); i >= 0 {
		found := c.values[i]
		c.values = append(slices.Delete(c.values, i, i+1), found)
		value, _ = found.value.(V) // null is a nil interface
		return value, nil
	}
	data, err := r.Bytes(ref)
	if err != nil {
		return value, err
	}
	if value, err = convert(data); err != nil {
		return value, err
	}
	held := len(data) * decodedGrowth
	if use == asVariable {
		held = expr.VariableBytes(data)
	}
	c.values = append(c.values, derivedValue{digest, use, value, len(data), held})
	c.size, c.held = c.size+len(data), c.held+held
	for len(c.values) > cachedValues || c.size > shownBytes {
		c.size, c.held = c.size-c.values[0].size, c.held-c.values[0].held
		c.values = slices.Delete(c.values, 0, 1)
	}
	return value, nil
}

func remember[V any](m *map[string]V, key string, compute func() (V, error)) (V, error) {
	if v, ok := (*m)[key]; ok {
		return v, nil
	}
	v, err := compute()
	if err == nil {
		if *m == nil {
			*m = map[string]V{}
		}
		(*m)[key] = v
	}
	return v, err
}
