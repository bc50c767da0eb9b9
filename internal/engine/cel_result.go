package engine

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// fromCEL returns a result as JSON, or nil for optional.none().
func fromCEL(value ref.Val) (*jsontree.Node, error) { return new(resultWriter).value(value) }

// resultWriter stops at maxSize. A result can hold one large value any number of times, at little cost to CEL.
type resultWriter struct{ size jsontree.Size }

func (w *resultWriter) count(more jsontree.Size) error {
	w.size = w.size.Plus(more)
	if w.size.Exceeds(maxSize) {
		return errOutgrown
	}
	return nil
}

func (w *resultWriter) value(value ref.Val) (n *jsontree.Node, err error) {
	size := jsontree.Size{Values: 1}
	switch v := value.(type) {
	case *types.Optional:
		if !v.HasValue() {
			return nil, w.count(size)
		}
		return w.value(v.GetValue())
	case *celMap:
		n, size = v.node.Clone(), v.node.Size()
	case traits.Mapper:
		n, err = w.object(v)
	case traits.Lister:
		n, err = w.array(v)
	default:
		n, err = scalarFromCEL(value)
		size = n.Size()
	}
	if err == nil {
		err = w.count(size)
	}
	if err != nil {
		return nil, err
	}
	return n, nil
}

func (w *resultWriter) object(m traits.Mapper) (*jsontree.Node, error) {
	var members []jsontree.Member
	for it := m.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("CEL gave a map with a key of type %s, and JSON has only strings", key.Type().TypeName())
		}
		w.size.Bytes += len(name)
		value, err := w.value(m.Get(key))
		if err != nil {
			return nil, err
		}
		if value != nil {
			members = append(members, jsontree.Member{Key: string(name), Value: value})
		}
	}
	slices.SortFunc(members, func(a, b jsontree.Member) int { return strings.Compare(a.Key, b.Key) })
	return jsontree.NewObject(members...), nil
}

func (w *resultWriter) array(l traits.Lister) (*jsontree.Node, error) {
	var elements []*jsontree.Node
	for it := l.Iterator(); it.HasNext() == types.True; {
		element, err := w.value(it.Next())
		if err != nil {
			return nil, err
		}
		if element != nil {
			elements = append(elements, element)
		}
	}
	return jsontree.NewArray(elements...), nil
}

func scalarFromCEL(value ref.Val) (*jsontree.Node, error) {
	switch v := value.(type) {
	case types.Null:
		return jsontree.NewNull(), nil
	case types.Bool:
		return jsontree.NewBool(bool(v)), nil
	case types.Int:
		return jsontree.NewInt(int64(v)), nil
	case types.Uint:
		if v <= math.MaxInt64 {
			return jsontree.NewInt(int64(v)), nil
		}
	case types.Double:
		return jsontree.NewFloat(float64(v))
	case types.String:
		return jsontree.NewString(string(v)), nil
	case types.Bytes:
		return jsontree.NewString(base64.StdEncoding.EncodeToString(v)), nil
	case types.Duration:
		return jsontree.NewString(v.String()), nil
	case types.Timestamp:
		return jsontree.NewString(v.UTC().Format(time.RFC3339Nano)), nil
	default:
		// Quantities, addresses, URLs and versions have a usual text.
		if text, ok := value.Value().(fmt.Stringer); ok && value.Type() != types.TypeType {
			return jsontree.NewString(text.String()), nil
		}
	}
	return nil, fmt.Errorf("CEL gave a value of type %s that JSON cannot hold", value.Type().TypeName())
}
