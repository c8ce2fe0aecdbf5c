package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/jsontree"
)

// Decode reads JSON for use in Vars, keeping every integer exact and every
// number's spelling. No bytes at all read as null. Nothing may change the value.
func Decode(json []byte) (any, error) {
	if len(json) == 0 {
		return nil, nil
	}
	return reader.Decode(json)
}

var reader = jsontree.Reader{Number: func(text string) (any, error) {
	value, err := decodeNumber(text)
	return keepSpelling(value, text), err
}}

func decodeNumber(text string) (any, error) {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return n, nil
		}
		return bigInt(text), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %s is out of range", hint.Quote(text))
	}
	// CEL compares an integer with a double by rounding it, so in this range a
	// double would equal its neighbours.
	if size := math.Abs(f); size >= 1<<53 && size <= 1<<64 && len(text) < 64 {
		if exact, ok := new(big.Rat).SetString(text); ok && exact.IsInt() {
			return decodeNumber(exact.Num().String())
		}
	}
	return f, nil
}

func checkSize(out []byte) error {
	if len(out) > limit.PayloadBytes {
		return fault.TooLarge("the result is larger than the limit of %d MiB", limit.PayloadBytes>>20)
	}
	return nil
}

func appendJSON(out []byte, value ref.Val, depth int) (_ []byte, err error) {
	switch value := value.(type) {
	case types.Null:
		out = append(out, "null"...)
	case types.Bool:
		out = strconv.AppendBool(out, bool(value))
	case types.Int:
		out = strconv.AppendInt(out, int64(value), 10)
	case types.Uint:
		out = strconv.AppendUint(out, uint64(value), 10)
	case bigInt:
		out = append(out, value...)
	case spelled:
		out = append(out, value.text...)
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return nil, fmt.Errorf("JSON cannot hold %v", float64(value))
		}
		out = jsontext.AppendFloat(out, float64(value), 64)
	case types.String:
		out, err = jsontext.AppendQuote(out, string(value))
	case types.Timestamp, types.Duration:
		return appendJSON(out, value.ConvertToType(types.StringType), depth)
	case *types.Optional:
		if !value.HasValue() {
			return appendJSON(out, types.NullValue, depth)
		}
		return appendJSON(out, value.GetValue(), depth)
	case traits.Mapper:
		out, err = appendObject(out, value, depth+1)
	case traits.Lister:
		out, err = appendList(out, value, depth+1)
	default:
		return nil, fmt.Errorf("JSON cannot hold a value of type %s", value.Type().TypeName())
	}
	if err != nil {
		return nil, err
	}
	return out, checkSize(out)
}

func checkDepth(depth int) error {
	if depth > limit.Nesting {
		return fault.TooLarge("the result is nested deeper than the limit of %d", limit.Nesting)
	}
	return nil
}

func appendList(out []byte, list traits.Lister, depth int) (_ []byte, err error) {
	if err := checkDepth(depth); err != nil {
		return nil, err
	}
	out = append(out, '[')
	for i := range items(list) {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(out, list.Get(types.Int(i)), depth); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendObject(out []byte, members traits.Mapper, depth int) (_ []byte, err error) {
	if err := checkDepth(depth); err != nil {
		return nil, err
	}
	var keys []types.String
	for it := members.Iterator(); it.HasNext() == types.True; {
		key, ok := it.Next().(types.String)
		if !ok {
			return nil, errors.New("the keys of a JSON object must be strings")
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	out = append(out, '{')
	for i, key := range keys {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = jsontext.AppendQuote(out, string(key)); err != nil {
			return nil, err
		}
		if out, err = appendJSON(append(out, ':'), members.Get(key), depth); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}
