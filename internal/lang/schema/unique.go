package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/remit/remit/internal/lang/jsontree"
)

// uniqueItems keeps only a digest of each item. The validator would need them all decoded, and compares
// each pair of those that its own hash cannot tell apart, such as ["a","b"] and ["a\u0004b"].
type uniqueItems struct{ of *limited }

func (u uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, _ := value.([]any)
	if jsontree.Len(list) < 2 {
		return
	}
	first := map[[16]byte]int32{}
	var key []byte
	for i, item := range u.of.itemsFrom(list, 0) {
		key = u.of.appendKey(key[:0], item)
		sum := sha256.Sum256(key)
		digest := [16]byte(sum[:])
		if same, ok := first[digest]; ok {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{int(same), i}})
			return
		}
		first[digest] = int32(i)
	}
}

// appendKey adds bytes that are the same for two values only if JSON Schema takes them as equal.
func (m *limited) appendKey(key []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key = m.appendKey(m.appendKey(key, name), value[name])
		}
		return append(key, '}')
	case []any:
		key = append(key, '[')
		for _, item := range m.itemsFrom(value, 0) {
			key = m.appendKey(key, item)
		}
		return append(key, ']')
	case string:
		return append(binary.AppendUvarint(append(key, '"'), uint64(len(value))), value...)
	case json.Number:
		return append(appendNumber(key, string(value)), ',')
	case bool:
		return strconv.AppendBool(key, value)
	}
	return append(key, 'n')
}

// appendNumber adds a number's digits with no zero at either end, and the power of ten that they need.
func appendNumber(key []byte, text string) []byte {
	text, power, _ := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(text, ".")
	digits := strings.TrimLeft(whole+fraction, "-0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(key, '0')
	}
	if text[0] == '-' {
		key = append(key, '-')
	}
	exponent, _ := strconv.Atoi(power) // decode has bounded it
	return strconv.AppendInt(append(append(key, significant...), 'e'), int64(exponent-len(fraction)+len(digits)-len(significant)), 10)
}
