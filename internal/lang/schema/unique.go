package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/remit/remit/internal/lang/jsontree"
)

// shortList is the most items for which the validator would stop at the first difference of each pair.
const shortList = 20

// uniqueItems keeps only a digest of each item. The validator would need them all decoded, and compares
// each pair of those that its own hash cannot tell apart, such as ["a","b"] and ["a\u0004b"].
type uniqueItems struct{ of *limited }

func (u uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	list, _ := value.([]any)
	items, keys := u.of.itemsFrom(list, 0), keyWriter{of: u.of}
	if count := jsontree.Len(list); count < 2 {
		return
	} else if count <= shortList {
		items = keys.alike(items)
	}
	first := map[digest]int32{}
	for i, item := range items {
		sum := keys.digest(item, math.MaxInt)
		if same, ok := first[sum]; ok {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{int(same), i}})
			return
		}
		first[sum] = int32(i)
	}
}

type digest [16]byte

// keyWriter writes keys, which are the same for two values only if JSON Schema takes them as equal.
type keyWriter struct {
	of  *limited
	key []byte
	// most is about the length at which to stop, and cut says that the key did stop there.
	most int
	cut  bool
}

// alike leaves out each item whose key starts like no other's. It reads only kinds and lengths at first, and then ever further.
func (w *keyWriter) alike(all iter.Seq2[int, any]) iter.Seq2[int, any] {
	var items [shortList]any
	var places []int
	for i, item := range all {
		items[i], places = item, append(places, i)
	}
	for most, more := 0, true; more; most = 8*most + 64 {
		var starts [shortList]digest
		shared := make(map[digest]int, shortList)
		more = false
		for _, i := range places {
			starts[i] = w.digest(items[i], most)
			shared[starts[i]]++
			more = more || w.cut
		}
		places = slices.DeleteFunc(places, func(i int) bool { return shared[starts[i]] == 1 })
	}
	return func(yield func(int, any) bool) {
		for _, i := range places {
			if !yield(i, items[i]) {
				return
			}
		}
	}
}

func (w *keyWriter) digest(value any, most int) digest {
	w.key, w.most, w.cut = w.key[:0], most, false
	w.write(value)
	w.of.pay(len(w.key) / bytesPerStep)
	sum := sha256.Sum256(w.key)
	return digest(sum[:])
}

func (w *keyWriter) write(value any) {
	w.of.pay(1)
	switch value := value.(type) {
	case map[string]any:
		if w.begin('{', len(value)); w.fits(len(value)) {
			w.writeMembers(value)
		}
	case []any:
		w.of.pay(len(value) / (8 * bytesPerStep)) // for counting them
		if w.begin('[', jsontree.Len(value)); w.fits(0) {
			for _, item := range w.of.itemsFrom(value, 0) {
				if w.write(item); !w.fits(0) {
					return
				}
			}
		}
	case string:
		if w.begin('"', len(value)); w.fits(0) {
			w.key = append(w.key, value[:min(len(value), w.most)]...)
			w.fits(0)
		}
	case json.Number:
		w.of.pay(len(value) / bytesPerStep)
		w.key = append(appendNumber(w.key, string(value)), ',')
	case bool:
		w.key = strconv.AppendBool(w.key, value)
	default:
		w.key = append(w.key, 'n')
	}
}

func (w *keyWriter) writeMembers(members map[string]any) {
	names := slices.Sorted(maps.Keys(members))
	for _, name := range names {
		w.of.pay(1 + len(name)/bytesPerStep) // for sorting it
	}
	for _, name := range names {
		w.write(name)
		if w.write(members[name]); !w.fits(0) {
			return
		}
	}
}

func (w *keyWriter) begin(kind byte, length int) {
	w.key = binary.AppendUvarint(append(w.key, kind), uint64(length))
}

// fits cuts the key, unless it has room for so many more bytes.
func (w *keyWriter) fits(bytes int) bool {
	w.cut = w.cut || len(w.key)+bytes > w.most
	return !w.cut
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
