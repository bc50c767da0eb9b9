package engine

import (
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// adapter shows CEL a value without decoding more of it than CEL goes on to read.
// Reading a string has the same cost to CEL however long it is, so each is decoded only once.
type adapter struct{ texts jsontree.Texts }

func (a *adapter) toCEL(n *jsontree.Node) ref.Val {
	switch n.Kind() {
	case jsontree.Object:
		return &celMap{n, a}
	case jsontree.Array:
		return &celList{types.NewDynamicList(a, n.Members()), n, a}
	case jsontree.String:
		return types.String(a.texts.Of(n))
	case jsontree.Bool:
		return types.Bool(n.Text() == "true")
	case jsontree.Number:
		if v, ok := n.Int(); ok {
			return types.Int(v)
		}
		return types.Double(n.Float())
	}
	return types.NullValue
}

func (a *adapter) NativeToValue(value any) ref.Val {
	if m, ok := value.(jsontree.Member); ok {
		return a.toCEL(m.Value)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// celList is a JSON array as a CEL list. What it embeds would hand out its elements as they are stored.
type celList struct {
	traits.Lister
	node    *jsontree.Node
	adapter *adapter
}

func (l *celList) Fold(f traits.Folder) {
	for i, m := range l.node.Members() {
		if !f.FoldEntry(types.Int(i), l.adapter.toCEL(m.Value)) {
			return
		}
	}
}

func (l *celList) IsZeroValue() bool { return l.node.Len() == 0 }
func (l *celList) Value() any        { return l.node.Any() }

// celMap is a JSON object as a CEL map.
type celMap struct {
	node    *jsontree.Node
	adapter *adapter
}

func (m *celMap) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		if n := m.node.Get(string(name)); n != nil {
			return m.adapter.toCEL(n), true
		}
	}
	return nil, false
}

func (m *celMap) Get(key ref.Val) ref.Val {
	if value, ok := m.Find(key); ok {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (m *celMap) Contains(key ref.Val) ref.Val {
	_, ok := m.Find(key)
	return types.Bool(ok)
}

// Iterator sorts the keys, so that no result depends on their order in the input.
func (m *celMap) Iterator() traits.Iterator {
	keys := make([]string, m.node.Len())
	for i, member := range m.node.Sorted() {
		keys[i] = member.Key
	}
	return types.NewStringList(m.adapter, keys).Iterator()
}

func (m *celMap) Equal(other ref.Val) ref.Val {
	o, ok := other.(traits.Mapper)
	if !ok || o.Size() != m.Size() {
		return types.False
	}
	for _, member := range m.node.Members() {
		if value, ok := o.Find(types.String(member.Key)); !ok || types.Equal(m.adapter.toCEL(member.Value), value) != types.True {
			return types.False
		}
	}
	return types.True
}

func (m *celMap) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.MapType:
		return m
	case types.TypeType:
		return types.MapType
	}
	return types.NewErr("type conversion error from 'map' to '%s'", t.TypeName())
}

func (m *celMap) ConvertToNative(t reflect.Type) (any, error) {
	return types.DefaultTypeAdapter.NativeToValue(m.Value()).ConvertToNative(t)
}

func (m *celMap) IsZeroValue() bool { return m.node.Len() == 0 }
func (m *celMap) Size() ref.Val     { return types.Int(m.node.Len()) }
func (m *celMap) Type() ref.Type    { return types.MapType }
func (m *celMap) Value() any        { return m.node.Any() }
