// Package schemacheck answers "would the API server take this object?" for every command.
// It prunes, defaults and validates, in the server's order and with its libraries.
package schemacheck

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Request is how an object comes to the API server.
type Request int

const (
	// Create is for a manifest or an emitted object. Rules that read oldSelf do not
	// run, unless they have optionalOldSelf.
	Create Request = iota
	// Update is for a stored object, judged as an update of itself. Rules that read
	// oldSelf run on every update, so one that fails here blocks even a new label.
	Update
)

// Verdict is what the API server would hold against an object.
type Verdict struct {
	// Unknown holds the fields that it would prune, as its own warnings name them.
	Unknown []string
	// Errors are those of what is left, once that is defaulted.
	Errors field.ErrorList
}

// Takes reports whether the API server would store all of the object.
func (v Verdict) Takes() bool { return len(v.Unknown) == 0 && len(v.Errors) == 0 }

// Judge prunes and defaults object in place, and validates it.
func Judge(s *crd.Schema, object map[string]any, as Request) Verdict {
	unknown := s.Prune(object)
	s.Default(object)
	if as == Update {
		return Verdict{unknown, s.ValidateUpdate(object, object)}
	}
	return Verdict{unknown, s.Validate(object)}
}

// Read returns an object as the API server would serve it: pruned and defaulted.
func Read(s *crd.Schema, object *jsontree.Node) *jsontree.Node {
	content := object.Map()
	s.Prune(content)
	s.Default(content)
	return toTree(content)
}

// Defaulted returns an object with the schema's defaults, and nothing pruned.
func Defaulted(s *crd.Schema, object *jsontree.Node) *jsontree.Node {
	content := object.Map()
	s.Default(content)
	return toTree(content)
}

// Pruned returns the values that pruning would take from an object, each as Old.
func Pruned(s *crd.Schema, object *jsontree.Node) []jsontree.Change {
	content := object.Map()
	s.Prune(content)
	return slices.DeleteFunc(jsontree.Diff(object, toTree(content)), func(c jsontree.Change) bool { return c.New != nil })
}

// Lost returns the paths at which pruning would take data.
func Lost(s *crd.Schema, object *jsontree.Node) (paths []objpath.Path) {
	for _, c := range Pruned(s, object) {
		if HasData(c.Old) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// HasData reports whether a value is more than nulls and empty collections.
func HasData(n *jsontree.Node) bool {
	if n.IsContainer() {
		return slices.ContainsFunc(n.Members(), func(m jsontree.Member) bool { return HasData(m.Value) })
	}
	return n != nil && !n.Is(jsontree.Null)
}

func toTree(content map[string]any) *jsontree.Node {
	tree, _ := jsontree.FromAny(content) // it was JSON before, and so were the defaults
	return tree
}
