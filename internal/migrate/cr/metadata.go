// Package cr takes a custom resource apart: who it is, and which parts of it each kind
// of write can change.
package cr

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/phrase"
)

// Texts point into the page that their object came with, so these return copies.

// Name returns namespace/name, or just the name.
func Name(object *jsontree.Node) string {
	return strings.Clone(phrase.Name(object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()))
}

// Kind returns the type of an object, or of an owner reference.
func Kind(object *jsontree.Node) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(strings.Clone(object.Get("apiVersion").Text()), strings.Clone(object.Get("kind").Text()))
}

// Version returns the version in an object's apiVersion.
func Version(object *jsontree.Node) string {
	return strings.Clone(VersionIn(object.Get("apiVersion").Text()))
}

// VersionIn returns the version in an apiVersion.
func VersionIn(apiVersion string) string { return apiVersion[strings.IndexByte(apiVersion, '/')+1:] }

// SetVersion changes an object's apiVersion, and nothing else.
func SetVersion(object *jsontree.Node, version string) {
	group, _, _ := strings.Cut(object.Get("apiVersion").Text(), "/")
	object.Set("apiVersion", jsontree.NewString(group+"/"+version))
}

// Identity returns enough of an object to read it again.
func Identity(object *jsontree.Node) *jsontree.Node {
	identity, metadata := jsontree.NewObject(), jsontree.NewObject()
	for _, key := range []string{"namespace", "name", "uid"} {
		metadata.Set(key, jsontree.NewString(object.Get("metadata", key).Text()))
	}
	identity.Set("apiVersion", jsontree.NewString(object.Get("apiVersion").Text()))
	identity.Set("metadata", metadata)
	return identity
}

// SameUID reports whether a and b are one object, at any two moments.
func SameUID(a, b *jsontree.Node) bool {
	return jsontree.Equal(a.Get("metadata", "uid"), b.Get("metadata", "uid"))
}

// SameRevision reports whether no write lies between a and b.
func SameRevision(a, b *jsontree.Node) bool {
	return SameUID(a, b) && jsontree.Equal(a.Get("metadata", "resourceVersion"), b.Get("metadata", "resourceVersion"))
}

// UntouchedSince reports whether an object's last write is known to be no later than a list.
func UntouchedSince(object *jsontree.Node, listVersion string) bool {
	order, err := resourceversion.CompareResourceVersion(object.Get("metadata", "resourceVersion").Text(), listVersion)
	return err == nil && order <= 0
}

// Generation returns metadata.generation, which every edit of the spec raises and pruning does not.
func Generation(object *jsontree.Node) int64 {
	generation, _ := object.Get("metadata", "generation").Int()
	return generation
}

// Annotation returns the value of one, or nil.
func Annotation(object *jsontree.Node, key string) *jsontree.Node {
	return object.Get("metadata", "annotations", key)
}
