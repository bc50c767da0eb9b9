package cr

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// The results here share their values with the arguments.

// Without returns an object that lacks some top-level fields.
func Without(object *jsontree.Node, keys ...string) *jsontree.Node {
	return jsontree.NewObject(slices.DeleteFunc(slices.Clone(object.Members()), func(m jsontree.Member) bool {
		return slices.Contains(keys, m.Key)
	})...)
}

// Spec returns what the user says in an object: all but its identity and status.
func Spec(object *jsontree.Node) *jsontree.Node {
	return Without(object, "apiVersion", "kind", "metadata", "status")
}

// Main returns what a write to the object itself can change: Spec, labels, annotations and finalizers.
func Main(object *jsontree.Node) *jsontree.Node {
	main, metadata := Spec(object), jsontree.NewObject()
	for _, key := range []string{"labels", "annotations"} {
		// Absent and empty are the same to the API server.
		metadata.Set(key, jsontree.NewObject(object.Get("metadata", key).Members()...))
	}
	if finalizers := object.Get("metadata", "finalizers"); finalizers.Len() > 0 {
		metadata.Set("finalizers", finalizers)
	}
	main.Set("metadata", metadata)
	return main
}

// Status returns what a write to its status can change.
func Status(object *jsontree.Node) *jsontree.Node {
	status := jsontree.NewObject()
	status.Set("status", object.Get("status"))
	return status
}

// Content returns Main and Status together.
func Content(object *jsontree.Node) *jsontree.Node {
	whole := Main(object)
	whole.Set("status", object.Get("status"))
	return whole
}

// Part is one of the functions above that pick a part of an object.
type Part func(object *jsontree.Node) *jsontree.Node

// Same reports whether two objects agree in a part.
func Same(part Part, a, b *jsontree.Node) bool { return jsontree.Equal(part(a), part(b)) }

// Assemble returns an object with the rest of current's metadata, main's Main and status's Status.
func Assemble(current, main, status *jsontree.Node) *jsontree.Node {
	object := Without(main, "status")
	object.Set("status", status.Get("status"))
	object.Set("metadata", Without(current.Get("metadata")))
	for _, key := range []string{"labels", "annotations", "finalizers"} {
		object.Get("metadata").Set(key, main.Get("metadata", key))
	}
	return object
}

// WithSpec returns an object with another's Spec.
func WithSpec(object, from *jsontree.Node) *jsontree.Node {
	out := Spec(from)
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		out.Set(key, object.Get(key))
	}
	return out
}

// FirstLost returns the first place where got lacks or has altered something in
// meant. What got has in addition, such as a default, is no loss.
func FirstLost(meant, got *jsontree.Node) *jsontree.Change {
	for _, c := range jsontree.Diff(meant, got) {
		switch {
		case c.Old == nil || c.Old.Is(jsontree.Null):
		case c.Path[0].Name == "metadata" && c.New != nil: // webhooks stamp annotations on every write
		default:
			return &c
		}
	}
	return nil
}
