package engine

import (
	"errors"
	"fmt"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type emit struct{ object *expression }

func compileEmit(a argument) (action, action, error) {
	object, err := a.expression()
	return emit{object}, nil, err
}

func (s emit) apply(r *run, self *jsontree.Node) error {
	if r.mode != whole {
		return nil
	}
	object, err := s.object.value(r, self)
	if object == nil {
		return err
	}
	ordered := jsontree.NewObject()
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
		if n := object.Get(path...); !n.Is(jsontree.String) || n.Text() == "" {
			return fmt.Errorf("the emitted object needs a string for %s", path[len(path)-1])
		}
		ordered.Set(path[0], object.Delete(path[0]))
	}
	ordered.SetMembers(append(ordered.Members(), object.Members()...))
	if namespace := r.root.Get("metadata", "namespace"); namespace.Text() != "" {
		if own := ordered.Get("metadata", "namespace"); own != nil && !jsontree.Equal(own, namespace) {
			return errors.New("the emitted object names a namespace other than its source's")
		}
		ordered.Get("metadata").Set("namespace", namespace)
	}
	if err := r.grow(ordered.Size()); err != nil {
		return err
	}
	r.emitted = r.emitted.Plus(ordered.Size())
	r.record.emitted = append(r.record.emitted, ordered.Bytes())
	return nil
}

func (s emit) effects() []Effect {
	effect := Effect{Action: "emit", Input: Ignores, Output: Emitted, expression: s.object}
	ast.PreOrderVisit(s.object.tree, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.MapKind {
			return
		}
		fields := map[types.String]string{}
		for _, entry := range e.AsMap().Entries() {
			key, _ := entry.AsMapEntry().Key().AsLiteral().(types.String)
			value, _ := entry.AsMapEntry().Value().AsLiteral().(types.String)
			fields[key] = string(value)
		}
		// A reference to an object has an apiVersion and a kind too, but no metadata.
		if _, ok := fields["metadata"]; ok && fields["apiVersion"] != "" && fields["kind"] != "" {
			effect.Emitted = append(effect.Emitted, schema.FromAPIVersionAndKind(fields["apiVersion"], fields["kind"]))
		}
	}))
	return []Effect{effect}
}

func (emit) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
