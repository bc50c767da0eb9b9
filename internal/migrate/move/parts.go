package move

import (
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// An original and its copy each keep their own finalizers, so these leave them out.

// sharedMain is the part of cr.Main that a move copies.
func sharedMain(object *jsontree.Node) *jsontree.Node {
	return cr.Main(withMetadata(object, "finalizers", nil))
}

// sharedContent is sharedMain and the status.
func sharedContent(object *jsontree.Node) *jsontree.Node {
	return cr.Content(withMetadata(object, "finalizers", nil))
}

// withShared returns an object with main's sharedMain, and status's status.
func withShared(object, main, status *jsontree.Node) *jsontree.Node {
	return withMetadata(cr.Assemble(object, main, status), "finalizers", object.Get("metadata", "finalizers"))
}
