package expr

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/remit/remit/internal/lang/jsontree"
)

// adapter presents decoded JSON to CEL.
type adapter struct {
	// spelling has numbers keep their text, which CEL's operators do not expect.
	spelling bool
}

func (a adapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case map[string]any:
		return object{types.NewStringInterfaceMap(a, value), value}
	case []any:
		return types.NewDynamicList(a, value)
	case *jsontree.Packed:
		return (&unpacker{a, value}).NativeToValue(value.Root)
	case number:
		return value.adapt(a.spelling)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// object iterates in the order of its keys, so that every replica, and every
// replay, makes the same list from it.
type object struct {
	traits.Mapper
	members map[string]any
}

func (o object) Iterator() traits.Iterator {
	return types.NewStringList(adapter{}, slices.Sorted(maps.Keys(o.members))).Iterator()
}

func (o object) IsZeroValue() bool { return len(o.members) == 0 }

// bigInt is the digits of an integer too large for 64 bits. It can be compared
// and passed on; arithmetic on it is an error.
type bigInt string

var bigIntType = types.NewObjectType("big_integer", traits.ComparerType)

func (b bigInt) Type() ref.Type { return bigIntType }
func (b bigInt) Value() any     { return b }

func (b bigInt) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("an integer beyond 64 bits cannot become %v", to)
}

func (b bigInt) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return bigIntType
	}
	return types.NewErr("an integer beyond 64 bits cannot become %s", to.TypeName())
}

func (b bigInt) Equal(other ref.Val) ref.Val {
	same, ok := other.(bigInt)
	return types.Bool(ok && same == b)
}

func (b bigInt) Compare(other ref.Val) ref.Val {
	var digits string
	switch other := other.(type) {
	case bigInt:
		digits = string(other)
	case types.Int, types.Uint:
		digits = fmt.Sprint(other.Value())
	case types.Double:
		// b is far from zero, so a fraction cannot decide the order.
		digits = strconv.FormatFloat(float64(other), 'f', 0, 64)
		if _, finite := new(big.Int).SetString(digits, 10); !finite {
			return types.NewErr("cannot order an integer and %s", digits)
		}
	default:
		return types.MaybeNoSuchOverloadErr(other)
	}
	sign := 1
	if b[0] == '-' {
		sign = -1
	}
	if (b[0] == '-') != (digits[0] == '-') {
		return types.Int(sign)
	}
	return types.Int(sign * cmp.Or(cmp.Compare(len(b), len(digits)), strings.Compare(string(b), digits)))
}

// present takes a value out of an optional that has one.
func present(value ref.Val) ref.Val {
	if optional, ok := value.(*types.Optional); ok && optional.HasValue() {
		return optional.GetValue()
	}
	return value
}
