package expr

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/remit/remit/internal/lang/jsontree"
)

const (
	// JSON of more than mostLooseParts is packed.
	mostLooseParts = 1 << 16
	// What a part takes beside its text, roughly: in maps and slices, and packed.
	looseBytes, packedBytes = 96, 4
)

// Variable is Decode for a value that only expressions will read. One of very many parts stays packed,
// and a part is decoded when an expression reaches it.
func Variable(json []byte) (any, error) {
	if len(json) <= mostLooseParts || jsontree.Parts(json) <= mostLooseParts {
		return Decode(json)
	}
	return reader.Pack(json)
}

// VariableBytes estimates the memory that Variable's value holds.
func VariableBytes(json []byte) int {
	parts := jsontree.Parts(json)
	if parts <= mostLooseParts {
		return len(json) + parts*looseBytes
	}
	return len(json) + parts*packedBytes
}

// unpacker presents the parts of one packed value to CEL.
type unpacker struct {
	adapter
	packed *jsontree.Packed
}

func (u *unpacker) NativeToValue(value any) ref.Val {
	switch part, ok := value.(jsontree.Ref); {
	case !ok:
		return u.adapter.NativeToValue(value)
	case part.IsObject():
		return packedObject{of: u, part: part}
	case part.IsList():
		return packedList{types.NewDynamicList(u, u.packed.Items(part))}
	default:
		return u.adapter.NativeToValue(u.packed.Scalar(part))
	}
}

// packedList hides the methods that would hand out a bare jsontree.Ref.
type packedList struct{ traits.Lister }

func (l packedList) IsZeroValue() bool { return l.Size() == types.IntZero }
func (l packedList) Value() any        { return l }

type packedObject struct {
	_    [0]func() // like an object, it cannot be a key
	of   *unpacker
	part jsontree.Ref
}

func (o packedObject) Type() ref.Type    { return types.MapType }
func (o packedObject) Value() any        { return o }
func (o packedObject) Size() ref.Val     { return types.Int(o.of.packed.Members(o.part)) }
func (o packedObject) IsZeroValue() bool { return o.Size() == types.IntZero }

func (o packedObject) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("an object cannot become %v", to)
}

func (o packedObject) ConvertToType(to ref.Type) ref.Val {
	if to == types.MapType {
		return o
	}
	return types.NewStringInterfaceMap(o.of, nil).ConvertToType(to)
}

func (o packedObject) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		if member, found := o.of.packed.Find(o.part, string(name)); found {
			return o.of.NativeToValue(member), true
		}
	}
	return nil, false
}

func (o packedObject) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o packedObject) Get(key ref.Val) ref.Val {
	if member, found := o.Find(key); found {
		return member
	}
	return types.NewErr("no such key: %v", key)
}

func (o packedObject) Iterator() traits.Iterator {
	return &keys{types.NewStringList(o.of, nil).Iterator(), o, 0}
}

func (o packedObject) Equal(other ref.Val) ref.Val {
	members, ok := other.(traits.Mapper)
	if !ok || members.Size() != o.Size() {
		return types.False
	}
	for it := o.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		if theirs, found := members.Find(key); !found || types.Equal(o.Get(key), theirs) == types.False {
			return types.False
		}
	}
	return types.True
}

// keys goes over an object's keys in order. The embedded iterator only makes it a ref.Val.
type keys struct {
	traits.Iterator
	object packedObject
	next   int
}

func (k *keys) HasNext() ref.Val {
	return types.Bool(k.next < k.object.of.packed.Members(k.object.part))
}

func (k *keys) Next() ref.Val {
	k.next++
	return types.String(k.object.of.packed.Key(k.object.part, k.next-1))
}
